import { MAX_RECORD_BYTES } from '../../shared/ports/streams.ts';
import type { Chunks } from './bytes.ts';

/** What one record will hold: a line, a JSON value, an element of an array, or a row of a table. */
export interface Entry {
  /** The line on which the entry starts, counting from 1. */
  readonly line: number;
  /** The data is cut short if it could never fit in a record. */
  readonly data: Buffer;
  /** The entry's size before any cut. */
  readonly bytes: number;
  /** Why a row could not be made into JSON. The data is then the row as it was written, and must not be sent. */
  readonly problem?: string;
}

export const LINE_FEED = 0x0a;
export const CARRIAGE_RETURN = 0x0d;

export function isBlank(byte: number): boolean {
  return byte === 0x20 || byte === 0x09 || byte === CARRIAGE_RETURN || byte === LINE_FEED;
}

/** Gathers an entry that may span chunks. However long it is, little more than one record's worth is held. */
export class EntryBuilder {
  #kept: Buffer[] = [];
  #bytes = 0;

  add(piece: Buffer): void {
    if (this.#bytes <= MAX_RECORD_BYTES) this.#kept.push(piece);
    this.#bytes += piece.length;
  }

  /** Ends the entry and starts the next. Undefined if the entry is blank. */
  take(line: number): Entry | undefined {
    const data = Buffer.concat(this.#kept);
    const bytes = this.#bytes;
    this.#kept = [];
    this.#bytes = 0;
    if (data.length === bytes && data.every(isBlank)) return undefined;
    const trim = data.at(-1) === CARRIAGE_RETURN ? 1 : 0;
    return { line, data: data.subarray(0, data.length - trim), bytes: bytes - trim };
  }
}

/** The lines that are not blank. `node:readline` would mend bytes that aren't UTF-8, and hold a line of any length. */
export async function* readLines(chunks: Chunks): AsyncGenerator<Entry> {
  const builder = new EntryBuilder();
  let line = 1;
  for await (const chunk of chunks) {
    let start = 0;
    for (let end = chunk.indexOf(LINE_FEED); end >= 0; end = chunk.indexOf(LINE_FEED, start)) {
      builder.add(chunk.subarray(start, end));
      const entry = builder.take(line++);
      if (entry) yield entry;
      start = end + 1;
    }
    builder.add(chunk.subarray(start));
  }
  const last = builder.take(line);
  if (last) yield last;
}
