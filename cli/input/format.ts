import { fileTypeFromBuffer } from 'file-type';
import { isJson as isJsonPiece, splitValues } from '../../shared/ingest/forms/split-values.ts';
import { findLayout, type Layout } from './csv/layout.ts';

/** `blocks` are pretty-printed objects, one after another. `lone-text` is one line that is not JSON. */
export type Format =
  | { readonly kind: 'lines' | 'blocks' | 'array' | 'lone-text' }
  | { readonly kind: 'table'; readonly layout: Layout }
  | { readonly kind: 'refused'; readonly what: string; readonly advice?: string };

export const TEXT_ADVICE = 'For lines of text, give the input a decode function, and "send" the --text flag.';

const LINES: Format = { kind: 'lines' };
const UNKNOWN_BINARY: Format = { kind: 'refused', what: 'binary data, since it has a NUL byte' };
const CSV_NAME = /\.(csv|tsv)(\.gz)?$/i;
/** In a quoted cell of a CSV file, JSON has its quotes doubled. */
const OPENS_OBJECT = /^\{\s*("[^"]|\})/;
/** As `file-type` names them. An .xls file is a compound file, or `cfb`. */
const SPREADSHEETS = ['xlsx', 'xlsm', 'ods', 'cfb', 'numbers'];

/** Detects the format for an input that reads JSON. A few bad lines don't change it: they become dead letters. */
export async function jsonFormatOf(head: Buffer, name = ''): Promise<Format> {
  const lines = head
    .toString()
    .split(/\r?\n/)
    .map((line) => line.trim())
    .filter((line) => line !== '');
  const [first, second] = lines;
  if (first === undefined) return LINES;
  const binary = await binaryFormatOf(head);
  const isNamedCsv = CSV_NAME.test(name);
  // A stray NUL in one cell doesn't make a table binary.
  if (binary !== undefined && !isJson(first) && !(binary === UNKNOWN_BINARY && isNamedCsv)) return binary;

  // A whole array on the first line is one of many values if more follow, on that line or the next.
  if (beginsWithTwoValues(first)) return LINES;
  if (first.startsWith('[') && !(second !== undefined && isJson(first)) && opensArray(first)) return { kind: 'array' };
  if (first === '{' && second?.startsWith('"')) return { kind: 'blocks' };
  if (hasPreamble(lines)) return { kind: 'refused', what: 'JSON that follows a comment or other text' };
  return formatOfLines(head, lines, isNamedCsv);
}

/** The file's name decides only what its content leaves open, such as whether one column of text is a table. */
function formatOfLines(head: Buffer, lines: readonly string[], isNamedCsv: boolean): Format {
  const [first = ''] = lines;
  const objects = lines.filter((line) => OPENS_OBJECT.test(line)).length;
  if (first.startsWith('{') || objects > (isNamedCsv ? lines.length / 2 : 0)) return LINES;
  const isMostlyJson = lines.filter(isJson).length >= lines.length / 2;
  // A column whose cells are all quoted is also a file of JSON strings.
  if (isMostlyJson && (!isNamedCsv || (isJson(first) && !first.startsWith('"')))) return LINES;
  const markup = markupFormatOf(first);
  const layout = markup === undefined ? findLayout(head, isNamedCsv) : undefined;
  if (layout !== undefined) return { kind: 'table', layout };
  if (lines.some((line) => line.startsWith('{'))) return LINES;
  if (markup !== undefined) return { kind: 'refused', what: markup };
  // One line is too little to tell a format from, so it is a bad line like any other.
  return lines.length === 1 ? { kind: 'lone-text' } : { kind: 'refused', what: 'plain text', advice: TEXT_ADVICE };
}

/** Detects the format for an input whose own `decode` may read any text. Only an array of objects is taken for JSON. */
export async function lineFormatOf(head: Buffer): Promise<Format> {
  const binary = await binaryFormatOf(head);
  if (binary !== undefined) return binary;
  return /^\s*\[\s*\{\s*"/.test(head.toString()) ? jsonFormatOf(head) : LINES;
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

function beginsWithTwoValues(line: string): boolean {
  // A row of TSV whose cells are quoted, or are numbers, would pass for JSON values too.
  if (/^[^[{].*\t/.test(line)) return false;
  const bytes = Buffer.from(line);
  const [first, second] = splitValues(bytes, true);
  return first !== undefined && second !== undefined && isJsonPiece(bytes, first) && isJsonPiece(bytes, second);
}

/** Tells `[{"a":1},` from a log line such as `[INFO] started`. */
function opensArray(line: string): boolean {
  return /^\[\s*($|[[\]{"\d-]|true|false|null)/.test(line);
}

/** Read by lines, a pretty-printed document would give its inner values as if they were records. */
function hasPreamble(lines: readonly string[]): boolean {
  const start = lines.findIndex((line) => /^[[{]/.test(line) || isJson(line));
  return start > 0 && (lines[start] === '[' || lines[start] === '{');
}

/** Signatures are short and plain text can start with one, so they count only where there are bytes that text lacks. */
async function binaryFormatOf(head: Buffer): Promise<Format | undefined> {
  if (!head.includes(0)) return undefined;
  const start = head.subarray(0, 4).toString('hex');
  if (start === 'fffe0000' || start === '0000feff') return refusedEncoding('UTF-32 text');
  if (/^((?!00)..00){2}$|^(00(?!00)..){2}$/.test(start)) return refusedEncoding('UTF-16 text with no byte-order mark');
  const known = await fileTypeFromBuffer(head).catch(() => undefined);
  if (known === undefined) return UNKNOWN_BINARY;
  const advice = SPREADSHEETS.includes(known.ext) ? 'Save the sheet as "CSV UTF-8".' : undefined;
  return {
    kind: 'refused',
    what: known.ext === 'cfb' ? 'an .xls or other Office file' : `a .${known.ext} file`,
    advice,
  };
}

function refusedEncoding(what: string): Format {
  return { kind: 'refused', what, advice: 'Save it as UTF-8.' };
}

function markupFormatOf(firstLine: string): string | undefined {
  if (firstLine.startsWith('<')) return 'XML or HTML';
  return firstLine === '---' ? 'YAML' : undefined;
}
