import { setMaxListeners } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { ROUTER_BATCH_SIZE } from '../../../shared/deploy/wiring.ts';
import { unpackAggregates } from '../../../shared/ingest/forms/fan-out.ts';
import type { Functions } from '../../../shared/ports/functions.ts';
import { kinesisEvent } from '../../../shared/ports/mapping-events.ts';
import type { ReadFrom, Shard, StreamRecord, Streams } from '../../../shared/ports/streams.ts';
import { pageLimitAfter } from '../services/pages.ts';
import type { ShardLimits } from '../services/shard-limits.ts';
import type { Mapping } from './mapping.ts';
import type { MappingState } from './mapping-state.ts';
import { Poller, type StepResult } from './poller.ts';
import { type RetryOptions, retry } from './retry.ts';

export interface StreamMappingOptions extends RetryOptions {
  /** The job's name for the stream, for messages. */
  readonly input: string;
  readonly stream: string;
  /** The oldest record by default. */
  readonly from?: ReadFrom;
  /** A shard is left once it has delivered a record that arrived after this time. */
  readonly until?: number;
  readonly functionName: string;
  readonly streams: Streams;
  readonly functions: Functions;
  /** Absent where a command only follows a stream. */
  readonly lambda?: LambdaBehaviour;
}

/** What a mapping needs to behave as Lambda's does. */
interface LambdaBehaviour {
  readonly state: MappingState;
  /** Records are then pushed, which takes none of a shard's reads, and aggregates are unpacked. */
  readonly fanOut: boolean;
  readonly limits: Pick<ShardLimits, 'admit' | 'hasExpired'>;
}

interface Position {
  readonly shard: string;
  from: ReadFrom;
  limit: number;
  /** When the mapping last spent one of the shard's reads. */
  spentAt?: number;
}

/** Lambda polls a quiet shard once a second. */
const POLL_MS = 1000;

/** A throttled mapping waits until two reads have come free, so that it leaves some for flush. */
const THROTTLED_MS = 400;

/** Invokes a function from a Kinesis stream: one batch in flight for each shard, and children after their parents. */
export class StreamMapping implements Mapping {
  steps = 0;
  /** How many records the function has accepted. */
  delivered = 0;
  readonly #options: StreamMappingOptions;
  readonly #stopping = new AbortController();
  readonly #lister: Poller;
  readonly #readers = new Map<string, Poller>();
  readonly #closed = new Set<string>();
  readonly #ended = new Set<string>();

  constructor(options: StreamMappingOptions) {
    const signal = AbortSignal.any([options.signal, this.#stopping.signal]);
    // Every shard listens, and a stream may have any number.
    setMaxListeners(0, signal);
    this.#options = { ...options, signal };
    this.#lister = new Poller(() => this.#findShards(), POLL_MS, signal);
  }

  async drained(): Promise<void> {
    await this.#lister.drained();
    await Promise.all([...this.#readers.values()].map((reader) => reader.drained()));
  }

  stop(): void {
    this.#stopping.abort();
  }

  async #findShards(): Promise<StepResult> {
    const { input, stream, streams } = this.#options;
    const shards = await retry(`listing the shards of "${input}"`, () => streams.listShards(stream), this.#options);
    const listed = new Set(shards.map(({ id }) => id));
    for (const shard of shards) {
      if (!shard.open) this.#closed.add(shard.id);
      const parentsDone = shard.parents.every((parent) => this.#ended.has(parent) || !listed.has(parent));
      if (parentsDone && !this.#readers.has(shard.id)) this.#follow(shard);
    }
    return 'idle';
  }

  #follow({ id }: Shard): void {
    const { from = 'oldest', lambda } = this.#options;
    const after = lambda?.state.checkpoints.get(id);
    const position: Position = { shard: id, from: after === undefined ? from : { after }, limit: pageLimitAfter([]) };
    this.#readers.set(id, new Poller(() => this.#poll(position), POLL_MS, this.#options.signal));
    this.steps += 1;
  }

  async #poll(position: Position): Promise<StepResult> {
    const { input, stream, streams } = this.#options;
    const { shard, from, limit } = position;
    const wasClosed = this.#closed.has(shard);
    const page = await this.#retry(`reading "${input}"`, () => streams.read(stream, shard, from, limit));
    await this.#spendRead(position, page.records.length > 0);

    const last = page.records.at(-1);
    if (last !== undefined) {
      await this.#deliver(shard, page.records);
      position.from = { after: last.sequence };
      position.limit = pageLimitAfter(page.records);
    }
    const atTip = last === undefined && page.behindMs === 0;
    const isPastUntil = last !== undefined && last.arrivedAt > (this.#options.until ?? last.arrivedAt);
    if (page.ended || (atTip && wasClosed) || isPastUntil) return this.#end(shard);
    return atTip ? 'idle' : 'worked';
  }

  async #deliver(shard: string, page: readonly StreamRecord[]): Promise<void> {
    const { input, lambda } = this.#options;
    const records = lambda?.fanOut ? unpackAggregates(page) : page;
    let next = 0;
    while (next < records.length) {
      const batch = records.slice(next, next + ROUTER_BATCH_SIZE);
      next += await this.#retry(`a batch of "${input}"`, () => this.#invoke(shard, batch));
      this.steps += 1;
    }
  }

  /** Returns how many of the records are done with. Lambda retries a record only until it expires. */
  async #invoke(shard: string, records: readonly StreamRecord[]): Promise<number> {
    const { stream, functions, functionName, lambda } = this.#options;
    const expired = records.findLastIndex(({ arrivedAt }) => lambda?.limits.hasExpired(stream, arrivedAt)) + 1;
    if (expired > 0) return expired;
    const event = kinesisEvent(stream, shard, records, { fanOut: lambda?.fanOut });
    await functions.invoke(functionName, event);
    this.delivered += event.Records.length;
    // With fan-out, a batch may end within an aggregate, where no sequence number marks its place.
    const last = lambda?.fanOut ? undefined : records[event.Records.length - 1];
    if (last !== undefined) lambda?.state.checkpoints.set(shard, last.sequence);
    return event.Records.length;
  }

  /** Lambda spends a read on each page, and one a second on a quiet shard, however often `drained` has it look. */
  async #spendRead(position: Position, hasRecords: boolean): Promise<void> {
    const { stream, lambda, signal } = this.#options;
    if (lambda === undefined || lambda.fanOut) return;
    if (!hasRecords && performance.now() - (position.spentAt ?? -POLL_MS) < POLL_MS) return;
    while (!lambda.limits.admit(stream, position.shard) && hasRecords) {
      await setTimeout(THROTTLED_MS, undefined, { signal });
    }
    position.spentAt = performance.now();
  }

  /** No attempt begins while the mapping is disabled. */
  #retry<T>(what: string, action: () => Promise<T>): Promise<T> {
    const { lambda, signal } = this.#options;
    return retry(what, () => lambda?.state.whenEnabled(action, signal) ?? action(), this.#options);
  }

  #end(shard: string): StepResult {
    this.#ended.add(shard);
    this.steps += 1;
    this.#lister.wake();
    return 'ended';
  }
}
