import { backOff } from '../async/backoff.ts';
import type { Deadline } from '../ports/functions.ts';
import type { Ports } from '../ports/index.ts';
import { type OutgoingRecord, putBatches } from '../ports/streams.ts';
import type { Rejection } from './sink-result.ts';

export type DeliveryPorts = Pick<Ports, 'streams' | 'destinations' | 'clock' | 'random'>;

/** One commit's effects for one output or shuffle. It remembers what has gone, so that a retry sends only the rest. */
export interface Delivery {
  /** What a sink or a destination has rejected so far. */
  readonly rejections?: readonly Rejection[];
  /** Sends what is left. False if time ran out first. */
  run(deadline: Deadline): Promise<boolean>;
}

/** Kinesis refusing every record this many times in a row is a failure, and no longer a busy moment. */
const MAX_FRUITLESS_PUTS = 12;

/** Sends records so that the last copy of each arrives after those before it with the same partition key. */
export class StreamDelivery implements Delivery {
  readonly #ports: DeliveryPorts;
  readonly #stream: string;
  readonly #oneInFlight: boolean;
  #unsent: readonly OutgoingRecord[];

  /** With `oneInFlight`, a call holds one record for each key, so not even a copy arrives out of order. */
  constructor(ports: DeliveryPorts, stream: string, records: readonly OutgoingRecord[], oneInFlight: boolean) {
    this.#ports = ports;
    this.#stream = stream;
    this.#unsent = records;
    this.#oneInFlight = oneInFlight;
  }

  get unsent(): readonly OutgoingRecord[] {
    return this.#unsent;
  }

  async run(deadline: Deadline): Promise<boolean> {
    for (let fruitless = 0; this.#unsent.length > 0; ) {
      const batch = this.#nextBatch();
      const done = deliveredOf(batch, await this.#ports.streams.put(this.#stream, batch));
      this.#unsent = this.#unsent.filter((record) => !done.has(record));
      fruitless = done.size > 0 ? 0 : fruitless + 1;
      if (fruitless === MAX_FRUITLESS_PUTS) {
        throw new Error(
          `Stream "${this.#stream}" keeps refusing records. They will be sent again. Give it more shards.`,
        );
      }
      if (deadline.remainingMs() <= 0) break;
      if (done.size < batch.length) await backOff(this.#ports, fruitless + 2);
    }
    return this.#unsent.length === 0;
  }

  #nextBatch(): OutgoingRecord[] {
    const [batch = []] = putBatches(
      this.#oneInFlight ? firstOfEachKey(this.#unsent, ({ partitionKey }) => partitionKey) : this.#unsent,
    );
    return batch;
  }
}

export function* firstOfEachKey<T>(records: Iterable<T>, keyOf: (record: T) => string): Generator<T> {
  const keys = new Set<string>();
  for (const record of records) {
    if (keys.has(keyOf(record))) continue;
    keys.add(keyOf(record));
    yield record;
  }
}

/** A key is sent again from its first record that failed, even where later ones were stored. */
function deliveredOf(batch: readonly OutgoingRecord[], stored: readonly boolean[]): Set<OutgoingRecord> {
  const failedKeys = new Set<string>();
  return new Set(
    batch.filter(({ partitionKey }, at) => {
      if (!stored[at]) failedKeys.add(partitionKey);
      return !failedKeys.has(partitionKey);
    }),
  );
}
