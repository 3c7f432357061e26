import { isUtf8 } from 'node:buffer';
import { messageOf } from '../../shared/errors/errors.ts';
import { BadValueError, type DeadLetterReason, TooLargeError } from '../../shared/errors/value-faults.ts';
import type { UserRecord } from '../../shared/formats/deaggregate.ts';
import type { InputDefinition } from '../../shared/graph/inputs.ts';
import { MAX_RECORD_BYTES } from '../../shared/ports/streams.ts';
import { counted, grouped } from '../terminal/text.ts';
import type { Entry } from './entry.ts';
import { MAX_PACKED_RECORD_BYTES } from './history/packs.ts';
import type { InputFile } from './input-file.ts';

/** The dead letter of an entry that could not be made a record, and that the job therefore never saw. */
export interface UnsentLetter {
  readonly input: string;
  readonly reason: DeadLetterReason;
  readonly message: string;
  readonly file: string;
  readonly line: number;
  /** A row of a table that could not be read, as it was written: as text, or in base64 if it is not UTF-8. */
  readonly text?: string;
  readonly base64?: string;
}

/** Gives an entry's partition key. If it throws a `BadValueError`, the entry is not sent. */
export type KeyOf = (input: InputDefinition, data: Buffer, runningNumber: string) => Promise<string> | string;

export interface RecordMakerOptions {
  readonly keyOf: KeyOf;
  readonly nextNumber: () => number;
  readonly warn: (message: string) => void;
  readonly onUnsent: (letter: UnsentLetter) => void;
}

/** More warnings for one file would bury everything else, and the dead letters list every bad line. */
const MAX_WARNINGS = 10;

/** Gives the entries of one file their keys, and reports the bad ones. */
export class RecordMaker {
  /** How many entries it has been given. */
  entries = 0;
  readonly #file: InputFile;
  readonly #options: RecordMakerOptions;
  #problems = 0;

  constructor(file: InputFile, options: RecordMakerOptions) {
    this.#file = file;
    this.#options = options;
    if (file.warning !== undefined) options.warn(`${file.name}: ${file.warning}`);
  }

  /** Undefined if the entry must be left out. */
  async recordOf(entry: Entry): Promise<UserRecord | undefined> {
    const { input, name } = this.#file;
    this.entries += 1;
    let partitionKey: string;
    try {
      if (entry.problem !== undefined) throw new BadValueError('decode', entry.problem);
      partitionKey = await this.#keyThatFits(entry);
    } catch (error) {
      if (!(error instanceof BadValueError)) throw error;
      const { reason, message } = error;
      this.#options.onUnsent({ input: input.name, reason, message, file: name, line: entry.line, ...badRowOf(entry) });
      this.#report(entry, message);
      return undefined;
    }
    const problem = input.decode ? undefined : jsonProblemOf(entry.data);
    if (problem !== undefined) this.#report(entry, problem);
    return { partitionKey, data: entry.data };
  }

  /** Counts the bad lines that had no warning of their own. */
  end(): void {
    if (this.#problems <= MAX_WARNINGS) return;
    this.#options.warn(`${this.#file.name} has ${counted(this.#problems - MAX_WARNINGS, 'more bad line')}.`);
  }

  #report({ line }: Entry, problem: string): void {
    this.#problems += 1;
    if (this.#problems <= MAX_WARNINGS) this.#options.warn(`${this.#file.name}, line ${line}: ${problem}`);
  }

  async #keyThatFits({ data, bytes }: Entry): Promise<string> {
    const { keyOf, nextNumber } = this.#options;
    const { input, isHistory } = this.#file;
    const maxBytes = isHistory ? MAX_PACKED_RECORD_BYTES : MAX_RECORD_BYTES;
    const runningNumber = String(nextNumber());
    const key = bytes <= maxBytes ? await keyOf(input, data, runningNumber) : runningNumber;
    if (bytes + Buffer.byteLength(key) <= maxBytes) return key;
    throw new TooLargeError(`${grouped(bytes)} bytes and a key don't fit in a Kinesis record of ${grouped(maxBytes)}.`);
  }
}

function badRowOf({ data, problem }: Entry): Pick<UnsentLetter, 'text' | 'base64'> {
  if (problem === undefined) return {};
  return isUtf8(data) ? { text: data.toString() } : { base64: data.toString('base64') };
}

/** Drops a byte-order mark, as the job's decoder does. Files that were joined have one at each seam. */
const utf8 = new TextDecoder();

function jsonProblemOf(data: Buffer): string | undefined {
  if (!isUtf8(data)) return 'not UTF-8. Save the file as UTF-8.';
  try {
    JSON.parse(utf8.decode(data));
    return undefined;
  } catch (error) {
    return `not JSON (${messageOf(error)}).`;
  }
}
