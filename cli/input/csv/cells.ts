import type { Dialect, Row } from './row-splitter.ts';

/** Drops a byte-order mark, which files that were joined have at each seam. */
const utf8 = new TextDecoder();

/** A row's cells as text. A line break in a cell is LF, whichever system saved the file. */
export function textsOf({ cells = [] }: Row, { isPadded }: Dialect): string[] {
  const texts = cells.map((cell) => utf8.decode(cell).replace(/\r\n?/g, '\n'));
  return isPadded ? texts.map((text) => text.trimEnd()) : texts;
}

export function isFilled(text: string): boolean {
  return text.trim() !== '';
}

/** How many cells a row has, without the empty ones at its end. */
export function widthOf(texts: readonly string[]): number {
  return texts.findLastIndex(isFilled) + 1;
}
