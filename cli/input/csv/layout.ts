import { isFilled, textsOf, widthOf } from './cells.ts';
import { type Dialect, type Row, RowSplitter } from './row-splitter.ts';

/** A row that is not empty, as one dialect cuts it. */
export interface SampledRow {
  readonly row: Row;
  readonly texts: readonly string[];
}

/** How a CSV or TSV file is laid out, as far as its start shows. */
export interface Layout extends Dialect {
  /** The rows above the header. */
  readonly title: readonly SampledRow[];
  readonly header: SampledRow;
  readonly body: readonly SampledRow[];
  /** How many cells most rows fill. */
  readonly usualWidth: number;
}

/** Of two that fit a file equally well, the first is taken, since it is less likely to be part of a value. */
const SEPARATORS = ['\t', ';', '|', ','];
const ANY_SEPARATOR = /[\t;|,]/;
/** Excel takes the separator from such a first line. */
const SEPARATOR_LINE = /^"?sep=([\t -~])"?[\t;|,]*(?:[\r\n]|$)/i;
const ONE_COLUMN: Dialect = { separator: ',', isPadded: false };
const SAMPLED_ROWS = 200;

const NUMBER_OR_DATE = /^[-+]?\d[\d.,/-]*$/;
const TIME_OF_DAY = /\d:\d\d:\d\d|\dT\d\d:\d\d/;
const YEAR = /^(19|20)\d\d$/;

/**
 * Finds the separator and the header of the file that begins with `head`. Undefined if it is no table. A file of one
 * column, or with few rows, looks like any text, and is taken for a table only if its name says so.
 */
export function findLayout(head: Buffer, isNamedCsv: boolean): Layout | undefined {
  const [, declared] = SEPARATOR_LINE.exec(head.toString('latin1', 0, 1024)) ?? [];
  if (declared !== undefined) return layoutWith(declared, head, { fromLine: 2 });

  const layouts = SEPARATORS.flatMap((separator) => layoutWith(separator, head, { fromLine: 1 }) ?? []);
  const [best] = layouts.filter((layout) => hasColumns(layout, isNamedCsv)).sort(bestFirst);
  if (best !== undefined || !isNamedCsv) return best;
  return layoutOf(ONE_COLUMN, sampleOf(head, ONE_COLUMN), 1);
}

/** Whether a cell holds a number, a date or a time, which no column is named after. A year may name one. */
export function isValue(text: string): boolean {
  const trimmed = text.trim();
  return (NUMBER_OR_DATE.test(trimmed) && !YEAR.test(trimmed)) || TIME_OF_DAY.test(trimmed);
}

export function hasValue({ texts }: SampledRow): boolean {
  return texts.some(isValue);
}

function layoutWith(separator: string, head: Buffer, { fromLine }: { readonly fromLine: number }): Layout | undefined {
  const read = (dialect: Dialect): Layout | undefined => {
    const rows = sampleOf(head, dialect).filter(({ row }) => row.line >= fromLine);
    return layoutOf(dialect, rows, usualWidthOf(rows));
  };
  const padded = read({ separator, isPadded: true });
  const headerText = padded?.header.row.source.toString() ?? '';
  const [, ...afterSeparators] = headerText.split(separator).filter(isFilled);
  const isPadded = afterSeparators.length > 0 && afterSeparators.every((text) => text.startsWith(' '));
  return isPadded ? padded : read({ separator, isPadded });
}

function sampleOf(head: Buffer, dialect: Dialect): SampledRow[] {
  const splitter = new RowSplitter(dialect);
  const sample: SampledRow[] = [];
  // The head goes in small pieces, so that a folder's many files are not each parsed whole for every separator.
  const pieceBytes = 4096;
  for (let start = 0; start < head.length && sample.length < SAMPLED_ROWS; start += pieceBytes) {
    const rows = splitter.split(head.subarray(start, start + pieceBytes));
    if (start + pieceBytes >= head.length) rows.push(...splitter.end());
    const sampled = rows.map((row) => ({ row, texts: textsOf(row, dialect) }));
    sample.push(...sampled.filter(({ row, texts }) => row.cells === undefined || texts.some(isFilled)));
  }
  return sample;
}

/** The median width. Rows that have no separator don't count, since a title and notes are such rows. */
function usualWidthOf(rows: readonly SampledRow[]): number {
  const widths = rows.map(({ texts }) => widthOf(texts)).filter((width) => width > 1);
  return widths.toSorted((a, b) => a - b)[Math.ceil(widths.length / 2) - 1] ?? 1;
}

/** The header is the first row that is as wide as most, and is mostly filled. */
function layoutOf(dialect: Dialect, rows: readonly SampledRow[], usualWidth: number): Layout | undefined {
  const isWide = ({ texts }: SampledRow): boolean => widthOf(texts) >= usualWidth;
  const isMostlyFilled = ({ texts }: SampledRow): boolean =>
    usualWidth <= 2 || texts.filter(isFilled).length > usualWidth / 2;
  const candidates = rows.filter((row) => isWide(row) && isMostlyFilled(row));
  // Where most rows leave their last cells empty, a title may be as wide as they are, but the header is wider still.
  // A row that has more cells than they have is no header, but a bad row.
  const firstValues = candidates.findIndex(hasValue);
  const aboveValues = candidates
    .slice(0, Math.max(0, firstValues))
    .filter(({ texts }) => widthOf(texts) <= (candidates[firstValues]?.texts.length ?? 0));
  const [widest] = aboveValues.toSorted((a, b) => widthOf(b.texts) - widthOf(a.texts));
  const header = widest ?? candidates[0] ?? rows.find(isWide);
  if (header === undefined) return undefined;
  const at = rows.indexOf(header);
  return { ...dialect, title: rows.slice(0, at), header, body: rows.slice(at + 1), usualWidth };
}

function hasColumns({ title, body, usualWidth }: Layout, isNamedCsv: boolean): boolean {
  const separated = body.filter(({ texts }) => texts.length > 1).length;
  if (usualWidth < 2 || separated < body.length / 2) return false;
  return isNamedCsv || (separated > 0 && separated + 1 >= title.length);
}

/** A separator that is only part of some values, as a decimal comma is, misses the true header and takes a later row. */
function bestFirst(a: Layout, b: Layout): number {
  return Number(headerHasValues(a)) - Number(headerHasValues(b)) || evenRows(b) - evenRows(a);
}

function headerHasValues({ header }: Layout): boolean {
  return header.texts.flatMap((text) => text.split(ANY_SEPARATOR)).some(isValue);
}

/** The share of all rows that are in the body and have as many cells as the header. */
function evenRows({ title, header, body }: Layout): number {
  const even = body.filter(({ texts }) => texts.length === header.texts.length);
  return even.length / (title.length + 1 + body.length);
}
