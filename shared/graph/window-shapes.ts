// Which windows a window's options describe, and which options go together.

import { DefinitionError, show } from '../errors/errors.ts';
import { checkChoice } from './checks.ts';
import { type Duration, positiveDuration, signedDuration } from './duration.ts';
import { canonicalZone, unknownZoneMessage } from './time-zones.ts';

/** A stretch of the calendar. A week begins on Monday. */
export type CalendarUnit = 'day' | 'week' | 'month' | 'quarter' | 'year';

/** The options of `window` that say where windows begin and end. */
export interface ShapeOptions<T = unknown> {
  /** How much a window holds: a length of time, a number of records, or a stretch of the calendar from local midnight. */
  readonly size?: Duration | { readonly count: number } | { readonly calendar: CalendarUnit };
  /** How often a window fires. By default `size`, which makes it tumbling. */
  readonly slide?: Duration | { readonly count: number };
  /** Makes session windows, each of which ends this long after its last value. Give it in place of `size`. */
  readonly gap?: Duration;
  /**
   * Moves the starts of fixed-length windows, which are by default aligned to the epoch. With `size: '1d'`, `'6h'`
   * starts each day at 06:00 UTC. It may be negative.
   */
  readonly offset?: Duration;
  /** The IANA zone of a calendar window, or a function that gives each value's. `'UTC'` by default. */
  readonly timeZone?: string | ZoneOf<T>;
}

/**
 * Gives a value's IANA time zone. It is declared as a method, so that `WindowOptions<Order>` can still be used as
 * `WindowOptions`.
 */
type ZoneOf<T> = { zoneOf(value: T): string }['zoneOf'];

export type Extent = { readonly ms: number } | { readonly count: number };

export interface CalendarShape {
  readonly kind: 'calendar';
  readonly unit: CalendarUnit;
  /** Absent if each value has its own. */
  readonly timeZone?: string;
}

export type WindowShape =
  | { readonly kind: 'time'; readonly sizeMs: number; readonly slideMs: number; readonly offsetMs?: number }
  | CalendarShape
  | { readonly kind: 'session'; readonly gapMs: number }
  | { readonly kind: 'count'; readonly size: Extent; readonly slide: Extent };

export const DAY_MS = 86_400_000;

/** No calendar window is longer. A zone that crosses the date line has one day twice. */
export const LONGEST_MS: Readonly<Record<CalendarUnit, number>> = {
  day: 2 * DAY_MS,
  week: 8 * DAY_MS,
  month: 32 * DAY_MS,
  quarter: 93 * DAY_MS,
  year: 367 * DAY_MS,
};

const MAX_WINDOWS_PER_RECORD = 100_000;

/** The options that only some kinds of window take. */
const LIMITED_OPTIONS = {
  allowedLateness: { kinds: ['time', 'calendar', 'session'], meantFor: 'time windows and sessions' },
  early: { kinds: ['time', 'calendar', 'session'], meantFor: 'time windows and sessions' },
  ttl: { kinds: ['count'], meantFor: 'count windows' },
  slide: { kinds: ['time', 'count'], meantFor: 'windows whose size is a duration or a count' },
  offset: { kinds: ['time'], meantFor: 'windows whose size and slide are durations' },
  timeZone: { kinds: ['calendar'], meantFor: "calendar windows, such as size: { calendar: 'day' }" },
};

type LimitedOption = keyof typeof LIMITED_OPTIONS;

export function takesOption({ kind }: WindowShape, option: LimitedOption): boolean {
  return LIMITED_OPTIONS[option].kinds.includes(kind);
}

export function defineShape(
  options: ShapeOptions & { [Option in LimitedOption]?: unknown },
  owner: string,
): WindowShape {
  const shape = shapeOf(options, owner);
  for (const option of Object.keys(LIMITED_OPTIONS) as LimitedOption[]) {
    if (options[option] === undefined || takesOption(shape, option)) continue;
    throw new DefinitionError(
      `${owner} has ${option}, which is only for ${LIMITED_OPTIONS[option].meantFor}. Remove it.`,
    );
  }
  return shape;
}

function shapeOf(options: ShapeOptions, owner: string): WindowShape {
  if (options.gap !== undefined) {
    if (options.size === undefined && options.slide === undefined) {
      return { kind: 'session', gapMs: positiveDuration(options.gap, `${owner}: gap`) };
    }
    throw new DefinitionError(
      `${owner} has gap with size or slide. Keep gap for sessions, or the others for fixed windows.`,
    );
  }
  if (options.size === undefined) {
    throw new DefinitionError(
      `${owner} has no size. Give a size, such as '1h' or { count: 30 }, or a gap for sessions.`,
    );
  }
  if (isCalendar(options.size)) return calendarShape(options.size.calendar, options.timeZone, owner);
  const size = extentOf(options.size, `${owner}: size`);
  const slide = options.slide === undefined ? size : extentOf(options.slide, `${owner}: slide`);
  if ('count' in size || 'count' in slide) return { kind: 'count', size, slide };
  return timeShape(size.ms, slide.ms, signedDuration(options.offset ?? '0s', `${owner}: offset`), owner);
}

function isCalendar(size: unknown): size is { readonly calendar: CalendarUnit } {
  return 'calendar' in Object(size);
}

function calendarShape(given: CalendarUnit, timeZone: ShapeOptions['timeZone'] = 'UTC', owner: string): CalendarShape {
  const unit = checkChoice(given, Object.keys(LONGEST_MS) as CalendarUnit[], `${owner}: size's calendar`);
  if (typeof timeZone === 'function') return { kind: 'calendar', unit };
  // The name is kept as it was given, since the Node that plans a job need not be the one that runs it.
  if (canonicalZone(timeZone) !== undefined) return { kind: 'calendar', unit, timeZone };
  throw new DefinitionError(unknownZoneMessage(`${owner}: timeZone`, timeZone));
}

function timeShape(sizeMs: number, slideMs: number, offset: number, owner: string): WindowShape {
  if (sizeMs / slideMs > MAX_WINDOWS_PER_RECORD) {
    throw new DefinitionError(
      `${owner} puts each record in ${Math.ceil(sizeMs / slideMs)} windows, and the limit is ${MAX_WINDOWS_PER_RECORD}. Use a longer slide.`,
    );
  }
  // Offsets that differ by whole slides give the same windows, so they must give the same stored shape.
  const offsetMs = ((offset % slideMs) + slideMs) % slideMs;
  return { kind: 'time', sizeMs, slideMs, ...(offsetMs > 0 && { offsetMs }) };
}

function extentOf(extent: Duration | { readonly count: number }, what: string): Extent {
  if (typeof extent !== 'object' || extent === null) return { ms: positiveDuration(extent, what) };
  if (Number.isSafeInteger(extent.count) && extent.count > 0) return { count: extent.count };
  throw new DefinitionError(`${what} has a count of ${show(extent.count)}. Give a whole number above zero.`);
}
