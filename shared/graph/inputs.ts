import type { StandardSchemaV1 } from '@standard-schema/spec';
import { DefinitionError } from '../errors/errors.ts';
import { checkFlag, checkFunction, checkOptions, checkSchema, type WideOptions } from './checks.ts';
import { type Duration, durationMs } from './duration.ts';

/** Turns one record's bytes, after KPL de-aggregation, into any number of values. */
export type Decoder<T = unknown> = (bytes: Uint8Array) => T[];

/**
 * A decoder that may be async. If it rejects, the record becomes a dead letter, except that a `RetryableError` retries
 * the batch.
 */
export type AsyncDecoder<T = unknown> = (bytes: Uint8Array) => T[] | PromiseLike<T[]>;

/** Options of `json`. */
export interface JsonOptions {
  /**
   * `'string'` keeps each whole number outside ±(2⁵³ − 1) as its digits. By default, one that a double would change is
   * a dead letter in a `strict` job, and is rounded in any other.
   */
  readonly bigIntegers?: 'string';
}

/** Where a decoder made by `json()` keeps its options. */
export const JSON_OPTIONS = Symbol.for('millrace.json');

/** Options of `job.input`. `key`, `time` and `decode` must give the same answer every time. */
export interface InputOptions<T> extends WideOptions {
  /** Checks each value and gives it its type. One that fails is a dead letter. By default nothing is checked. */
  readonly schema?: StandardSchemaV1<unknown, T>;
  /** Gives each value its key, for which state and windows are kept. By default it is the record's partition key. */
  readonly key?: (value: T) => string | number;
  /**
   * Gives each value its event time: epoch milliseconds, a Date, or ISO 8601, where no zone means UTC. By default it is
   * the time at which the record reached Kinesis.
   */
  readonly time?: (value: T) => number | string | Date;
  /** How far out of order one shard's records may be. The watermark runs this far behind. `'0s'` by default. */
  readonly maxDelay?: Duration;
  /** A value whose time is further than this past its arrival is a dead letter. `'1h'` by default. */
  readonly maxAhead?: Duration;
  /** How long a shard may have no records before the watermark stops waiting for it. `'1m'` by default. */
  readonly idle?: Duration | 'never';
  /**
   * When every shard is idle, time stands still for this long, so that the backlog of a shorter outage is not late.
   * It then runs on with the clock, that far behind. By default `'forever'` in a `strict` job, and otherwise `'0s'`.
   */
  readonly maxOutage?: Duration | 'forever';
  /** Turns a record's bytes into values, and may be async. `json()` by default. */
  readonly decode?: AsyncDecoder;
  /** Whether the other inputs wait until this one's existing records have been handled. Off by default. */
  readonly bootstrap?: boolean;
  /**
   * Whether each value is handled once in every task. Its handlers may write `per: 'task'` state and shared stores, but
   * not a key's state. Off by default.
   */
  readonly broadcast?: boolean;
  /**
   * Whether the input carries history, and will be ended. Until then it is never idle, so the watermark waits for it.
   * Off by default.
   */
  readonly bounded?: boolean;
}

export interface InputDefinition extends Pick<InputOptions<unknown>, 'schema' | 'key' | 'time'>, JsonOptions {
  readonly name: string;
  /** Undefined for `json()` too, so that such an input is everywhere treated as one with the default decoder. */
  readonly decode?: AsyncDecoder;
  readonly maxDelayMs: number;
  readonly maxAheadMs: number;
  /** Infinite for `'never'`. */
  readonly idleMs: number;
  /** Infinite for `'forever'`. */
  readonly maxOutageMs: number;
  /** Whether the job is `strict`. */
  readonly strict: boolean;
  readonly bootstrap: boolean;
  readonly broadcast: boolean;
  readonly bounded: boolean;
}

const OPTIONS = [
  'schema',
  'key',
  'time',
  'maxDelay',
  'maxAhead',
  'idle',
  'maxOutage',
  'decode',
  'bootstrap',
  'broadcast',
  'bounded',
];

export function defineInput(name: string, options: InputOptions<unknown>, strict = false): InputDefinition {
  const owner = `Input "${name}"`;
  checkOptions(options, OPTIONS, owner);
  const bounded = checkFlag(options.bounded, `${owner}: bounded`);
  const { schema, key, time, decode, idle = bounded ? 'never' : '1m' } = options;
  const { maxOutage = strict ? 'forever' : '0s' } = options;
  if (bounded && idle !== 'never') {
    throw new DefinitionError(`${owner} has both bounded and idle, but a bounded input is never idle. Remove one.`);
  }
  checkSchema(schema, owner);
  for (const [option, fn] of Object.entries({ key, time, decode })) {
    if (fn !== undefined) checkFunction(fn, `${owner}: ${option}`);
  }
  const jsonOptions = decode && JSON_OPTIONS in decode ? (decode[JSON_OPTIONS] as JsonOptions) : undefined;
  return {
    name,
    schema,
    key,
    time,
    decode: jsonOptions ? undefined : decode,
    bigIntegers: jsonOptions?.bigIntegers,
    maxDelayMs: durationMs(options.maxDelay ?? '0s', `${owner}: maxDelay`),
    maxAheadMs: durationMs(options.maxAhead ?? '1h', `${owner}: maxAhead`),
    idleMs: idle === 'never' ? Number.POSITIVE_INFINITY : durationMs(idle, `${owner}: idle`),
    maxOutageMs: maxOutage === 'forever' ? Number.POSITIVE_INFINITY : durationMs(maxOutage, `${owner}: maxOutage`),
    strict,
    bootstrap: checkFlag(options.bootstrap, `${owner}: bootstrap`),
    broadcast: checkFlag(options.broadcast, `${owner}: broadcast`),
    bounded,
  };
}
