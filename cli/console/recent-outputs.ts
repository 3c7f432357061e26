import type { OutputRecord } from '../deployed/follow.ts';
import { clipped } from '../terminal/text.ts';
import { cellsOfRecord } from './cells.ts';
import type { OutputRow } from './model.ts';

const KEPT_PER_OUTPUT = 50;
export const SHOWN_CHARACTERS = 1000;

/** Keeps the last records of each output, so that a busy output never pushes out a quiet one's. */
export class RecentOutputs {
  /** Each output's records, oldest first. */
  readonly #records = new Map<string, OutputRecord[]>();

  /** Newest first. */
  get rows(): OutputRow[] {
    const records = [...this.#records.values()].flat();
    return records.sort(byArrival).reverse().map(rowOf);
  }

  add(record: OutputRecord): void {
    // Shards are read one after another, so a record may be older than some that came before it.
    const records = [...(this.#records.get(record.output) ?? []), record].sort(byArrival);
    this.#records.set(record.output, records.slice(-KEPT_PER_OUTPUT));
  }
}

function byArrival(a: OutputRecord, b: OutputRecord): number {
  return a.arrivedAt - b.arrivedAt;
}

function rowOf({ output, sequence, arrivedAt, text }: OutputRecord): OutputRow {
  const cells = cellsOfRecord(text);
  return { id: `${output}/${sequence}`, output, at: arrivedAt, text: clipped(text, SHOWN_CHARACTERS), cells };
}
