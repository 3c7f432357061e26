import type { JobReader } from '../../shared/client/job-reader.ts';
import { stateReader } from '../../shared/client/state-reader.ts';
import { isOperator, type StateDefinition } from '../../shared/graph/graph.ts';
import type { Items } from '../../shared/graph/handles.ts';
import type { Plan, PlannedState } from '../../shared/plan/plan.ts';
import { MAX_KEY_LENGTH } from '../../shared/values/limits.ts';
import { UsageError } from '../support/errors.ts';

export interface StateQuery {
  readonly state: string;
  /** Only a shared store can be read without one. */
  readonly key?: string;
  /** The most entries of a collection to read. */
  readonly limit: number;
}

export interface StateResult {
  /** A value as it is, a list or a set as an array, and a map or a whole store as an object. Absent if there is none. */
  readonly value?: unknown;
  /** There were more entries than the limit. */
  readonly isCut: boolean;
}

/** The methods of all state readers together. Each kind of state has only some of them. */
interface AnyReader {
  get(): Promise<unknown>;
  values(): Items<unknown>;
  entries(): Items<[string, unknown]>;
}

export function readableStates({ states }: Plan): PlannedState[] {
  return states.filter((state) => !isOperator(state) && state.kind !== 'timer');
}

/** Reads state by its name alone, so values come as they are stored, without their schema. */
export async function lookUp(job: JobReader, plan: Plan, { state, key, limit }: StateQuery): Promise<StateResult> {
  const definition = definitionOf(plan, state);
  const { kind } = definition;
  if (key === undefined && kind !== 'shared')
    throw new UsageError(`State "${state}" is kept for each key. Give a key.`);
  if (key !== undefined && key.length > MAX_KEY_LENGTH) {
    throw new UsageError(`The key has ${key.length} characters, and none is stored with more than ${MAX_KEY_LENGTH}.`);
  }
  const reader = stateReader(job, definition, key) as AnyReader;
  if (kind === 'value' || (kind === 'shared' && key !== undefined)) return { value: await reader.get(), isCut: false };
  const isKeyed = kind === 'map' || kind === 'shared';
  const taken: unknown[] = [];
  for await (const item of isKeyed ? reader.entries() : reader.values()) if (taken.push(item) > limit) break;
  const kept = taken.slice(0, limit);
  const value = isKeyed ? Object.fromEntries(kept as [string, unknown][]) : kept;
  return { value: kept.length > 0 ? value : undefined, isCut: taken.length > limit };
}

export function definitionOf(plan: Plan, name: string): StateDefinition {
  const readable = readableStates(plan);
  const { kind, layout } = readable.find((state) => state.name === name) ?? {};
  if (kind === undefined) {
    const others = readable.length > 0 ? `Use one of: ${readable.map((state) => state.name).join(', ')}.` : '';
    const operator = plan.states.find((state) => state.name === name);
    const problem = operator
      ? `"${name}" is of the kind ${operator.kind}, and what it holds can't be read in this way.`
      : `Job "${plan.job}" has no value, map, list, set or shared store "${name}".`;
    const windows = plan.states.filter((state) => state.kind === 'window').map((state) => state.name);
    const orWindows = windows.length > 0 ? `"millrace get" also reads the open windows of ${windows.join(', ')}.` : '';
    throw new UsageError([problem, others, orWindows].filter(Boolean).join(' '));
  }
  // An entry carries its own expiry, so reading needs no ttl.
  const per = layout && 'per' in layout ? layout.per : 'key';
  return { kind: kind as StateDefinition['kind'], name, job: plan.job, per, schema: undefined, ttlMs: undefined };
}
