import type { Job } from '../shared/api/job.ts';
import type { Source } from '../shared/api/source.ts';
import type { BundlingOptions } from '../shared/deploy/bundle.ts';
import type { DeadLetter } from '../shared/formats/dead-letter.ts';
import type { Duration } from '../shared/graph/duration.ts';
import type { Output, SharedStore, ValueState } from '../shared/graph/handles.ts';
import type { SendOptions } from '../shared/testing/types.ts';

/** Options of `testDeployment`. */
export interface TestDeploymentOptions {
  /** The path of the handler module, absolute or from the directory that the tests run in. */
  readonly entry: string;
  /**
   * The URL of LocalStack, or of another emulator with its API, such as `http://127.0.0.1:4566`. If it is undefined or
   * empty, the job runs on the embedded stack.
   */
  readonly endpoint?: string | undefined;
  /** How many shards each input and `keyBy` has. 1 by default. An output always has one, so that it reads in order. */
  readonly shards?: number;
  /** The options of `StreamJob`'s `handler` that mean something in a test. None by default. */
  readonly handler?: {
    /** Variables for the functions that run the handler module. */
    readonly environment?: Readonly<Record<string, string>>;
    /** How the module is bundled. */
    readonly bundling?: BundlingOptions;
  };
}

/** Options of `waitForOutput`. */
export interface WaitOptions {
  /** How long to wait. By default `'30s'` on the embedded stack, and `'3m'` with an `endpoint`. */
  readonly timeout?: Duration;
}

/** A job whose real bundles are running on emulators. Each call takes handles or names. */
export interface TestDeployment {
  /** The deployment's name, which is new each time. Commands such as `millrace status` take it as `--name`. */
  readonly name: string;
  /** Puts records on an input, as `testJob` does. It returns once Kinesis has them, and the job handles them later. */
  send<T>(input: Source<unknown> | string, values: Iterable<T>, options?: SendOptions<T>): Promise<void>;
  /**
   * Reads an output until `isDone` is true of all that it has been sent, and returns that. An output is at least once, so
   * a value may be repeated. If time runs out, the error says what the output has and what the job is doing.
   */
  waitForOutput<T = unknown>(
    output: Output<T> | string,
    isDone: (rows: T[]) => boolean | Promise<boolean>,
    options?: WaitOptions,
  ): Promise<T[]>;
  /** Reads an entry of a `valueState` or a `sharedStore`, once the job has handled all that was sent, or is stuck. */
  get<T = unknown>(state: ValueState<T> | SharedStore<T> | string, key: string): Promise<T | undefined>;
  /** Lists the dead letters, once the job has handled all that was sent, or is stuck. */
  deadLetters(): Promise<DeadLetter[]>;
  /**
   * Deploys another version of the job, once this one has handled all that was sent, or is stuck. It rejects if the
   * deploy is refused, and the old version then carries on. `entry` is by default the same module.
   */
  upgrade(job: Job, options?: { readonly entry?: string }): Promise<void>;
  /** Removes all that was created. It may be called more than once. */
  destroy(): Promise<void>;
}
