import type { LambdaContext } from '../ports/functions.ts';
import type { Logger } from '../ports/telemetry.ts';
import type {
  ListAccess,
  ListState,
  MapAccess,
  MapState,
  Output,
  SetAccess,
  SetState,
  SharedAccess,
  SharedStore,
  Timer,
  ValueAccess,
  ValueState,
} from './handles.ts';

/** What a handler knows and can do. It is valid only until the handler returns, or its promise settles. */
export interface Context {
  /** The value's key. State, windows and timers are kept separately for each key. */
  readonly key: string;
  /** The value's time, or the time that a timer was set for, in epoch milliseconds. */
  readonly time: number;
  /**
   * The time before which no more values are expected. It is `-Infinity` until every shard has had a record or is idle,
   * and `Infinity` at the end of input.
   */
  readonly watermark: number;
  /** The name of the task that owns this key. It survives restarts and regrouping. */
  readonly task: string;
  /**
   * An id that is unique to this value and the same on every retry. Use it as an idempotency key for other services.
   */
  readonly id: string;
  /** In a timer's handler, the tag that the timer was set with, if it had one. */
  readonly tag?: string;
  /** Writes structured logs. A batch that is retried logs its lines again. */
  readonly log: Logger;
  /** Lambda's context for this invocation, with what the middleware of `job.use` has set on it. */
  readonly lambda: LambdaContext;

  /** Opens a state for this key, or for this task if it is `per: 'task'`. */
  state<T>(handle: ValueState<T>): ValueAccess<T>;
  state<T>(handle: MapState<T>): MapAccess<T>;
  state<T>(handle: ListState<T>): ListAccess<T>;
  state<T>(handle: SetState<T>): SetAccess<T>;
  state<T>(handle: SharedStore<T>): SharedAccess<T>;

  /** Sends a value once this batch is committed. `key`, its partition key, defaults to the current key. */
  emit<T>(output: Output<T>, value: NoInfer<T>, options?: { readonly key?: string }): void;
  /**
   * Sets this key's timer to fire when the watermark reaches `at`, in epoch milliseconds. It replaces any earlier
   * setting that has the same tag.
   */
  setTimer(timer: Timer, at: number, options?: TimerOptions): void;
  /** Removes this key's setting of the timer with this tag, if it has one. */
  clearTimer(timer: Timer, options?: TimerOptions): void;
}

/** Options of `ctx.setTimer` and `ctx.clearTimer`. */
export interface TimerOptions {
  /** Tells apart several settings of one timer for one key. Its handler finds it in `ctx.tag`. None by default. */
  readonly tag?: string;
}

/** A function of a value and its context, sync or async. */
export type Handler<T, R = unknown> = (value: T, ctx: Context) => R | Promise<R>;
