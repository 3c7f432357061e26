import { DefinitionError, show } from '../errors/errors.ts';
import { checkFunction, checkOptions } from './checks.ts';
import { mapFieldsOf, withMapFields } from './map-aggregators/map-fields.ts';
import { checkedPick, NUMBER, type NullablePick, type SkipNulls } from './picks.ts';

/** Folds a window's values of type `T` into an accumulator `A`, which must be JSON, and that into a result `R`. */
export interface Aggregator<T, A, R> {
  /** Names how the accumulator is laid out, so that an upgrade can't misread stored ones. */
  readonly kind: string;
  /** A new, empty accumulator. */
  init(): A;
  /** The accumulator with one more value in it. */
  add(accumulator: A, value: T, time: number): A;
  /** Joins two accumulators, of which `earlier` holds the earlier values. */
  merge(earlier: A, later: A): A;
  /** What the window yields as its `value`. */
  result(accumulator: A): R;
}

export type AnyAggregator = Aggregator<unknown, unknown, unknown>;

/** What `aggregator` takes. `add` and `merge` return the accumulator, and may change the one they were given. */
export interface AggregatorDefinition<T, A, R> {
  /** The empty accumulator, or a function that makes one. Merging with it must change nothing. */
  readonly init: A | (() => A);
  /** Adds one value. Values come in the order of their arrival, not of their time. */
  readonly add: (accumulator: A, value: T, time: number) => A;
  /** Combines two accumulators, as when sessions merge, or a sliding window is put together from its parts. */
  readonly merge: (earlier: A, later: A) => A;
  /** Turns the accumulator into the window's `value`. By default that is the accumulator itself. */
  readonly result?: (accumulator: A) => R;
  /** Change it when the accumulator's meaning changes, so that a deploy over stored ones is refused. 1 by default. */
  readonly version?: number | string;
}

/** Makes an aggregator of your own, for a window's `aggregate`. */
export function aggregator<T, A, R = A>(definition: AggregatorDefinition<T, A, R>): Aggregator<T, A, R> {
  checkOptions(definition, ['init', 'add', 'merge', 'result', 'version'], 'An aggregator');
  const { init, add, merge, result = (accumulator: A): R => accumulator as unknown as R } = definition;
  if (init === undefined) throw new DefinitionError('An aggregator has no init. Give its empty accumulator.');
  checkFunction(add, "An aggregator's add");
  checkFunction(merge, "An aggregator's merge");
  checkFunction(result, "An aggregator's result");
  const { version = 1 } = definition;
  if (!Number.isFinite(version) && (typeof version !== 'string' || version === '')) {
    throw new DefinitionError(`An aggregator's version is ${show(version)}. Give a number or a name.`);
  }
  const kind = String(version) === '1' ? 'custom' : `custom version ${version}`;
  const fresh = typeof init === 'function' ? (init as () => A) : (): A => structuredClone(init);
  return { kind, init: fresh, add, merge, result };
}

// A handler module and the engine may hold separate copies of this file.
const NUMERIC = Symbol.for('millrace.numeric');

/** Marks an aggregator whose accumulator holds only a few numbers, and whose `add` leaves the one it is given alone. */
function numeric<T, A, R>(marked: Aggregator<T, A, R>): Aggregator<T, A, R> {
  // The mark is on `add`, so that a copy with another `add` has none.
  Object.assign(marked.add, { [NUMERIC]: true });
  return marked;
}

export function isNumeric({ add }: AnyAggregator): boolean {
  return NUMERIC in add;
}

/**
 * An empty window never fires. So a result is of no values only if it is `partial`, which types leave out, or if it
 * skips nulls, whose types say so.
 */
export const NO_VALUES = null as never;

function total<T>(kind: string, amountOf: (value: T) => number | undefined): Aggregator<T, number, number> {
  return numeric({
    kind,
    init: () => 0,
    add: (sofar, value) => sofar + (amountOf(value) ?? 0),
    merge: (earlier, later) => earlier + later,
    result: (sofar) => sofar,
  });
}

/** How many values there are. */
export function count<T = unknown>(): Aggregator<T, number, number> {
  return total('count', () => 1);
}

/** The sum of a number picked from each value that has one. It is 0 if none has. */
export function sum<T>(pick: NullablePick<T, number>, options: SkipNulls): Aggregator<T, number, number>;
/** The sum of a number picked from each value. */
export function sum<T>(pick: (value: T) => number): Aggregator<T, number, number>;
export function sum<T>(pick: NullablePick<T, number>, options?: SkipNulls): Aggregator<T, number, number> {
  return total('sum', checkedPick('sum', NUMBER, pick, options));
}

type Mean<T, R> = Aggregator<T, [sum: number, count: number], R>;

/** The arithmetic mean of a number picked from each value that has one. It is `null` if none has. */
export function mean<T>(pick: NullablePick<T, number>, options: SkipNulls): Mean<T, number | null>;
/** The arithmetic mean of a number picked from each value. */
export function mean<T>(pick: (value: T) => number): Mean<T, number>;
export function mean<T>(pick: NullablePick<T, number>, options?: SkipNulls): Mean<T, number | null> {
  const numberOf = checkedPick('mean', NUMBER, pick, options);
  return numeric<T, [number, number], number>({
    kind: 'mean',
    init: () => [0, 0],
    add: ([sofar, values], value) => {
      const number = numberOf(value);
      return number === undefined ? [sofar, values] : [sofar + number, values + 1];
    },
    merge: ([sumA, countA], [sumB, countB]) => [sumA + sumB, countA + countB],
    result: ([sofar, values]) => (values === 0 ? NO_VALUES : sofar / values),
  });
}

