import { isUtf8 } from 'node:buffer';
import { counted } from '../../terminal/text.ts';
import type { Chunks } from '../bytes.ts';
import type { Entry } from '../entry.ts';
import { isFilled, textsOf, widthOf } from './cells.ts';
import { namesOf, SAVE_AS_UTF8 } from './header.ts';
import type { Layout } from './layout.ts';
import { type Row, RowSplitter } from './row-splitter.ts';

/** The rows below the header, each as a JSON object of strings. A row that can't be one is an entry with a problem. */
export async function* readRows(chunks: Chunks, layout: Layout): AsyncGenerator<Entry> {
  const splitter = new RowSplitter(layout);
  const columns = new Columns(layout);
  const entriesOf = (rows: readonly Row[]): Entry[] => rows.flatMap((row) => columns.entryOf(row) ?? []);
  for await (const chunk of chunks) yield* entriesOf(splitter.split(chunk));
  yield* entriesOf(splitter.end());
}

class Columns {
  readonly #layout: Layout;
  readonly #names: readonly string[];
  /** The header's cells, of which some may be empty. */
  readonly #headings: readonly string[];
  readonly #width: number;

  constructor(layout: Layout) {
    this.#layout = layout;
    this.#names = namesOf(layout);
    this.#headings = layout.header.texts;
    this.#width = widthOf(this.#headings);
  }

  /** Undefined for a row that holds no data. */
  entryOf(row: Row): Entry | undefined {
    const { line, source, cells } = row;
    if (line <= this.#layout.header.row.line) return undefined;
    const texts = textsOf(row, this.#layout);
    if (cells !== undefined && (!texts.some(isFilled) || this.#repeatsHeader(texts))) return undefined;
    const problem = this.#problemOf(row, texts);
    const data = problem === undefined ? this.#jsonOf(texts) : withoutLineBreak(source);
    return { line, data, bytes: data.length, problem };
  }

  /** Files that were joined, as by `cat`, have the header again at each seam. */
  #repeatsHeader(texts: readonly string[]): boolean {
    return (
      this.#width > 1 &&
      texts.length === this.#headings.length &&
      texts.every((text, at) => text === this.#headings[at])
    );
  }

  /** With a cell too many or too few, nothing tells which values have moved to another column. */
  #problemOf({ source, cells }: Row, texts: readonly string[]): string | undefined {
    if (cells === undefined) return 'a quote is never closed. Close it, and write a quote inside a cell as "".';
    if (!isUtf8(source)) return `not UTF-8. ${SAVE_AS_UTF8}`;
    const counts = (found: number): string => `${counted(found, 'cell')}, but the header has ${this.#width}.`;
    if (texts.length < this.#width) return `${counts(texts.length)} Add the missing ones, even if they are empty.`;
    if (texts.length <= this.#headings.length || widthOf(texts) <= this.#width) return undefined;
    return `${counts(widthOf(texts))} Put quotes around a cell that contains the separator.`;
  }

  #jsonOf(texts: readonly string[]): Buffer {
    const fields = this.#names.map((name, at) => [name, texts[at] ?? ''] as const);
    // A column with no name is usually only a gap, and is kept where it has a value.
    const kept = fields.filter(([, text], at) => isFilled(this.#headings[at] ?? '') || isFilled(text));
    // Unlike an assignment, `fromEntries` makes a field of any name, even `__proto__`.
    return Buffer.from(JSON.stringify(Object.fromEntries(kept)));
  }
}

function withoutLineBreak(source: Buffer): Buffer {
  return Buffer.from(source.toString('latin1').replace(/\r?\n$|\r$/, ''), 'latin1');
}
