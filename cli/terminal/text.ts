import Table from 'cli-table3';
import prettyMs from 'pretty-ms';

/** Control characters other than the tab, line and paragraph separators, and the marks that reorder text. */
const UNPRINTABLE = /(?!\t)[\p{Cc}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]/gu;

/** Records are other people's text. Escaped, they can't overwrite the screen, retitle the window or forge a line. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => {
    if (character === '\n') return '\\n';
    if (character === '\r') return '\\r';
    return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  });
}

export function grouped(count: number): string {
  return count.toLocaleString('en-US');
}

/** Such as "1 record" or "20,000 records". */
export function counted(count: number, noun: string): string {
  return `${grouped(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export type Cell = string | number;

/** The lines of a table. Columns of numbers are aligned right. */
export function table(head: readonly string[], rows: readonly (readonly Cell[])[]): string[] {
  const drawn = new Table({
    head: [...head],
    colAligns: head.map((_, column) => (typeof rows[0]?.[column] === 'number' ? 'right' : 'left')),
    style: { head: [], border: [], compact: true },
  });
  for (const row of rows) drawn.push(row.map((cell) => (typeof cell === 'number' ? grouped(cell) : printable(cell))));
  return drawn.toString().split('\n');
}

export function clipped(text: string, characters: number): string {
  return text.length > characters ? `${text.slice(0, characters)}…` : text;
}

export function total(counts: Iterable<number>): number {
  return [...counts].reduce((sum, count) => sum + count, 0);
}

/** Such as "3m 17s". */
export function span(ms: number): string {
  return prettyMs(Math.max(0, Math.round(ms / 1000) * 1000), { unitCount: 2 }).replace(/^0ms$/, '0s');
}

/** One word of a command line that is shown for the user to run. */
export function shellQuoted(word: string): string {
  return /^[\w./:@+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
