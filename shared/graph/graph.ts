import type { StandardSchemaV1 } from '@standard-schema/spec';
import { DefinitionError, show } from '../errors/errors.ts';
import { checkName } from './checks.ts';
import type { Context, Handler } from './context.ts';
import type { DedupeDefinition } from './dedupe.ts';
import { MAX_TIMEOUT_MS } from './duration.ts';
import type { Grouper } from './groupers.ts';
import type { Output, SinkRecord } from './handles.ts';
import type { InputDefinition } from './inputs.ts';
import type { AsOfJoinDefinition, JoinDefinition } from './joins.ts';
import { type MapAsyncDefinition, numberSiblings } from './map-async.ts';
import type { Middleware } from './middleware.ts';
import type { WindowDefinition } from './windows.ts';

/** What a handler module declares, as the planner and the engine read it. */
export interface JobGraph {
  readonly name: string;
  readonly partitions: number;
  readonly grouper: Grouper;
  readonly halts: boolean;
  /** Absent if the job says neither `true` nor `false`. */
  readonly strict: boolean | undefined;
  readonly timeoutMs: number | undefined;
  /** The nodes are in the order declared, so each comes after all that are upstream of it. */
  readonly nodes: GraphNode[];
  readonly inputs: Map<string, InputDefinition>;
  readonly outputs: Map<string, OutputDefinition>;
  /** Everything that is stored under a name. */
  readonly states: Map<string, StoredDefinition>;
  readonly middleware: Middleware<never>[];
  readonly onStart: (() => unknown)[];
  readonly onStop: (() => unknown)[];
}

export type Operation =
  | { readonly kind: 'input' | 'shuffled'; readonly name: string }
  | { readonly kind: 'on' | 'map' | 'filter' | 'flatMap'; readonly fn: Handler<unknown> }
  | { readonly kind: 'keyBy'; readonly name: string; readonly fn: Handler<unknown> }
  | { readonly kind: 'merge' }
  | { readonly kind: 'to'; readonly output: OutputDefinition }
  | OperatorDefinition;

/** The steps that store values under a name of their own. */
export type OperatorDefinition =
  WindowDefinition | JoinDefinition | AsOfJoinDefinition | InOrderDefinition | DedupeDefinition | MapAsyncDefinition;

export interface InOrderDefinition {
  readonly kind: 'inOrder';
  readonly name: string;
}

const OPERATOR_KINDS = ['window', 'join', 'joinAsOf', 'inOrder', 'dedupe', 'mapAsync'];

export function isOperator<T extends { readonly kind: string }>(step: T): step is T & Pick<OperatorDefinition, 'kind'> {
  return OPERATOR_KINDS.includes(step.kind);
}

export interface Declared {
  /** An error that is never thrown, whose stack has the line of the handler module that made the declaration. */
  readonly declaredAt?: Error;
}

export interface GraphNode extends Declared {
  readonly operation: Operation;
  /** Empty for an input, and for the receiving end of a shuffle. */
  readonly upstream: readonly GraphNode[];
}

export interface OutputDefinition extends Output, Declared {
  readonly job: string;
  readonly schema?: StandardSchemaV1;
  readonly format: 'json' | 'cloudevents';
  readonly ordered: boolean;
  readonly write?: (batch: SinkRecord<unknown>[]) => unknown;
}

export interface StateDefinition {
  readonly kind: 'value' | 'map' | 'list' | 'set' | 'shared';
  readonly name: string;
  readonly job: string;
  readonly schema: StandardSchemaV1 | undefined;
  readonly ttlMs: number | undefined;
  readonly per: 'key' | 'task';
}

export interface TimerDefinition extends Declared {
  readonly kind: 'timer';
  readonly name: string;
  readonly job: string;
  readonly fn: (ctx: Context) => unknown;
}

export type StoredDefinition = StateDefinition | TimerDefinition | OperatorDefinition;

export const GRAPH = Symbol.for('millrace.graph');