/** An aggregator that keeps the best candidate so far. `null` stands for none yet. */
function best<T, C, R>(
  kind: string,
  candidateOf: (value: T, time: number) => C | undefined,
  choose: (earlier: C, later: C) => C,
  resultOf: (winner: C) => R,
): Aggregator<T, C | null, R> {
  const merge = (earlier: C | null, later: C | null): C | null =>
    earlier === null || later === null ? (earlier ?? later) : choose(earlier, later);
  return {
    kind,
    init: () => null,
    add: (sofar, value, time) => merge(sofar, candidateOf(value, time) ?? null),
    merge,
    result: (winner) => (winner === null ? NO_VALUES : resultOf(winner)),
  };
}

type Extreme<T, R> = Aggregator<T, number | null, R>;

/** The least of a number picked from each value that has one. It is `null` if none has. */
export function min<T>(pick: NullablePick<T, number>, options: SkipNulls): Extreme<T, number | null>;
/** The least of a number picked from each value. */
export function min<T>(pick: (value: T) => number): Extreme<T, number>;
export function min<T>(pick: NullablePick<T, number>, options?: SkipNulls): Extreme<T, number | null> {
  return numeric(best('min', checkedPick('min', NUMBER, pick, options), Math.min, (least) => least));
}

/** The greatest of a number picked from each value that has one. It is `null` if none has. */
export function max<T>(pick: NullablePick<T, number>, options: SkipNulls): Extreme<T, number | null>;
/** The greatest of a number picked from each value. */
export function max<T>(pick: (value: T) => number): Extreme<T, number>;
export function max<T>(pick: NullablePick<T, number>, options?: SkipNulls): Extreme<T, number | null> {
  return numeric(best('max', checkedPick('max', NUMBER, pick, options), Math.max, (greatest) => greatest));
}

type Timed<T> = [time: number, value: T];

function byTime<T>(kind: string, laterWins: (earlierTime: number, laterTime: number) => boolean): ByTime<T> {
  const timeOf = ([time]: Timed<T>): number => time;
  return best<T, Timed<T>, T>(
    kind,
    (value, time) => [time, value],
    (earlier, later) => (laterWins(timeOf(earlier), timeOf(later)) ? later : earlier),
    ([, value]) => value,
  );
}

type ByTime<T> = Aggregator<T, Timed<T> | null, T>;

/** The value with the earliest time; of equals, the first to arrive. */
export function first<T>(): ByTime<T> {
  return byTime('first', (held, offered) => offered < held);
}

/** The value with the latest time; of equals, the last to arrive. */
export function last<T>(): ByTime<T> {
  return byTime('last', (held, offered) => offered >= held);
}

function isAggregator(value: unknown): value is AnyAggregator {
  return typeof (value as Partial<AnyAggregator> | undefined)?.add === 'function';
}

/** One aggregator from a window's `aggregate` option. */
export function combine(aggregate: unknown, owner: string): AnyAggregator {
  if (isAggregator(aggregate)) return aggregate;
  const declared = typeof aggregate === 'object' && aggregate !== null ? Object.entries(aggregate) : [];
  if (declared.length === 0 || !declared.every(([, part]) => isAggregator(part))) {
    throw new DefinitionError(`${owner}: aggregate must be an aggregator, such as count(), or a record of them.`);
  }
  const fields = sortedFields(aggregate as object);
  const parts = fields.map(([, part]) => part);
  const places = declared.map(([name]) => [name, fields.findIndex(([other]) => other === name)] as const);
  const combined: Aggregator<unknown, unknown[], object> = {
    kind: 'record',
    init: () => parts.map((part) => part.init()),
    add: (all, value, time) => parts.map((part, at) => part.add(all[at], value, time)),
    merge: (earlier, later) => parts.map((part, at) => part.merge(earlier[at], later[at])),
    result: (all) => Object.fromEntries(places.map(([name, at]) => [name, parts[at]?.result(all[at])])),
  };
  if (parts.every(isNumeric)) return numeric(combined);
  const mapFields = parts.flatMap((part, place) => mapFieldsOf(part).map(({ rules }) => ({ rules, place })));
  return withMapFields(combined, mapFields);
}

/** Accumulators are laid out by sorted name, so reordering the fields in the source changes nothing stored. */
function sortedFields(record: object): [string, AnyAggregator][] {
  return Object.entries(record).toSorted(([a], [b]) => (a < b ? -1 : 1));
}

/** How a window's accumulator is stored: one aggregator's, or an array with one for each of a record's fields. */
export type AggregateLayout = ({ readonly kind: string } | { readonly fields: readonly AggregateField[] }) & {
  /** The layout was read from format 1's text, in which a field's name can look like the end of another field. */
  readonly inferred?: true;
};

interface AggregateField {
  readonly name: string;
  readonly kind: string;
}

/** `aggregate` is an option that `combine` has accepted. */
export function aggregateLayoutOf(aggregate: unknown): AggregateLayout {
  if (isAggregator(aggregate)) return { kind: String(aggregate.kind) };
  return { fields: sortedFields(aggregate as object).map(([name, { kind }]) => ({ name, kind: String(kind) })) };
}
