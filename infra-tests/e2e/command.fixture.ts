import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { onTestFinished } from 'vitest';
import { scratchFolder } from '../../cli/support/scratch.fixture.ts';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const EVENTUALLY = { timeout: 60_000 } as const;

const TSX = pathToFileURL(createRequire(import.meta.url).resolve('tsx')).href;

export interface Printed {
  stdout: string;
  stderr: string;
}

export interface Ended extends Printed {
  readonly code: number | null;
}

export interface Started {
  /** It leads a process group, as it would in a terminal. */
  readonly pid: number;
  /** So far. */
  readonly printed: Printed;
  readonly ended: Promise<Ended>;
}

export interface StartOptions {
  readonly cwd?: string;
  readonly env?: Readonly<Record<string, string>>;
  readonly stdin?: string | Uint8Array;
  /** Takes the function that ends the program, for one that several tests share. It then needs a `cwd`. */
  readonly onCleanUp?: (stop: () => Promise<void>) => void;
}

/** Starts a program that ends with the current test at the latest. */
export function start(program: string, args: readonly string[], options: StartOptions = {}): Started {
  const { cwd, env, stdin, onCleanUp = onTestFinished } = options;
  const child = spawn(program, args, { cwd: cwd ?? scratchFolder(), env: { ...process.env, ...env }, detached: true });
  const printed = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text: string) => {
      printed[name] += text;
    });
  }
  child.stdin.end(stdin);
  const ended = once(child, 'close').then(([code]): Ended => ({ code, ...printed }));
  onCleanUp(async () => {
    child.kill('SIGTERM');
    await ended;
  });
  return { pid: child.pid ?? Number.NaN, printed, ended };
}

/** Starts one of this repository's programs from its source. */
export function startSource(path: string, args: readonly string[], options?: StartOptions): Started {
  return start(process.execPath, ['--import', TSX, join(ROOT, path), ...args], options);
}

export function millrace(args: readonly string[], options?: StartOptions): Started {
  return startSource('cli/main.ts', args, options);
}

export function jobPath(name: string): string {
  return join(ROOT, 'infra-tests/e2e/jobs', `${name}.fixture.ts`);
}

export function toLines(values: readonly unknown[]): string {
  return values.map((value) => `${JSON.stringify(value)}\n`).join('');
}

export function readLines<T = Record<string, string | number>>(...path: readonly string[]): T[] {
  const lines = readFileSync(join(...path), 'utf8').split('\n');
  return lines.slice(0, -1).map((line) => JSON.parse(line));
}
