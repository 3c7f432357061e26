import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Duration } from './duration.ts';

declare const VALUE: unique symbol;

/** An async iterable that is read from storage as it goes, so it may be larger than memory. */
export interface Items<T> extends AsyncIterable<T> {
  /** Loads every item into memory. */
  toArray(): Promise<T[]>;
}

/** A named place to send results to, made by `job.output` or `job.sink`. */
export interface Output<T = unknown> {
  /** Whether `job.output` or `job.sink` made it. */
  readonly kind: 'stream' | 'sink';
  /** The name that it was declared with. */
  readonly name: string;
  readonly [VALUE]?: (value: T) => void;
}

/** Options of `job.output`. */
export interface OutputOptions<T> {
  /**
   * Checks each value, and what it returns is sent. A failure makes a dead letter of the record that led to the value.
   * By default nothing is checked.
   */
  readonly schema?: StandardSchemaV1<T, unknown>;
  /** `'json'`, the default, is the bare value. `'cloudevents'` wraps it with an id that a resend keeps. */
  readonly format?: 'json' | 'cloudevents';
  /** Keeps one record per key in flight, so that a key's records are never seen out of order. Off by default. */
  readonly ordered?: boolean;
}

/** One committed value on its way to a sink. */
export interface SinkRecord<T> {
  /** The value's id, which is the same on every retry. Use it to make the write idempotent. */
  readonly id: string;
  /** 0 until the job is first rewound, and greater after each rewind. Of two values with one id, keep the later revision. */
  readonly revision: number;
  /** The value's key, or the one given to `ctx.emit`. */
  readonly key: string;
  /** The value's time, in epoch milliseconds. */
  readonly time: number;
  /** The value, as it is after `JSON.stringify` and `JSON.parse`. */
  readonly value: T;
}

/** What a sink may return. */
export interface SinkResult {
  /** The records that the sink can never take. They become `sink` dead letters, and the rest count as delivered. */
  readonly rejected: readonly { readonly id: string; readonly message: string }[];
}

/** Options of the four kinds of keyed state. */
export interface StateOptions<T> {
  /**
   * Checks a stored value each time it is read, so a schema that converts an old shape migrates it. A failure halts the
   * job. By default nothing is checked.
   */
  readonly schema?: StandardSchemaV1<unknown, T>;
  /** How long an entry lives after its last write, in event time. By default it never expires. */
  readonly ttl?: Duration;
  /** Whether each key has its own state, which is the default, or all the keys of a task share one. */
  readonly per?: 'key' | 'task';
}

interface Handle<Kind extends string, T> {
  /** What the handle is for. */
  readonly kind: Kind;
  /** The name that it was declared with. */
  readonly name: string;
  readonly [VALUE]?: T;
}

/** One value for each key. Open it with `ctx.state`. */
export interface ValueState<T> extends Handle<'value', T> {}
/** A map for each key. Open it with `ctx.state`. */
export interface MapState<T> extends Handle<'map', T> {}
/** A list for each key. Open it with `ctx.state`. */
export interface ListState<T> extends Handle<'list', T> {}
/** A set for each key. Open it with `ctx.state`. */
export interface SetState<T> extends Handle<'set', T> {}
/** One table that every group holds whole. Open it with `ctx.state`. */
export interface SharedStore<T> extends Handle<'shared', T> {}
/** A handler that runs for a key when the watermark reaches a set time. */
export interface Timer extends Handle<'timer', never> {}

/** The read half of a `ValueState`. */
export interface ValueReader<T> {
  /** Reads the value. It is `undefined` if there is none, or if it has expired. */
  get(): Promise<T | undefined>;
}

/** The current key's value. */
export interface ValueAccess<T> extends ValueReader<T> {
  /** Stores a copy, which must be JSON. */
  set(value: T): void;
  /** Removes the value, if there is one. */
  delete(): void;
}

/** The read half of a `MapState`. */
export interface MapReader<T> {
  /** Reads the value. It is `undefined` if there is none, or if it has expired. */
  get(key: string): Promise<T | undefined>;
  /** Reads every entry, in the order of their keys. */
  entries(): Items<[string, T]>;
  /** How many entries there are. With a `ttl`, it scans them. */
  size(): Promise<number>;
}

/** The current key's map. */
export interface MapAccess<T> extends MapReader<T> {
  /** Stores a copy, which must be JSON. */
  set(key: string, value: T): void;
  /** Removes the entry, if there is one. */
  delete(key: string): void;
}

/** The read half of a `ListState`. */
export interface ListReader<T> {
  /** Reads every value, in the order in which they were appended. */
  values(): Items<T>;
  /** How many values there are. With a `ttl`, it scans them. */
  size(): Promise<number>;
}

/** The current key's list. */
export interface ListAccess<T> extends ListReader<T> {
  /** Adds a copy at the end, without reading the rest. */
  append(value: T): void;
  /** Removes every value. */
  clear(): void;
}

/** The read half of a `SetState`. Members are equal when their JSON is, whatever the order of their fields. */
export interface SetReader<T> {
  /** Whether the value is a member, and has not expired. */
  has(value: T): Promise<boolean>;
  /** Reads every member, in a stable order. */
  values(): Items<T>;
  /** How many members there are. With a `ttl`, it scans them. */
  size(): Promise<number>;
}

/** The current key's set. */
export interface SetAccess<T> extends SetReader<T> {
  /** Adds a member, or renews its `ttl`. */
  add(value: T): void;
  /** Removes the member, if it is there. */
  delete(value: T): void;
}

/** The read half of a `SharedStore`, from outside its job. */
export interface SharedReader<T> {
  /** Reads a key's value. `key` is by default the one that was given to `readState`. */
  get(key?: string): Promise<T | undefined>;
  /** Reads every entry, in the order of their keys. */
  entries(): Items<[string, T]>;
}

/** This group's copy of a shared store. It is in memory, so every method is synchronous. */
export interface SharedAccess<T> {
  /** Reads a key's value. This group's own writes show at once, and those of other groups a little later. */
  get(key: string): T | undefined;
  /** Stores a value, which must be JSON. Of concurrent writes to a key, the same one wins in every group. */
  set(key: string, value: T): void;
  /** Removes a key. A later write to that key, from any group, brings it back. */
  delete(key: string): void;
  /** Every key with its value. */
  entries(): Iterable<[string, T]>;
}
