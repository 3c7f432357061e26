import { CsvError, type Options, parse } from 'csv-parse/sync';
import { MAX_RECORD_BYTES } from '../../../shared/ports/streams.ts';
import { CARRIAGE_RETURN, LINE_FEED } from '../entry.ts';

export interface Dialect {
  readonly separator: string;
  /** Whether spaces follow each separator, as in a file that was typed. */
  readonly isPadded: boolean;
}

export interface Row {
  /** The line on which the row starts, counting from 1. */
  readonly line: number;
  /** The row as it is in the file, with its line break. */
  readonly source: Buffer;
  /** Undefined if a quote on the row's line is never closed. */
  readonly cells: readonly Uint8Array[] | undefined;
}

/** A line that has not ended by now could never be a record, and is not held any longer. */
const MAX_LINE_BYTES = 8 * MAX_RECORD_BYTES;

/**
 * Cuts a file into rows with csv-parse. Left to itself, the parser stops at a misplaced quote, or else takes the rows
 * after it for one cell. So the line that has the quote is read alone, and the parser starts again on the next.
 */
export class RowSplitter {
  readonly #options: Options;
  /** What has been read and not yet given out. It begins with a row. */
  #held: Buffer = Buffer.alloc(0);
  /** The line on which `#held` begins. */
  #line = 1;

  constructor({ separator, isPadded }: Dialect) {
    this.#options = {
      delimiter: separator,
      record_delimiter: ['\r\n', '\n', '\r'],
      ltrim: isPadded,
      relax_column_count: true,
      // Cells stay bytes, so that those which aren't UTF-8 can be reported and are not replaced.
      encoding: null,
    };
  }

  split(chunk: Buffer): Row[] {
    this.#held = Buffer.concat([this.#held, chunk]);
    const rows = this.#takeRows({ isLast: false });
    if (this.#held.length <= MAX_LINE_BYTES) return rows;
    throw new Error(`the row at line ${this.#line} is far larger than a record`);
  }

  end(): Row[] {
    return this.#takeRows({ isLast: true });
  }

  #takeRows({ isLast }: { readonly isLast: boolean }): Row[] {
    const rows: Row[] = [];
    const unfinishedBytes = isLast ? 0 : this.#held.length - wholeLinesBytes(this.#held);
    while (this.#held.length > unfinishedBytes) {
      const error = this.#parseInto(rows, this.#held.length - unfinishedBytes);
      const mayCloseLater = error?.code === 'CSV_QUOTE_NOT_CLOSED' && !isLast;
      if (error === undefined || mayCloseLater) break;
      rows.push(this.#takeLine());
    }
    return rows;
  }

  /** Takes rows from the first `bytes` that are held, up to the one with the error that it returns. */
  #parseInto(rows: Row[], bytes: number): CsvError | undefined {
    let takenBytes = 0;
    const onRecord = (cells: unknown, { bytes: end }: { readonly bytes: number }): undefined => {
      rows.push(this.#take(end - takenBytes, cells as Uint8Array[]));
      takenBytes = end;
    };
    try {
      parse(this.#held.subarray(0, bytes), {
        ...this.#options,
        max_record_size: MAX_RECORD_BYTES,
        on_record: onRecord,
      });
      return undefined;
    } catch (error) {
      if (error instanceof CsvError) return error;
      throw error;
    }
  }

  /** Reads one line as a row, in which a quote that neither opens nor closes a cell is text, as in `5" nail`. */
  #takeLine(): Row {
    const bytes = firstLineBytes(this.#held);
    let cells: unknown;
    try {
      [cells] = parse(this.#held.subarray(0, bytes), { ...this.#options, relax_quotes: true });
    } catch (error) {
      if (!(error instanceof CsvError)) throw error;
    }
    return this.#take(bytes, cells as Row['cells']);
  }

  #take(bytes: number, cells: Row['cells']): Row {
    const row = { line: this.#line, source: this.#held.subarray(0, bytes), cells };
    for (let at = 0; at < bytes; at++) if (endsLine(row.source, at)) this.#line += 1;
    this.#held = this.#held.subarray(bytes);
    return row;
  }
}

/** A line ends in LF, in CRLF, or in a bare CR as Excel's "CSV (Macintosh)" has it. */
function endsLine(bytes: Buffer, at: number): boolean {
  return bytes[at] === LINE_FEED || (bytes[at] === CARRIAGE_RETURN && bytes[at + 1] !== LINE_FEED);
}

function firstLineBytes(bytes: Buffer): number {
  const lastByte = bytes.findIndex((_byte, at) => endsLine(bytes, at));
  return lastByte < 0 ? bytes.length : lastByte + 1;
}

/** A CR at the very end doesn't count, since the next chunk may begin with its LF. */
function wholeLinesBytes(bytes: Buffer): number {
  return Math.max(bytes.lastIndexOf(LINE_FEED), bytes.subarray(0, -1).lastIndexOf(CARRIAGE_RETURN)) + 1;
}
