import { dynamoTables } from '../adapters/aws/dynamodb.ts';
import { declaredWindowOf } from '../api/graph-source.ts';
import type { Source } from '../api/source.ts';
import { clientVariable } from '../deploy/environment.ts';
import { show } from '../errors/errors.ts';
import type { StateDefinition } from '../graph/graph.ts';
import type {
  Items,
  ListReader,
  ListState,
  MapReader,
  MapState,
  SetReader,
  SetState,
  SharedReader,
  SharedStore,
  ValueReader,
  ValueState,
} from '../graph/handles.ts';
import type { OpenWindow, WindowResult } from '../graph/windows.ts';
import { items } from '../values/items.ts';
import { keysOf } from './all-keys.ts';
import { JobReader } from './job-reader.ts';
import { readOpenWindows } from './read-windows.ts';
import { stateReader } from './state-reader.ts';

export type { OpenWindow } from '../graph/windows.ts';

/** Options of `readState`, `listKeys` and `readWindows`. */
export interface ReadOptions {
  /**
   * The deployment to read, as `StreamJob` names it. By default it is the one whose `grantReadState` was given this
   * function.
   */
  readonly name?: string;
}

/** Readers are kept between calls, so that a warm function reads only the commits that are new. */
const readers = new Map<string, JobReader>();

/** Reads one key's state as of the last commit. For `per: 'task'` state, that is the state of the key's task. */
export function readState<T>(handle: ValueState<T>, key: string, options?: ReadOptions): ValueReader<T>;
export function readState<T>(handle: MapState<T>, key: string, options?: ReadOptions): MapReader<T>;
export function readState<T>(handle: ListState<T>, key: string, options?: ReadOptions): ListReader<T>;
export function readState<T>(handle: SetState<T>, key: string, options?: ReadOptions): SetReader<T>;
export function readState<T>(handle: SharedStore<T>, key?: string, options?: ReadOptions): SharedReader<T>;
export function readState(handle: object, key?: string, options: ReadOptions = {}): object {
  const definition = stateDefinitionOf(handle, 'readState()');
  return stateReader(jobReader(definition.job, options), definition, key);
}

/**
 * Lists every key that has anything in a state, in no promised order. It reads a page at a time, so the keys need not
 * fit in memory. For `per: 'task'` state, it lists the tasks.
 */
export function listKeys<T>(
  handle: ValueState<T> | MapState<T> | ListState<T> | SetState<T> | SharedStore<T>,
  options: ReadOptions = {},
): Items<string> {
  const definition = stateDefinitionOf(handle, 'listKeys()');
  const reader = jobReader(definition.job, options);
  return items(() => keysOf(reader, definition));
}

/** Reads one key's aggregating windows that have not closed, in the order of their starts, as of the last commit. */
export async function readWindows<R>(
  window: Source<WindowResult & { value: R }>,
  key: string,
  options: ReadOptions = {},
): Promise<OpenWindow<R>[]> {
  const declared = declaredWindowOf(window);
  if (declared === undefined) {
    throw new TypeError('readWindows() needs a window. Pass what window() returned, exported from its handler module.');
  }
  return (await readOpenWindows(jobReader(declared.job, options), declared.definition, key)) as OpenWindow<R>[];
}

function stateDefinitionOf(handle: object, user: string): StateDefinition {
  const definition = handle as Partial<StateDefinition> | undefined;
  if (definition?.per !== undefined && definition.job !== undefined) return definition as StateDefinition;
  throw new TypeError(`${user} was given ${show(handle)}. Pass a state's handle, exported from its handler module.`);
}

function jobReader(job: string, { name = deploymentOf(job) }: ReadOptions): JobReader {
  const reader = readers.get(name) ?? new JobReader(dynamoTables(name), name);
  readers.set(name, reader);
  return reader;
}

function deploymentOf(job: string): string {
  const name = process.env[clientVariable(job)];
  if (name !== undefined) return name;
  throw new Error(
    `This function does not know where job "${job}" is deployed, since ${clientVariable(job)} is not set. ` +
      "Pass the function to the StreamJob's grantReadState(), or give readState() a name.",
  );
}
