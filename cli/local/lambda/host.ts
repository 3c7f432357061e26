import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { ownModule } from '../../../shared/deploy/bundle.ts';
import { FunctionError, type Functions, MAX_PAYLOAD_BYTES, UnavailableError } from '../../../shared/ports/functions.ts';
import type { Variables } from '../services/environment.ts';
import { LocalLogs } from '../services/logs.ts';
import type { UsageMeter } from '../services/usage-meter.ts';
import type { Answer } from './protocol.ts';
import { type LocalFunction, Sandbox } from './sandbox.ts';

/** A throttle's `reason` is the one that Lambda's API gives. */
type Outcome = Answer | { readonly kind: 'missing' } | { readonly kind: 'throttled'; readonly reason: string };

export interface HostOptions {
  /** Where the host may write files. */
  readonly directory: string;
  readonly meter: UsageMeter;
  /** These variables are set in every sandbox, over the function's own. */
  readonly environment: Variables;
  readonly onLine: (label: string, line: string) => void;
}

const DEFAULT_ACCOUNT_CONCURRENCY = 1000;

/** Plays Lambda: keeps functions by name, and runs each in as many warm sandboxes as its calls need. */
export class LambdaHost implements Functions {
  /** The account's quota: calls beyond this many at once, of all functions together, are throttled. */
  accountConcurrency = DEFAULT_ACCOUNT_CONCURRENCY;
  readonly logs = new LocalLogs();
  readonly #options: HostOptions;
  readonly #runtime: string;
  readonly #functions = new Map<string, LocalFunction>();
  readonly #sandboxes = new Set<Sandbox>();
  #stopped = false;
  #isDown = false;

  constructor(options: HostOptions) {
    this.#options = options;
    this.#runtime = join(options.directory, 'runtime.mjs');
    // The runtime is built, so that a sandbox is plain Node even when this file runs from TypeScript source.
    const entryPoints = [ownModule('cli/local/lambda/runtime')];
    buildSync({ entryPoints, outfile: this.#runtime, bundle: true, platform: 'node', format: 'esm' });
  }

  /** Creates or updates a function. As on Lambda, a call in flight ends on the old code. */
  define(fn: LocalFunction): void {
    if (this.#stopped) return;
    this.#functions.set(fn.name, fn);
    this.#retireOutdated();
  }

  has(name: string): boolean {
    return this.#functions.has(name);
  }

  remove(name: string): void {
    this.#functions.delete(name);
    this.#retireOutdated();
  }

  /** Going down kills every sandbox. Calls are then throttled, so that mappings wait as they would in an outage. */
  setDown(isDown: boolean): void {
    this.#isDown = isDown;
    if (isDown) for (const sandbox of this.#sandboxes) sandbox.kill();
  }

  /** Ends the calls that are still running on code that has been replaced. */
  killOutdated(): void {
    for (const sandbox of this.#outdated()) if (sandbox.busy) sandbox.kill();
  }

  /** The process ids of a function's sandboxes. */
  pids(name: string): number[] {
    return this.#sandboxesOf(name).flatMap((sandbox) => sandbox.pid ?? []);
  }

  /** How long a function's oldest call in flight has been running, or 0 if there is none. */
  busyMs(name: string): number {
    return Math.max(0, ...this.#sandboxesOf(name).map(({ busyMs }) => busyMs));
  }

  /** Runs a function once, on JSON text. */
  async run(name: string, payload: string): Promise<Outcome> {
    const fn = this.#functions.get(name);
    if (fn === undefined) return { kind: 'missing' };
    const sandboxes = this.#sandboxesOf(name);
    const running = sandboxes.filter((sandbox) => sandbox.busy).length;
    if (this.#isDown || running >= (fn.concurrency ?? Number.POSITIVE_INFINITY)) {
      return { kind: 'throttled', reason: 'ReservedFunctionConcurrentInvocationLimitExceeded' };
    }
    const runningInAccount = [...this.#sandboxes].filter(({ usable, busy }) => usable && busy).length;
    if (runningInAccount >= this.accountConcurrency)
      return { kind: 'throttled', reason: 'ConcurrentInvocationLimitExceeded' };

    const sandbox = sandboxes.find(({ busy }) => !busy) ?? this.#start(fn);
    const { cpuMs, ...answer } = await sandbox.invoke(payload);
    if (answer.kind === 'crashed') this.logs.append(name, `RequestId: local Error: ${answer.error.errorMessage}`);
    this.#options.meter.add(name, { invocations: 1, cpuMs });
    this.#retireOutdated();
    if (answer.kind !== 'returned' || Buffer.byteLength(answer.payload) <= MAX_PAYLOAD_BYTES) return answer;
    const errorMessage = `Response payload size exceeded maximum allowed payload size (${MAX_PAYLOAD_BYTES} bytes).`;
    return { kind: 'threw', error: { errorType: 'Function.ResponseSizeTooLarge', errorMessage } };
  }

  /** Mappings and schedules call this directly. On AWS they don't go through the Invoke API either. */
  async invoke(name: string, payload: object): Promise<unknown> {
    const outcome = await this.run(name, JSON.stringify(payload));
    if (outcome.kind === 'returned') return JSON.parse(outcome.payload);
    if ('error' in outcome) throw new FunctionError(outcome.error.errorMessage);
    throw new UnavailableError(`Function ${name} is ${outcome.kind}.`);
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    this.#functions.clear();
    await Promise.all([...this.#sandboxes].map((sandbox) => sandbox.stop()));
  }

  #sandboxesOf(name: string): Sandbox[] {
    return [...this.#sandboxes].filter(({ fn, usable }) => fn.name === name && usable);
  }

  #start(fn: LocalFunction): Sandbox {
    const onLine = (line: string): void => {
      this.#options.meter.add(fn.name, { logBytes: Buffer.byteLength(line) });
      this.logs.append(fn.name, line);
      this.#options.onLine(fn.label, line);
    };
    const sandbox = new Sandbox(fn, { runtime: this.#runtime, environment: this.#options.environment, onLine });
    this.#sandboxes.add(sandbox);
    void sandbox.closed.then(() => this.#sandboxes.delete(sandbox));
    return sandbox;
  }

  #retireOutdated(): void {
    for (const sandbox of this.#outdated()) if (sandbox.usable && !sandbox.busy) void sandbox.stop();
  }

  #outdated(): Sandbox[] {
    return [...this.#sandboxes].filter(({ fn }) => this.#functions.get(fn.name) !== fn);
  }
}
