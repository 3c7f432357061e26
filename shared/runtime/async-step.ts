import type { MaybePromise } from '../async/maybe-promise.ts';
import { BadValueError } from '../errors/value-faults.ts';
import { HELD_CLOCK } from '../formats/progress.ts';
import { ownerOf } from '../formats/state-keys.ts';
import { type GraphNode, inputsFeeding, rawWindowReaching } from '../graph/graph.ts';
import type { Items } from '../graph/handles.ts';
import type { AsyncContext } from '../graph/map-async.ts';
import { defineMapAsync, type MapAsyncDefinition } from '../graph/map-async.ts';
import type { AsyncQueue, QueuedValue } from '../operators/async-queue.ts';
import type { CallRequest } from '../supervision/async-calls.ts';
import { items } from '../values/items.ts';
import { recordOf } from './firing-record.ts';
import type { HandlerRunner } from './handler-runner.ts';
import type { TaskTransaction } from './task-transaction.ts';

/** The fields in which the result of a window with no aggregate has its records. */
const RECORD_FIELDS = ['all', 'added', 'expired'];

/** One `mapAsync` in one task: it makes the calls for the values in its queue, and passes their results on. */
export class AsyncStep {
  readonly queue: AsyncQueue;
  /** Its node's index in the graph. */
  readonly place: number;
  readonly #runner: HandlerRunner;
  readonly #input: string;
  readonly #takesWindows: boolean;

  constructor(node: GraphNode, queue: AsyncQueue, runner: HandlerRunner) {
    this.queue = queue;
    this.#runner = runner;
    this.place = runner.transaction.runtime.graph.nodes.indexOf(node);
    this.#input = inputsFeeding(node)[0] ?? '';
    this.#takesWindows = node.upstream.some((before) => rawWindowReaching(before) !== undefined);
  }

  /** A window's records can be read only while it fires, so they wait for the call as arrays. */
  storable(value: unknown): MaybePromise<unknown> {
    return this.#takesWindows ? withRecordsRead(value) : value;
  }

  beginAhead(value: QueuedValue): void {
    const { transaction } = this.#runner;
    const record = recordOf(value.firing, this.#input, this.queue.definition.name);
    if (transaction.mayRunAhead(record)) transaction.runtime.supervisor.calls.beginAhead(this.#requestFor(value));
  }

  /** Waits for the first value's call, within that value's attempt. */
  pass(value: QueuedValue): Promise<void> {
    const { calls } = this.#runner.transaction.runtime.supervisor;
    // A call may be given its time twice.
    const mostMs = 2 * this.queue.definition.timeoutMs;
    return this.queue.pass(value, () => this.#runner.wait(this.place, calls.take(this.#requestFor(value)), mostMs));
  }

  #requestFor({ key, time, id, json }: QueuedValue): CallRequest {
    const { definition } = this.queue;
    const { log, supervisor } = this.#runner.transaction.runtime;
    const invoke = (signal: AbortSignal): unknown => {
      const value: unknown = JSON.parse(json);
      // As in a handler's `ctx`, `lambda` is not enumerable.
      const lambda = { value: supervisor.middleware.context };
      const context = Object.defineProperty({ key, time, id, signal, log }, 'lambda', lambda) as AsyncContext;
      return definition.call(this.#takesWindows ? withRecordsAsItems(value) : value, context);
    };
    return { definition, id, json, invoke };
  }
}

/** Stands in for each `mapAsync` that a deploy has removed or renamed while values waited. They become dead letters. */
export function removedMapAsyncs({ clocks, runtime }: TaskTransaction): MapAsyncDefinition[] {
  const waitedFor = Object.keys(clocks.times).filter((clock) => clock.endsWith(HELD_CLOCK));
  const removed = waitedFor.map(ownerOf).filter((name) => !runtime.graph.states.has(name));
  return removed.map((name) => {
    const refuse = (): never => {
      throw new BadValueError(
        'handler',
        `It was waiting for mapAsync "${name}", which the job no longer has. Give one the option name: '${name}', then redrive it.`,
      );
    };
    return defineMapAsync(name, refuse, { name });
  });
}

async function withRecordsRead(value: unknown): Promise<unknown> {
  const fields = recordFieldsOf(value).filter(([, records]) => Symbol.asyncIterator in Object(records));
  if (fields.length === 0) return value;
  const read: Record<string, unknown> = { ...(value as object) };
  for (const [field, records] of fields) read[field] = await (records as Items<unknown>).toArray();
  return read;
}

function withRecordsAsItems(value: unknown): unknown {
  const fields = recordFieldsOf(value).filter(([, records]) => Array.isArray(records));
  const wrapped = fields.map(([field, records]) => [field, items(() => records as unknown[])]);
  return fields.length === 0 ? value : { ...(value as object), ...Object.fromEntries(wrapped) };
}

/** A `merge` may bring other values among a window's results, and those have none. */
function recordFieldsOf(value: unknown): [field: string, records: unknown][] {
  const result: Record<string, unknown> = Object(value);
  return 'firing' in result ? RECORD_FIELDS.map((field) => [field, result[field]]) : [];
}
