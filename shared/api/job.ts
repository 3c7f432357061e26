import type { StandardSchemaV1 } from '@standard-schema/spec';
import { DefinitionError, show } from '../errors/errors.ts';
import { checkChoice, checkFlag, checkFunction, checkName, checkOptions, checkSchema } from '../graph/checks.ts';
import type { Context } from '../graph/context.ts';
import { checkedTimeout, type Duration, positiveDuration } from '../graph/duration.ts';
import {
  addStored,
  claimStreamName,
  GRAPH,
  type JobGraph,
  type OutputDefinition,
  type StateDefinition,
} from '../graph/graph.ts';
import { byPartition, type Grouper } from '../graph/groupers.ts';
import type {
  ListState,
  MapState,
  Output,
  OutputOptions,
  SetState,
  SharedStore,
  SinkRecord,
  StateOptions,
  Timer,
  ValueState,
} from '../graph/handles.ts';
import { type AsyncDecoder, defineInput, type InputOptions } from '../graph/inputs.ts';
import { checkMiddleware, type Middleware } from '../graph/middleware.ts';
import { inputSource } from './graph-source.ts';
import type { Inferring, InputName } from './mistakes.ts';
import type { Source } from './source.ts';

/** Options of `defineJob`. */
export interface JobOptions {
  /**
   * How many equal ranges the keys are hashed into, from 1 to 1,024. It is the most groups that can share an input's
   * work. A deploy can't change it: to raise it, restore a snapshot under a new name.
   */
  readonly partitions: number;
  /** Which partitions of which inputs share a function. `byPartition()` by default. */
  readonly grouper?: Grouper;
  /**
   * What happens to a value that fails. By default it becomes a dead letter, and the job goes on. With `'halt'` the job
   * waits at it until a fix is deployed. A late value never halts the job.
   */
  readonly onError?: 'dead-letter' | 'halt';
  /**
   * Changes the defaults that can cost records: no record moves the watermark past its own arrival, `maxOutage` is
   * `'forever'`, and a time before 1973 or a JSON whole number that a double would change is a dead letter.
   * Off by default. It may be turned on for a deployed job.
   */
  readonly strict?: boolean;
  /**
   * The longest that one value's handlers may take. It is `'45s'` by default, which is also the most. A value that
   * keeps timing out, while others don't, becomes a dead letter.
   */
  readonly timeout?: Duration;
}

/**
 * A job, on which a handler module declares its inputs, state and outputs. Stored data is found by the names that you
 * give here, so a state that is renamed starts empty.
 */
export interface Job {
  /** The name that was given to `defineJob`. */
  readonly name: string;
  /** Declares a Kinesis stream to read. With no `schema`, its values have the type that `decode` returns. */
  input<T, const Given = unknown, Wide = boolean>(
    name: InputName<Given, Wide>,
    options: InputOptions<T> & { schema?: undefined; decode: AsyncDecoder<T> } & Inferring<Given, Wide>,
  ): Source<T>;
  /** Declares a Kinesis stream to read, and returns the source of its values. */
  input<T = unknown, const Given = unknown, Wide = boolean>(
    name: InputName<Given, Wide>,
    options?: InputOptions<T> & Inferring<Given, Wide>,
  ): Source<T>;
  /**
   * Declares an output, which is a Kinesis stream unless it is given a destination. Values are sent after their commit, in order, at least
   * once.
   */
  output<T = unknown>(name: string, options?: OutputOptions<T>): Output<T>;
  /**
   * Declares an output that calls your own function. `write` gets up to 500 values after their commit, at least once,
   * and is called again if it throws. It may return a `SinkResult`, to make dead letters of values that it can never
   * take.
   */
  sink<T = unknown>(name: string, write: (batch: SinkRecord<T>[]) => unknown): Output<T>;
  /** Declares one value for each key. */
  valueState<T = unknown>(name: string, options?: StateOptions<T>): ValueState<T>;
  /** Declares a map for each key. It may be larger than memory. */
  mapState<T = unknown>(name: string, options?: StateOptions<T>): MapState<T>;
  /** Declares a list for each key. It may be larger than memory. */
  listState<T = unknown>(name: string, options?: StateOptions<T>): ListState<T>;
  /** Declares a set for each key. It may be larger than memory. */
  setState<T = unknown>(name: string, options?: StateOptions<T>): SetState<T>;
  /**
   * Declares a look-up table of which every group holds a whole copy. Any handler may write to it, and other groups
   * should see the write within about two seconds. `schema`, if given, is applied on each read and must not be async.
   */
  sharedStore<T = unknown>(name: string, options?: { readonly schema?: StandardSchemaV1<unknown, T> }): SharedStore<T>;
  /** Declares a timer for `ctx.setTimer`. Its handler runs with `ctx.time` equal to the time that was set. */
  timer(name: string, handler: (ctx: Context) => unknown): Timer;
  /**
   * Adds a middy middleware, which runs around each invocation of a group, and so once for many values. What it sets on
   * Lambda's context, handlers find in `ctx.lambda`. If it throws, the invocation is tried again.
   */
  use(middleware: Middleware): Job;
  /** Adds a middleware that has middy's own types, such as `secretsManager(…)`, or a list of them. */
  use(middleware: Middleware<never> | readonly Middleware<never>[]): Job;
  /** Runs `fn` once in each sandbox of each group, and awaits it before any value is handled. Open connections here. */
  onStart(fn: () => unknown): void;
  /**
   * Runs `fn` when a group's sandbox is shut down in good order. Lambda signals a shutdown only to a sandbox that has
   * an extension, so on AWS it never runs unless `handler.layers` has one. It then has about 300 ms. Don't rely on it
   * to send or save anything.
   */
  onStop(fn: () => unknown): void;
}

