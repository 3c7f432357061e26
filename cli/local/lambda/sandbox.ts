import { type ChildProcess, fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { createInterface } from 'node:readline';
import type { Writable } from 'node:stream';
import type { Variables } from '../services/environment.ts';
import { type Invocation, PAYLOAD_FD, type TimedAnswer } from './protocol.ts';

export interface LocalFunction {
  readonly name: string;
  /** Marks the function's lines in the terminal. */
  readonly label: string;
  /** An ES module that exports `handler`. */
  readonly bundle: string;
  readonly memoryMb: number;
  readonly timeoutMs: number;
  readonly environment: Variables;
  /** Calls beyond this many at once are throttled. No limit by default. */
  readonly concurrency?: number;
}

export interface SandboxOptions {
  /** The built `runtime.ts`. */
  readonly runtime: string;
  /** These variables override the function's own. */
  readonly environment: Variables;
  /** Takes each line of standard output and standard error. */
  readonly onLine: (line: string) => void;
}

/** The most that Lambda allows between SIGTERM and SIGKILL. */
const SHUTDOWN_MS = 2000;

/** How long to wait for a dead sandbox's last lines. A process that it started could hold the pipes open for good. */
const LAST_LINES_MS = 500;

/** One execution environment: a child process that has loaded a bundle. */
export class Sandbox {
  /** Resolves when the process is gone and its output has been passed on. */
  readonly closed: Promise<void>;
  /** The version of the function that the sandbox loaded. */
  readonly fn: LocalFunction;
  readonly #options: SandboxOptions;
  readonly #child: ChildProcess;
  readonly #payloads: Writable;
  #usable = true;
  #invokedAt = 0;
  #settle: ((answer: TimedAnswer) => void) | undefined;

  constructor(fn: LocalFunction, options: SandboxOptions) {
    this.fn = fn;
    this.#options = options;
    const child = fork(options.runtime, [fn.bundle, String(process.pid)], {
      env: {
        ...fn.environment,
        ...options.environment,
        AWS_ACCESS_KEY_ID: fn.name,
        AWS_LAMBDA_FUNCTION_NAME: fn.name,
        AWS_LAMBDA_FUNCTION_VERSION: '$LATEST',
        AWS_LAMBDA_FUNCTION_MEMORY_SIZE: String(fn.memoryMb),
      },
      execArgv: heapFlags(fn.memoryMb),
      stdio: ['ignore', 'pipe', 'pipe', 'ipc', 'pipe'],
      serialization: 'advanced',
    });
    this.#child = child;
    this.#payloads = child.stdio[PAYLOAD_FD] as Writable;
    // A write or a send fails only if the process has died, and its exit says more about why.
    this.#payloads.on('error', () => {});
    for (const input of [child.stdout, child.stderr]) {
      if (input) createInterface({ input, crlfDelay: Number.POSITIVE_INFINITY }).on('line', options.onLine);
    }
    child.on('message', (answer: TimedAnswer) => this.#receive(answer));
    child.on('error', (error) => this.#fail('Runtime.Unknown', error.message));
    child.on('exit', (code, signal) => {
      this.#fail('Runtime.ExitError', `Runtime exited with ${signal ? `signal ${signal}` : `status ${code}`}`);
    });
    this.closed = new Promise((resolve) => {
      child.on('close', () => resolve());
      child.on('exit', () => setTimeout(resolve, LAST_LINES_MS).unref());
    });
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  get usable(): boolean {
    return this.#usable;
  }

  get busy(): boolean {
    return this.#settle !== undefined;
  }

  /** How long the call in flight has been running, or 0 if there is none. */
  get busyMs(): number {
    return this.busy ? performance.now() - this.#invokedAt : 0;
  }

  invoke(payload: string): Promise<TimedAnswer> {
    this.#invokedAt = performance.now();
    const { timeoutMs } = this.fn;
    const timer = setTimeout(() => {
      this.#fail('Sandbox.Timedout', `Task timed out after ${(timeoutMs / 1000).toFixed(2)} seconds`);
    }, timeoutMs);
    return new Promise((resolve) => {
      this.#settle = (answer) => {
        clearTimeout(timer);
        this.#settle = undefined;
        resolve(answer);
      };
      const invocation: Invocation = { requestId: randomUUID(), payloadBytes: Buffer.byteLength(payload), timeoutMs };
      this.#child.send(invocation, () => {});
      this.#payloads.write(payload);
    });
  }

  async stop(): Promise<void> {
    if (this.#usable) this.#child.kill('SIGTERM');
    this.#usable = false;
    const timer = setTimeout(() => this.#child.kill('SIGKILL'), SHUTDOWN_MS);
    await this.closed;
    clearTimeout(timer);
  }

  /** Kills the process with no SIGTERM first, so `onStop` doesn't run. */
  kill(): void {
    this.#fail('Runtime.ExitError', 'Runtime was killed');
  }

  #receive(answer: TimedAnswer): void {
    if (answer.kind === 'crashed' && this.#usable) {
      // With no caller to tell, a crash between invocations would otherwise go unseen.
      if (!this.busy) this.#options.onLine(`Crashed between invocations: ${answer.error.errorMessage}`);
      this.#discard();
    }
    this.#settle?.(answer);
  }

  #fail(errorType: string, errorMessage: string): void {
    this.#discard();
    this.#settle?.({ kind: 'crashed', error: { errorType, errorMessage }, cpuMs: 0 });
  }

  #discard(): void {
    this.#usable = false;
    this.#child.kill('SIGKILL');
  }
}

/** Lambda's runtime gives a tenth of the memory to the young generation's two halves. */
function heapFlags(memoryMb: number): string[] {
  const youngMb = Math.floor(memoryMb / 10);
  return [`--max-semi-space-size=${Math.floor(youngMb / 2)}`, `--max-old-space-size=${memoryMb - youngMb}`];
}