export function graphOf(job: unknown): JobGraph {
  if (typeof job === 'object' && job !== null && GRAPH in job) return job[GRAPH] as JobGraph;
  throw new DefinitionError(`Expected a job but got ${show(job)}. End the handler module with "export default job".`);
}

export function timeoutOf({ timeoutMs }: JobGraph): number {
  return timeoutMs ?? MAX_TIMEOUT_MS;
}

/** Inputs, shuffles and outputs share one set of names, since each stands for a stream. */
export function claimStreamName(graph: JobGraph, name: string, kind: string): void {
  checkName(name, kind);
  const isShuffle = graph.nodes.some(({ operation }) => operation.kind === 'keyBy' && operation.name === name);
  if (isShuffle || graph.inputs.has(name) || graph.outputs.has(name)) {
    throw new DefinitionError(`Job "${graph.name}" already has an input, output or keyBy named "${name}". Rename one.`);
  }
}

export function addStored<T extends StoredDefinition>(graph: JobGraph, definition: T): T {
  checkName(definition.name, 'a state, timer, window or join');
  if (graph.states.has(definition.name)) {
    throw new DefinitionError(
      `Job "${graph.name}" already has a state, timer, window or join named "${definition.name}". Rename one.`,
    );
  }
  graph.states.set(definition.name, definition);
  return definition;
}

export function addMapAsync(graph: JobGraph, definition: MapAsyncDefinition): MapAsyncDefinition {
  const { source } = definition;
  const siblings = [...graph.states.values()]
    .filter((state) => state.kind === 'mapAsync')
    .filter((other) => other.source === source);
  for (const { name } of siblings) graph.states.delete(name);
  if (siblings.length > 0) numberSiblings([...siblings, definition]);
  for (const sibling of siblings) addStored(graph, sibling);
  return addStored(graph, definition);
}

export function outputOf(graph: JobGraph, handle: unknown, user: string): OutputDefinition {
  const { name = '', job, kind } = (handle ?? {}) as Partial<OutputDefinition>;
  const output = graph.outputs.get(name);
  if (output !== undefined && output.job === job && output.kind === kind) return output;
  throw new DefinitionError(
    `${user} needs an output of job "${graph.name}". Pass what job.output() or job.sink() returned.`,
  );
}

/** The inputs and shuffles whose values reach a node within one task. */
export function inputsFeeding(node: GraphNode): string[] {
  const { operation } = node;
  if (operation.kind === 'input' || operation.kind === 'shuffled') return [operation.name];
  return [...new Set(node.upstream.flatMap(inputsFeeding))].sort();
}

/** Describes what brings a node values that are not in their key's partition, if anything does. */
export function unkeyedSource(graph: JobGraph, { operation, upstream }: GraphNode): string | undefined {
  if (operation.kind === 'input' && graph.inputs.get(operation.name)?.broadcast) return `broadcast "${operation.name}"`;
  if (operation.kind === 'window' && operation.per === 'task') return `per-task window "${operation.name}"`;
  return upstream.map((node) => unkeyedSource(graph, node)).find((origin) => origin !== undefined);
}

/** The inputs, shuffles and operators that are nearest upstream of a node and give their values ids of their own. */
export function idSourcesOf({ operation, upstream }: GraphNode): { readonly kind: string; readonly name: string }[] {
  if (operation.kind === 'input' || operation.kind === 'shuffled') return [operation];
  if (isOperator(operation) && operation.kind !== 'dedupe' && operation.kind !== 'mapAsync') return [operation];
  return [...new Set(upstream.flatMap(idSourcesOf))];
}

/** The name of a window with no aggregate whose results leave this node as they are, if there is one. */
export function rawWindowReaching({ operation, upstream }: GraphNode): string | undefined {
  if (operation.kind === 'window') return operation.aggregator ? undefined : operation.name;
  if (!['filter', 'merge', 'dedupe'].includes(operation.kind)) return undefined;
  return upstream.map(rawWindowReaching).find((name) => name !== undefined);
}
