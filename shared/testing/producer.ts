import { systemWatchdog } from '../adapters/watchdog.ts';
import { streamNameOf } from '../api/graph-source.ts';
import type { Source } from '../api/source.ts';
import { type JobGraph, timeoutOf } from '../graph/graph.ts';
import type { InputDefinition } from '../graph/inputs.ts';
import { partitionKeyOf } from '../ingest/forms/partition-key.ts';
import type { OutgoingRecord } from '../ports/streams.ts';
import { bytesOf, knownName } from './arguments.ts';
import type { SendOptions } from './types.ts';

/** Turns the arguments of a test's `send` into the records that a producer would put. */
export class Producer {
  #runningNumber = 0;

  async recordsFor<T>(
    graph: JobGraph,
    input: Source<unknown> | string,
    values: Iterable<T>,
    { partitionKey }: SendOptions<T> = {},
  ): Promise<{ name: string; records: OutgoingRecord[] }> {
    const name = knownName('input', streamNameOf(input) ?? input, graph.inputs.keys());
    const definition = graph.inputs.get(name) as InputDefinition;
    if (typeof values === 'string' || values instanceof Uint8Array || !(Symbol.iterator in Object(values))) {
      throw new TypeError(`send() to "${name}" was given one value, not a list of them. Put it in an array.`);
    }
    const limit = { watchdog: systemWatchdog, ms: timeoutOf(graph) };
    const records: OutgoingRecord[] = [];
    for (const value of values) {
      const data = bytesOf(value, definition);
      const chosen = typeof partitionKey === 'function' ? partitionKey(value) : partitionKey;
      const key = chosen ?? (await partitionKeyOf(definition, data, String(this.#runningNumber++), limit));
      records.push({ partitionKey: String(key), data });
    }
    return { name, records };
  }
}
