import type { Aggregator } from '../graph/aggregators.ts';
import type { Context, Handler } from '../graph/context.ts';
import type { DedupeOptions } from '../graph/dedupe.ts';
import type { Output } from '../graph/handles.ts';
import type { AsOfJoinOptions, JoinOptions } from '../graph/joins.ts';
import type { AsyncContext, MapAsyncOptions } from '../graph/map-async.ts';
import type { WindowChanges, WindowContents, WindowOptions, WindowResult } from '../graph/windows.ts';
import type { Inferring, NotJson, WindowName } from './mistakes.ts';

type Aggregate<T, R> = Aggregator<T, unknown, R> | { [K in keyof R]: Aggregator<T, unknown, R[K]> };

/** A flow of values, each with a key and a time. It may have any number of consumers. */
export interface Source<T> {
  /** Runs a handler for each value, one at a time. A key's values come in the order of their shard. */
  on(handler: Handler<T>): void;
  /** Sends each value to an output. */
  to(output: Output<T>): void;
  /** Replaces each value, and keeps its key and time. It takes one value at a time, even if `fn` is async. */
  map<R>(fn: Handler<T, R>): Source<R>;
  /**
   * Like `map`, with many calls at once and results in order. Use it to call a service. The values must be JSON.
   * Steps before it run ahead of those after it, so the two must not share a state or a timer.
   */
  mapAsync<R>(fn: (value: T, ctx: AsyncContext) => R | PromiseLike<R>, options?: MapAsyncOptions): Source<R>;
  /** Keeps the values for which `fn` is truthy. */
  filter<R extends T>(fn: (value: T, ctx: Context) => value is R): Source<R>;
  filter(fn: Handler<T>): Source<T>;
  /** Replaces each value with any number of values, which keep its key and time. */
  flatMap<R>(fn: Handler<T, Iterable<R> | AsyncIterable<R>>): Source<R>;
  /** Gives the values of both sources, each with its own key and time. */
  merge<U>(other: Source<U>): Source<T | U>;
  /** Gives each value a new key, and moves it exactly once to that key's task, through a Kinesis stream. */
  keyBy(name: string, fn: Handler<T, string | number>): Source<T>;
  /**
   * Holds each value until the watermark reaches it, and so gives each key's values in time order, with ties in order
   * of arrival. A timer that is set downstream fires in its place in that order. A value that arrives behind the
   * watermark is late.
   */
  inOrder(name: string): Source<T>;
  /** Drops a value if its key has had one with the same id, at a time less than `within` away. */
  dedupe(name: string, idOf: (value: T) => string | number, options: DedupeOptions): Source<T>;
  /** Gathers values into windows and yields each window's aggregate. Only accumulators are stored. */
  window<R, const Given = unknown, Wide = boolean>(
    name: WindowName<Given, Wide>,
    options: WindowOptions<T> & { aggregate: Aggregate<T, R> } & Inferring<Given, Wide>,
  ): Source<WindowResult & { value: R } & Zoned<Given>>;
  /** Gathers values into windows and yields each window's contents, and what changed since the key's last firing. */
  window<const Given, Wide = boolean>(
    name: WindowName<Given, Wide>,
    options: WindowOptions<T> & { changes: true } & Inferring<Given, Wide>,
  ): RawWindowSource<WindowChanges<T> & Zoned<Given>>;
  /** Gathers values into windows and yields each window's contents. */
  window<const Given, Wide = boolean>(
    name: WindowName<Given, Wide>,
    options: WindowOptions<T> & Inferring<Given, Wide>,
  ): RawWindowSource<WindowContents<T> & Zoned<Given>>;
  /**
   * Gathers values into windows. This last form takes every option, because the compiler reports a mistake against the
   * last form alone.
   */
  window<R, const Given = unknown, Wide = boolean>(
    name: WindowName<Given, Wide>,
    options: WindowOptions<T> & { aggregate?: Aggregate<T, R> } & Inferring<Given, Wide>,
  ): Source<WindowResult>;
  /** Pairs values that have the same key and are close in time. A left value with no match is yielded alone. */
  join<U>(name: string, other: Source<U>, options: JoinOptions & { outer: 'left' }): Source<{ left: T; right?: U }>;
  /** Pairs values that have the same key and are close in time. A value with no match yields nothing. */
  join<U>(name: string, other: Source<U>, options: JoinOptions): Source<{ left: T; right: U }>;
  /** Pairs each value with its key's latest version at or before its time, or yields it alone if there is none. */
  joinAsOf<U>(name: string, versions: Source<U>, options: { readonly outer: 'left' }): Source<{ left: T; right?: U }>;
  /** Pairs each value with its key's latest version at or before its time, whichever of them arrived first. */
  joinAsOf<U>(name: string, versions: Source<U>, options?: AsOfJoinOptions): Source<{ left: T; right: U }>;
}

/** The results of a window with no `aggregate`. They are not JSON, so `map` them before they are sent or stored. */
export interface RawWindowSource<T> extends Source<T> {
  /** A call does not compile, because these results are not JSON. Put a `map` before it. */
  to(this: NotJson, output: Output<T>): void;
  /** A call does not compile, because these results are not JSON. Put a `map` before it. */
  keyBy(this: NotJson, name: string, fn: Handler<T, string | number>): Source<T>;
  /** A call does not compile, because these results are not JSON. Put a `map` before it. */
  inOrder(this: NotJson, name: string): Source<T>;
}

/** A result is sure to have `timeZone` if the window's own is a function. */
type Zoned<Given> = [Given] extends [{ readonly timeZone: (value: never) => unknown }]
  ? { readonly timeZone: string }
  : unknown;
