// The file is gzipped JSON Lines: a header, and then `[service, key, value]` for each entry of the two emulators.
// Gzip's checksum shows damage.

import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { constants, createGunzip, createGzip } from 'node:zlib';
import { messageOf } from '../../../shared/errors/errors.ts';
import type { Folder } from '../../../shared/ports/folder.ts';
import { readFileIn } from '../../../shared/snapshot/read-snapshot.ts';
import type { MappingProgress } from '../../local/mappings/mapping-state.ts';
import type { DataEntry } from '../../local/services/emulator-data.ts';
import { CommandError, reasonOf } from '../../support/errors.ts';

export const STATE_FILE = 'millrace-dev.ndjson.gz';
const VERSION = 1;
const SERVICES = ['dynamodb', 'kinesis'] as const;
/** Lines are compressed in pieces of about this many characters, since each piece is a trip to another thread. */
const PIECE_LENGTH = 256 * 1024;

export interface StateHeader {
  readonly job: string;
  readonly shards: number;
  readonly savedAt: number;
  readonly mappings: readonly MappingProgress[];
}

type ServiceName = (typeof SERVICES)[number];

export interface SavedState<Entries> {
  readonly header: StateHeader;
  readonly data: Readonly<Record<ServiceName, Entries>>;
}

/** Replaces the file in one step, so a kill leaves either the old one or the new. */
export async function writeStateFile(folder: Folder, state: SavedState<AsyncIterable<DataEntry>>): Promise<void> {
  async function* pieces(): AsyncGenerator<string> {
    let piece = `${JSON.stringify({ version: VERSION, ...state.header })}\n`;
    for (const service of SERVICES) {
      for await (const entry of state.data[service]) {
        piece += `${JSON.stringify([service, ...entry])}\n`;
        if (piece.length < PIECE_LENGTH) continue;
        yield piece;
        piece = '';
      }
    }
    yield piece;
  }
  const compressed = await pipeline(pieces, createGzip({ level: constants.Z_BEST_SPEED }), buffer);
  await folder.write(STATE_FILE, compressed).catch((cause: unknown) => {
    throw new CommandError(`Cannot save the state in ${folder.location}: ${reasonOf(cause)}.`, { cause });
  });
}

/** Undefined if nothing has been saved in the folder. */
export async function readStateFile(folder: Folder): Promise<SavedState<DataEntry[]> | undefined> {
  const compressed = await readFileIn(folder, STATE_FILE).catch((cause: unknown) => {
    throw new CommandError(`Cannot read the state in ${folder.location}: ${reasonOf(cause)}.`, { cause });
  });
  if (compressed === undefined) return undefined;
  try {
    return await parse(folder, compressed);
  } catch (cause) {
    if (cause instanceof CommandError) throw cause;
    throw new CommandError(
      `The state in ${folder.location} is damaged: ${STATE_FILE} can't be read (${messageOf(cause)}). ` +
        'Put back a copy of it, or delete it to start empty.',
      { cause },
    );
  }
}

async function parse({ location }: Folder, compressed: Buffer): Promise<SavedState<DataEntry[]>> {
  const data: Record<ServiceName, DataEntry[]> = { dynamodb: [], kinesis: [] };
  let header: StateHeader | undefined;
  for await (const line of createInterface({ input: Readable.from([compressed]).pipe(createGunzip()) })) {
    if (header === undefined) {
      header = parseHeader(line, location);
    } else {
      const [service, key, value]: [ServiceName, string, string] = JSON.parse(line);
      data[service].push([key, value]);
    }
  }
  if (header === undefined) throw new Error('it is empty');
  return { header, data };
}

function parseHeader(line: string, location: string): StateHeader {
  const { version, ...header } = JSON.parse(line);
  if (version === VERSION) return header;
  if (!(version > VERSION)) throw new Error('it has no header');
  throw new CommandError(
    `The state in ${location} has format ${version}, and this Millrace reads up to ${VERSION}. Upgrade Millrace.`,
  );
}
