import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import type { InputDefinition } from '../../shared/graph/inputs.ts';
import { readsJson } from '../../shared/ingest/forms/decode.ts';
import { CommandError, reasonOf } from '../support/errors.ts';
import { readArray } from './array.ts';
import { type Chunks, unwrap } from './bytes.ts';
import { headerProblemOf, titleWarningOf } from './csv/header.ts';
import { readRows } from './csv/read-rows.ts';
import { type Entry, readLines } from './entry.ts';
import { type Format, jsonFormatOf, lineFormatOf, TEXT_ADVICE } from './format.ts';
import { readValues } from './values.ts';

export const STANDARD_INPUT = '-';

/** A `NAME=VALUE` argument. */
export interface Assignment {
  readonly name: string;
  readonly value: string;
}

/** What is known of a file before it is read. */
export interface FileDescription {
  /** The file's name in messages. */
  readonly name: string;
  /** Its size as stored. A pipe has none. */
  readonly bytes: number | undefined;
  /** History is packed, and is not sent twice. */
  readonly isHistory: boolean;
}

/** A file whose format is known to be right, ready to be read once. */
export interface InputFile extends FileDescription {
  readonly input: InputDefinition;
  /** The start of its text. */
  readonly head: Buffer;
  readonly entries: AsyncIterable<Entry>;
  /** What the user should know of how it is read. */
  readonly warning?: string;
}

/** Reads only the start of the file, so that a wrong one is refused before anything is run. */
export async function openInputFile(input: InputDefinition, path: string): Promise<InputFile> {
  const isHistory = input.bounded;
  if (path === STANDARD_INPUT) {
    return openChunks(input, { name: 'standard input', bytes: undefined, isHistory }, process.stdin);
  }
  const stats = await stat(path).catch((cause: unknown) => {
    throw unreadable(path, cause);
  });
  const bytes = stats.isFile() ? stats.size : undefined;
  return openChunks(input, { name: path, bytes, isHistory }, createReadStream(path));
}

export async function openChunks(input: InputDefinition, file: FileDescription, source: Chunks): Promise<InputFile> {
  const { name } = file;
  const { head, chunks } = await unwrap(source).catch((cause: unknown) => {
    throw unreadable(name, cause);
  });

  const format = await (input.decode ? lineFormatOf(head) : jsonFormatOf(head, name));
  if (format.kind === 'refused') {
    const wanted = input.decode ? 'lines of text' : 'JSON, CSV or TSV';
    const { what, advice = 'Convert it.' } = format;
    throw new CommandError(`${name} looks like ${what}, but input "${input.name}" takes ${wanted}. ${advice}`);
  }
  const problem = format.kind === 'table' ? headerProblemOf(format.layout) : undefined;
  if (problem !== undefined) throw new CommandError(`Cannot read ${name} as a table: ${problem}`);
  const entries = explaining(name, readEntries(input, format, chunks));
  return { ...file, input, head, entries, warning: warningOf(format) };
}

function readEntries(input: InputDefinition, format: Format, chunks: Chunks): AsyncIterable<Entry> {
  if (format.kind === 'array') return readArray(chunks);
  if (format.kind === 'table') return readRows(chunks, format.layout);
  if (format.kind === 'lone-text' || !readsJson(input)) return readLines(chunks);
  return readValues(chunks, format.kind === 'lines');
}

function warningOf(format: Format): string | undefined {
  if (format.kind === 'lone-text') return `it is one line that is not JSON. ${TEXT_ADVICE}`;
  return format.kind === 'table' ? titleWarningOf(format.layout) : undefined;
}

async function* explaining(name: string, entries: AsyncIterable<Entry>): AsyncGenerator<Entry> {
  try {
    yield* entries;
  } catch (cause) {
    throw unreadable(name, cause);
  }
}

export function unreadable(name: string, cause: unknown): CommandError {
  const { code = '' } = Object(cause) as NodeJS.ErrnoException;
  let reason = reasonOf(cause);
  if (code.startsWith('Z_')) reason = `its gzip data is damaged (${reason})`;
  if (code === 'ERR_ENCODING_INVALID_ENCODED_DATA') reason = 'its UTF-16 text is damaged';
  if (code === 'EISDIR') reason = 'it is a directory';
  return new CommandError(`Cannot read ${name}: ${reason.replace(/\.$/, '')}.`, { cause });
}
