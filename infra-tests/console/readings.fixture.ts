// The names of the awkward job, and records for it.
import { MARKUP } from './browser.fixture.ts';

export const WINDOW = 'usage-per-meter-and-minute-for-the-monthly-invoices';
export const USAGE = 'usage-per-meter-and-minute-as-sent-to-the-billing-system';
export const TOTAL = 'units-that-each-meter-has-used-since-it-was-first-installed';

const NOON = Date.UTC(2025, 3, 3, 12);

export function reading(second, fields = {}) {
  return { at: NOON + second * 1000, ...fields };
}

export const WIDE_ROW = {
  note: MARKUP,
  amount: 1234567890.125,
  story: 'A sentence that goes on. '.repeat(30),
  tags: ['a', 'b'],
  ...Object.fromEntries(Array.from({ length: 24 }, (_, at) => [`column_${at}`, 987_654_321 * at])),
};