const MAX_PARTITIONS = 1024;

/** Creates a job. Export the result as the handler module's default. */
export function defineJob(name: string, options: JobOptions): Job {
  const graph = emptyGraph(name, options);
  const job: Job = {
    name,
    input: <T>(input: string, inputOptions: InputOptions<T> = {}): Source<T> => {
      claimStreamName(graph, input, 'an input');
      graph.inputs.set(input, defineInput(input, inputOptions as InputOptions<unknown>, graph.strict));
      return inputSource(graph, input);
    },
    output: (output, outputOptions = {}) => addOutput(graph, output, streamOutput(output, outputOptions)),
    sink: (sink, write) => {
      checkFunction(write, `The second argument of sink "${sink}"`);
      return addOutput(graph, sink, { kind: 'sink', format: 'json', ordered: false, write: write as SinkWriter });
    },
    valueState: (state, stateOptions) => addState(graph, 'value', state, stateOptions),
    mapState: (state, stateOptions) => addState(graph, 'map', state, stateOptions),
    listState: (state, stateOptions) => addState(graph, 'list', state, stateOptions),
    setState: (state, stateOptions) => addState(graph, 'set', state, stateOptions),
    sharedStore: (store, storeOptions) => addState(graph, 'shared', store, storeOptions),
    timer: (timer, fn) => {
      checkFunction(fn, `The handler of timer "${timer}"`);
      return addStored(graph, { kind: 'timer', name: timer, job: name, fn, declaredAt: new Error() });
    },
    use: (middleware: Middleware<never> | readonly Middleware<never>[]) => {
      const all = [middleware].flat();
      all.forEach(checkMiddleware);
      graph.middleware.push(...all);
      return job;
    },
    onStart: (fn) => {
      checkFunction(fn, 'The argument of onStart()');
      graph.onStart.push(fn);
    },
    onStop: (fn) => {
      checkFunction(fn, 'The argument of onStop()');
      graph.onStop.push(fn);
    },
  };
  return Object.assign(job, { [GRAPH]: graph });
}

function emptyGraph(name: string, options: JobOptions): JobGraph {
  checkName(name, 'a job');
  const owner = `Job "${name}"`;
  checkOptions(options, ['partitions', 'grouper', 'onError', 'strict', 'timeout'], owner);
  const { partitions, grouper = byPartition(), onError = 'dead-letter', strict, timeout } = options;
  if (!Number.isInteger(partitions) || partitions < 1 || partitions > MAX_PARTITIONS) {
    throw new DefinitionError(
      `${owner}: partitions is ${show(partitions)}. Give a whole number from 1 to ${MAX_PARTITIONS}. No deploy can change it.`,
    );
  }
  checkFunction(grouper, `${owner}: grouper`);
  return {
    name,
    partitions,
    grouper,
    halts: checkChoice(onError, ['dead-letter', 'halt'], `${owner}: onError`) === 'halt',
    strict: strict === undefined ? undefined : checkChoice(strict, [true, false], `${owner}: strict`),
    timeoutMs: timeout === undefined ? undefined : checkedTimeout(timeout, owner),
    nodes: [],
    inputs: new Map(),
    outputs: new Map(),
    states: new Map(),
    middleware: [],
    onStart: [],
    onStop: [],
  };
}

type SinkWriter = OutputDefinition['write'];
type OutputSettings = Omit<OutputDefinition, 'name' | 'job'>;

function streamOutput<T>(name: string, options: OutputOptions<T>): OutputSettings {
  const owner = `Output "${name}"`;
  checkOptions(options, ['schema', 'format', 'ordered'], owner);
  checkSchema(options.schema, owner);
  return {
    kind: 'stream',
    schema: options.schema,
    format: checkChoice(options.format ?? 'json', ['json', 'cloudevents'], `${owner}: format`),
    ordered: checkFlag(options.ordered, `${owner}: ordered`),
  };
}

function addOutput(graph: JobGraph, name: string, settings: OutputSettings): OutputDefinition {
  claimStreamName(graph, name, 'an output');
  const output = { ...settings, name, job: graph.name, declaredAt: new Error() };
  graph.outputs.set(name, output);
  return output;
}

function addState<Kind extends StateDefinition['kind']>(
  graph: JobGraph,
  kind: Kind,
  name: string,
  options: StateOptions<unknown> = {},
): StateDefinition & { kind: Kind } {
  const owner = `State "${name}"`;
  checkOptions(options, kind === 'shared' ? ['schema'] : ['schema', 'ttl', 'per'], owner);
  checkSchema(options.schema, owner);
  return addStored(graph, {
    kind,
    name,
    job: graph.name,
    schema: options.schema,
    ttlMs: options.ttl === undefined ? undefined : positiveDuration(options.ttl, `${owner}: ttl`),
    per: checkChoice(options.per ?? 'key', ['key', 'task'], `${owner}: per`),
  });
}
