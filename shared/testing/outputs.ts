import type { JobGraph, OutputDefinition } from '../api/graph.ts';
import { rejectionsIn } from '../log/sink-result.ts';

interface Sent {
  readonly json: string;
  isDelivered: boolean;
}

/** What each output has been sent, once for each id, in the order in which it was first offered. */
export class Outputs {
  readonly #sent = new Map<string, Map<string, Sent>>();

  /** Returns a graph whose sinks are watched. */
  watch(graph: JobGraph): JobGraph {
    for (const name of graph.outputs.keys()) if (!this.#sent.has(name)) this.#sent.set(name, new Map());
    const outputs = [...graph.outputs].map(
      ([name, output]) => [name, output.write ? this.#watched(output) : output] as const,
    );
    return { ...graph, outputs: new Map(outputs) };
  }

  get names(): string[] {
    return [...this.#sent.keys()];
  }

  offer(output: string, id: string, json: string): void {
    const sent = this.#sent.get(output);
    if (!sent?.has(id)) sent?.set(id, { json, isDelivered: false });
  }

  deliver(output: string, id: string): void {
    const sent = this.#sent.get(output)?.get(id);
    if (sent) sent.isDelivered = true;
  }

  /** JSON, by id. */
  delivered(output: string): [id: string, json: string][] {
    const sent = [...(this.#sent.get(output) ?? [])];
    return sent.filter(([, { isDelivered }]) => isDelivered).map(([id, { json }]) => [id, json]);
  }

  clear(): void {
    for (const sent of this.#sent.values()) sent.clear();
  }

  #watched(sink: OutputDefinition): OutputDefinition {
    return {
      ...sink,
      write: async (batch) => {
        const ids = batch.map(({ id }) => id);
        for (const { id, value } of batch) this.offer(sink.name, id, JSON.stringify(value));
        const result = await sink.write?.(batch);
        const rejected = rejectionsIn(result, sink.name, ids);
        for (const id of ids) if (!rejected.has(id)) this.deliver(sink.name, id);
        return result;
      },
    };
  }
}
