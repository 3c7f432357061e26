import { START } from './job.fixture.ts';

export const SECOND = 1000;

/** Between them they reach every partition, and every shard of three. */
export const KEYS = [...'abcdefgh'];
export const LAST_SALE = 30;

/** The numbers from `first` to `last`, both included. */
export const from = (first, last) => Array.from({ length: last - first + 1 }, (_, at) => first + at);

/** Each key's sales with these numbers. They are ten seconds apart, with a pause before every ninth that ends a session. */
export function sales(first, last) {
  return from(first, last).flatMap((n) =>
    KEYS.map((key, at) => {
      const seconds = 10 * n + 40 * Math.floor(n / 9) + at + 1;
      return { key, n, amount: 100 * n + at, time: START + seconds * SECOND };
    }),
  );
}

/** Both come long after their window's end. The first is a dead letter, and the second fires its window again. */
export const TOO_LATE = { key: 'b', amount: 7, time: START, onlyFor: 'audit' };
export const STRAGGLER = { key: 'b', amount: 9, time: START, onlyFor: 'lenient' };

/** They move time on in every shard. Only time can expire state, which the end of the input does not. */
export const HEARTBEATS = KEYS.map((key) => ({ key, time: START + 48 * 3600 * SECOND, isHeartbeat: true }));

export const NAMES = KEYS.map((key) => ({ key, name: key.toUpperCase() }));
export const WITHDRAWN_NAME = [{ key: 'z', name: 'Z' }, { key: 'z' }];

export const RATES = {
  folded: { currency: 'CHF', rate: 1.1 },
  tail: { currency: 'EUR', rate: 1.2 },
  upgraded: { currency: 'GBP', rate: 1.3 },
};

export const REFUNDS = {
  folded: { key: 'a', amount: 11, time: START },
  tail: { key: 'c', amount: 13, time: START },
};

const visit = (key, seconds) => ({ key, amount: seconds + 1, time: START + seconds * SECOND });
const busyEvery = (numbers, offset) => numbers.map((n) => visit('busy', 36 * n + offset));

/** The key "busy" has a session every 36 seconds, and the gap is 10. */
export const VISITS = {
  folded: [...KEYS.map((key) => visit(key, 0)), ...busyEvery(from(0, 39), 0), ...busyEvery(from(0, 39), 4)],
  tail: [...busyEvery(from(40, 59), 0), ...busyEvery([2, 3], 8)],
  upgraded: [
    ...KEYS.map((key) => visit(key, 5)),
    // These extend a session at its end, extend one at its start, and open one between two others.
    ...busyEvery([0, 45], 9),
    ...busyEvery([10, 50], -6),
    ...busyEvery([20, 55], 20),
    // These join two folded sessions, a folded one with one in the tail, and two in the tail.
    ...[9, 18, 27].flatMap((offset) => busyEvery([30, 39, 57], offset)),
    ...busyEvery(from(60, 64), 0),
  ],
};
