// Arbitrary values of each stored format, and what must hold when their bytes are damaged.
import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { expect } from 'vitest';
import { REMOVED } from './entries.ts';
import { DamagedError } from './envelope.ts';

/** Few units, so that strings often share a start. They are the formats' separators, and halves of a surrogate pair. */
const UNITS = ['a', 'b', '1', ':', '/', '#', '@', ' ', '"', '\\', '\n', '\0', 'é', '\ud83d', '\ude00', '__proto__'];

export const text = fc.string({ unit: fc.constantFrom(...UNITS), maxLength: 6 });
export const time = fc.integer({ min: -4e15, max: 4e15 });
export const json = fc.oneof(fc.jsonValue({ maxDepth: 2 }), text).map((value) => JSON.stringify(value));
export const version = fc.tuple(fc.nat(), text, fc.nat());

const counter = fc.nat();
const partition = fc.nat(0xffff);
const few = (item) => fc.array(item, { maxLength: 3 });
const keyRange = fc.tuple(text, text);

/** Any of the `optional` fields may be absent. */
function shape(required, optional = {}) {
  return fc.record({ ...required, ...optional }, { requiredKeys: Object.keys(required), noNullPrototype: true });
}

export const storedValue = fc.oneof(json, fc.constant(REMOVED));

export const entries = fc
  .uniqueArray(fc.tuple(text, storedValue), { selector: ([key]) => key, minLength: 1 })
  .map((pairs) => pairs.sort(([a], [b]) => (a < b ? -1 : 1)))
  .map((pairs) => ({ keys: pairs.map(([key]) => key), values: pairs.map(([, value]) => value) }));

export const frame = shape(
  {
    shuffle: text,
    source: text,
    partition,
    number: counter,
    values: few(fc.tuple(text, time, time, text, json)),
    watermark: time,
  },
  { idleUntil: time },
);

const clocks = shape({
  arrivals: counter,
  watermark: time,
  expiredThrough: time,
  times: fc.dictionary(text, time, { maxKeys: 2, noNullPrototype: true }),
});
const lane = shape(
  { input: text, source: text, greatest: time, heardAt: time },
  { cursor: shape({ sequence: fc.bigInt(0n, 10n ** 56n).map(String) }), idleUntil: time, drained: fc.constant(true) },
);
const sender = shape({ shuffle: text, frames: few(counter), watermark: time }, { idleUntil: time });

const segmentChange = fc
  .tuple(entries, shape({ segment: text }, { purged: fc.constant(true), cleared: few(keyRange) }))
  .map(([written, rest]) => ({ ...rest, ...written }));

export const commit = shape(
  {
    at: time,
    foldAsked: counter,
    tasks: few(shape({ partition, clocks, lanes: few(lane), retiredLanes: few(text), segments: few(segmentChange) })),
    shared: few(shape({ store: text, key: text, version, json: storedValue })),
    effects: shape({
      outputs: few(shape({ output: text, partition, id: text, key: text, time, json })),
      frames: few(frame),
    }),
  },
  { senders: few(sender), seal: fc.constant(true) },
);

const file = shape(
  { id: text, items: counter, first: text, last: text, bytes: counter, indexAt: counter },
  { holes: few(keyRange), expiresAt: time },
);
const segment = shape({ segment: text, runs: few(few(file)) });

export const checkpoint = shape({
  folded: counter,
  ring: counter,
  tasks: few(shape({ partition, name: text, clocks, lanes: few(lane), segments: few(segment) })),
  senders: few(sender),
  garbage: few(shape({ id: text, items: counter, since: time })),
});

const per = fc.constantFrom('key', 'task');
const span = fc.oneof(fc.integer({ min: 1 }), fc.double({ min: 0.001, max: 1e22, noNaN: true }));
const records = shape({ count: fc.integer({ min: 1 }) });
const extent = fc.oneof(shape({ ms: span }), records);
const windowShape = fc.oneof(
  shape({ kind: fc.constant('time'), sizeMs: span, slideMs: span }),
  shape({ kind: fc.constant('session'), gapMs: span }),
  shape({ kind: fc.constant('count'), size: records, slide: extent }),
  shape({ kind: fc.constant('count'), size: extent, slide: records }),
);
const aggregatorKind = fc.constantFrom('count', 'sum', 'mean', 'min', 'max', 'first', 'last', 'custom');

/** Every layout that a job can declare, given the names that its aggregates' fields may have. */
export function layouts(fieldName) {
  const fields = fc.array(shape({ name: fieldName, kind: aggregatorKind }), { minLength: 1, maxLength: 3 });
  const aggregate = fc.oneof(shape({ kind: aggregatorKind }), shape({ fields }));
  const window = { kind: fc.constant('window'), shape: windowShape, per, bucketMs: span };
  const join = fc.tuple(fc.boolean(), fc.integer(), fc.nat()).map(([outer, fromMs, length]) => {
    return { kind: 'join', outer, fromMs, toMs: fromMs + length, bucketMs: Math.max(60_000, length) };
  });
  return fc.oneof(
    shape({ kind: fc.constantFrom('timer', 'shared') }),
    shape({ kind: fc.constant('value'), per }),
    shape({ kind: fc.constantFrom('map', 'list', 'set'), per, hasTtl: fc.boolean() }),
    shape({ ...window, changes: fc.boolean() }),
    { weight: 4, arbitrary: shape({ ...window, changes: fc.constant(false), aggregate }) },
    join,
  );
}

const placedBy = fc.constantFrom('shuffle', 'broadcast', 'payload', 'partition-key');
const state = shape({ name: text, layout: layouts(text), fedBy: few(text) }).map((declared) => ({
  ...declared,
  kind: declared.layout.kind,
}));
const group = shape({ name: text, tasks: few(shape({ partition, inputs: few(text) })) });

export const control = shape(
  {
    epoch: counter,
    deployment: shape({
      name: text,
      plan: shape({ id: text, job: text, partitions: counter, states: few(state), groups: few(group) }),
      streams: fc.dictionary(text, text, { maxKeys: 3, noNullPrototype: true }),
      flushEveryMs: counter,
    }),
    inputs: few(shape({ name: text, stream: text, placedBy, deployedAt: time }, { startAt: time })),
    dormant: few(state),
  },
  { opening: counter },
);

/** Gzip's header has bytes that mean nothing, so damage may be harmless. It must never give another value. */
export async function expectIntactOrNamed(read: () => unknown, intact: unknown, name: string): Promise<void> {
  let value;
  try {
    value = await read();
  } catch (error) {
    expect(error).toBeInstanceOf(DamagedError);
    expect(error.message).toContain(name);
    return;
  }
  expect(value).toEqual(intact);
}

/** The same text every time, which gzip shrinks by only a quarter. */
export function noise(length: number): string {
  return createHash('shake256', { outputLength: length }).digest('base64').slice(0, length);
}
