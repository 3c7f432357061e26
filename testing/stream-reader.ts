import { pageLimitAfter } from '../cli/local/services/pages.ts';
import type { StreamRecord, Streams } from '../shared/ports/streams.ts';

/** Reads whole streams again and again, and each time fetches only what is new. */
export class StreamReader {
  readonly #streams: Streams;
  readonly #seen = new Map<string, Map<string, StreamRecord[]>>();

  constructor(streams: Streams) {
    this.#streams = streams;
  }

  /** All that the stream holds, by shard. */
  async read(stream: string): Promise<ReadonlyMap<string, readonly StreamRecord[]>> {
    const before = this.#seen.get(stream);
    const shards = new Map<string, StreamRecord[]>();
    for (const { id } of await this.#streams.listShards(stream)) {
      shards.set(id, await this.#readOn(stream, id, [...(before?.get(id) ?? [])]));
    }
    this.#seen.set(stream, shards);
    return shards;
  }

  async #readOn(stream: string, shard: string, records: StreamRecord[]): Promise<StreamRecord[]> {
    for (;;) {
      const last = records.at(-1);
      const from = last ? { after: last.sequence } : 'oldest';
      const page = await this.#streams.read(stream, shard, from, pageLimitAfter(records));
      if (page.records.length === 0) return records;
      records.push(...page.records);
    }
  }
}
