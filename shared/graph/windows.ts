import { DefinitionError } from '../errors/errors.ts';
import { type AggregateLayout, type AnyAggregator, aggregateLayoutOf, combine } from './aggregators.ts';
import { checkChoice, checkFlag, checkOptions, type WideOptions } from './checks.ts';
import { type Duration, durationMs, positiveDuration } from './duration.ts';
import type { Items, Output } from './handles.ts';
import { DAY_MS, defineShape, LONGEST_MS, type ShapeOptions, type WindowShape } from './window-shapes.ts';

/** Options of `window`. Give either `size`, with or without `slide`, or `gap`. */
export interface WindowOptions<T = unknown> extends ShapeOptions<T>, WideOptions {
  /** Adds `added` and `expired` to each result. It can't be used with `aggregate`. Off by default. */
  readonly changes?: boolean;
  /** Whether each key has its own windows, which is the default, or all the keys of a task share them. */
  readonly per?: 'key' | 'task';
  /** How long after its end a time window or session still takes records, firing again for each. None by default. */
  readonly allowedLateness?: Duration;
  /**
   * Gives results before a time window or session ends. One that has changed also fires each time the watermark passes
   * a multiple of this. By default there are no early results.
   */
  readonly early?: Duration;
  /** The output to which late values are sent. By default they become dead letters. */
  readonly late?: Output<T>;
  /**
   * The span of time whose windows are stored, and deleted, together. By default it is chosen from the window's shape,
   * and is at least a minute.
   */
  readonly bucket?: Duration;
  /** Forgets a count window's key after this long without a record. Never, by default. */
  readonly ttl?: Duration;
}

/** What every window yields. Its time is `end - 1`. */
export interface WindowResult {
  /** The key whose window this is. For a `per: 'task'` window, it is the task's name. */
  readonly key: string;
  /** Where the window begins, in epoch milliseconds. This time is in the window. */
  readonly start: number;
  /** Where the window ends. This time is not in the window. */
  readonly end: number;
  /** Present if the window's `timeZone` is a function: the zone of this window's values, by its canonical name. */
  readonly timeZone?: string;
  /** Whether this result comes before the window's end, at it, or after it. Each replaces the one before. */
  readonly firing: 'early' | 'on-time' | 'late';
  /** Present if a deploy added the window, or a field of its aggregate, too late to have had all of its values. */
  readonly partial?: true;
}

/** What a window that has not closed holds so far. */
export interface OpenWindow<R = unknown> extends Pick<WindowResult, 'start' | 'end' | 'partial'> {
  /** The aggregate of the values that it has had. */
  readonly value: R;
}

/** The result of a window with no `aggregate`. Read it before the handler returns. */
export interface WindowContents<T> extends WindowResult {
  /** The window's values in time order, with ties in order of arrival. */
  readonly all: Items<T>;
}

/** The result of a window with `changes`. The key's previous `all`, plus `added`, less `expired`, is this `all`. */
export interface WindowChanges<T> extends WindowContents<T> {
  /** The values that are in this firing, and were not in the previous one. */
  readonly added: Items<T>;
  /** The values that were in the previous firing, and are not in this one. */
  readonly expired: Items<T>;
}

export interface WindowDefinition {
  readonly kind: 'window';
  readonly name: string;
  readonly shape: WindowShape;
  /** Present if each value has its own time zone. */
  readonly zoneOf: ((value: unknown) => string) | undefined;
  readonly aggregator: AnyAggregator | undefined;
  readonly aggregateLayout: AggregateLayout | undefined;
  readonly changes: boolean;
  readonly per: 'key' | 'task';
  readonly latenessMs: number;
  readonly earlyMs: number | undefined;
  readonly late: Output<never> | undefined;
  readonly bucketMs: number;
  readonly ttlMs: number | undefined;
  /** A window that starts by this time is partial. A deploy decides that, so the handler module leaves it out. */
  readonly partialThrough?: number;
}

export const MIN_DEFAULT_BUCKET_MS = 60_000;

const OPTIONS = [
  'size',
  'slide',
  'gap',
  'offset',
  'timeZone',
  'aggregate',
  'changes',
  'per',
  'allowedLateness',
  'early',
  'late',
  'bucket',
  'ttl',
];

export function defineWindow(name: string, options: WindowOptions & { aggregate?: unknown }): WindowDefinition {
  const owner = `Window "${name}"`;
  checkOptions(options, OPTIONS, owner);
  const shape = defineShape(options, owner);
  if (options.changes && options.aggregate !== undefined) {
    throw new DefinitionError(
      `${owner} has both changes and aggregate, but an aggregate keeps no records. Remove one.`,
    );
  }
  const optional = (option: 'early' | 'bucket' | 'ttl'): number | undefined =>
    options[option] === undefined ? undefined : positiveDuration(options[option], `${owner}: ${option}`);
  return {
    kind: 'window',
    name,
    shape,
    zoneOf: typeof options.timeZone === 'function' ? options.timeZone : undefined,
    aggregator: options.aggregate === undefined ? undefined : combine(options.aggregate, owner),
    aggregateLayout: options.aggregate === undefined ? undefined : aggregateLayoutOf(options.aggregate),
    changes: checkFlag(options.changes, `${owner}: changes`),
    per: checkChoice(options.per ?? 'key', ['key', 'task'], `${owner}: per`),
    latenessMs: durationMs(options.allowedLateness ?? '0s', `${owner}: allowedLateness`),
    earlyMs: optional('early'),
    late: options.late,
    bucketMs: optional('bucket') ?? Math.max(MIN_DEFAULT_BUCKET_MS, naturalBucketMs(shape)),
    ttlMs: optional('ttl'),
  };
}

/** Keeps few buckets open at once, since a sliding window's firing looks in each. */
function naturalBucketMs(shape: WindowShape): number {
  if (shape.kind === 'session') return 4 * shape.gapMs;
  if (shape.kind === 'calendar') return Math.ceil(LONGEST_MS[shape.unit] / 4 / DAY_MS) * DAY_MS;
  if (shape.kind === 'time') return Math.ceil(shape.sizeMs / 4 / shape.slideMs) * shape.slideMs;
  return 'ms' in shape.slide ? shape.slide.ms : 3_600_000;
}
