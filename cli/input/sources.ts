import { stat } from 'node:fs/promises';
import type { S3Config } from '../../shared/adapters/aws/s3-folder.ts';
import type { JobGraph } from '../../shared/graph/graph.ts';
import type { InputDefinition } from '../../shared/graph/inputs.ts';
import { isS3Url } from '../../shared/ports/folder.ts';
import { CommandError, UsageError } from '../support/errors.ts';
import type { Chunks } from './bytes.ts';
import { type Listing, listFiles } from './folder-listing.ts';
import {
  type Assignment,
  type InputFile,
  openChunks,
  openInputFile,
  STANDARD_INPUT,
  unreadable,
} from './input-file.ts';

/** What one `--input` names: a file, a folder or a location in S3. It can be read once. */
export interface InputSource {
  readonly input: InputDefinition;
  readonly isHistory: boolean;
  /** A folder's files are opened one at a time, as they are asked for. */
  readonly files: Iterable<InputFile> | AsyncIterable<InputFile>;
}

export interface SourceOptions {
  /** How to reach S3. As the SDK finds it by default. */
  readonly s3?: S3Config;
  /** Whether a single file is history too, so that no later run sends it again. Only a bounded input's is by default. */
  readonly isAllHistory?: boolean;
  readonly warn: (message: string) => void;
}

export type Inputs = Pick<JobGraph, 'name' | 'inputs'>;

/** Opens each `--input`, in the order given. Names are checked first, since standard input may keep us waiting. */
export async function openSources(
  graph: Inputs,
  assignments: readonly Assignment[],
  options: SourceOptions,
): Promise<InputSource[]> {
  const wanted = assignments.map(({ name, value }) => ({ input: inputNamed(graph, name), path: value }));
  if (wanted.filter(({ path }) => path === STANDARD_INPUT).length > 1) {
    throw new UsageError('Only one --input can be standard input.');
  }
  const sources: InputSource[] = [];
  for (const { input, path } of wanted) sources.push(await openSource(input, path, options));
  return sources;
}

export function inputNamed(graph: Inputs, name: string): InputDefinition {
  const input = graph.inputs.get(name);
  if (input !== undefined) return input;
  throw new UsageError(
    `Job "${graph.name}" has no input "${name}". Use one of: ${[...graph.inputs.keys()].join(', ')}.`,
  );
}

async function openSource(input: InputDefinition, path: string, options: SourceOptions): Promise<InputSource> {
  const { s3, isAllHistory = false, warn } = options;
  if (isS3Url(path) || (await isDirectory(path))) {
    return { input, isHistory: true, files: filesOf(input, await listFiles(path, s3, warn)) };
  }
  const file = await openInputFile(input, path);
  const isHistory = isAllHistory || file.isHistory;
  return { input, isHistory, files: [{ ...file, isHistory }] };
}

/** A path that can't be looked at is taken for a file, whose opening gives the reason. */
async function isDirectory(path: string): Promise<boolean> {
  return path !== STANDARD_INPUT && (await stat(path).catch(() => undefined))?.isDirectory() === true;
}

/** A bad file stops the folder. If it were passed over, its records would be late by the time that it was mended. */
async function* filesOf(input: InputDefinition, { folder, files }: Listing): AsyncGenerator<InputFile> {
  for (const { name: key, bytes } of files) {
    const name = `${folder.location.replace(/\/$/, '')}/${key}`;
    const chunks = await folder.open(key).catch((cause: unknown) => {
      throw unreadable(name, cause);
    });
    if (chunks === undefined) throw new CommandError(`Cannot read ${name}: it is gone, or is not a regular file.`);
    // Both adapters give Node's buffers.
    yield await openChunks(input, { name, bytes, isHistory: true }, chunks as Chunks);
  }
}
