import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** Runs a program and gives what it printed. A failure's message has all its output, since tsc reports on stdout. */
export async function succeed(cwd: string, program: string, ...args: string[]): Promise<string> {
  try {
    return (await promisify(execFile)(program, args, { cwd })).stdout;
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`);
  }
}

export function node(cwd: string, ...args: string[]): Promise<string> {
  return succeed(cwd, process.execPath, ...args);
}
