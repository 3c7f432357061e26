export const MAX_RECORD_BYTES = 1024 * 1024;
export const MAX_PUT_RECORDS = 500;
export const MAX_PUT_BYTES = 5 * 1024 * 1024;
export const MAX_PARTITION_KEY_LENGTH = 256;

export interface Shard {
  readonly id: string;
  /** A shard has one parent after a split, and two after a merge. They may have expired from the listing. */
  readonly parents: readonly string[];
  /** The hash range, both ends included. */
  readonly firstHash: bigint;
  readonly lastHash: bigint;
  readonly open: boolean;
}

export interface StreamRecord {
  readonly sequence: string;
  readonly partitionKey: string | undefined;
  readonly arrivedAt: number;
  readonly data: Uint8Array;
}

/** No stream keeps its records for less. */
export const MIN_RETENTION_MS = 24 * 3_600_000;

/** A position whose record has expired reads from the oldest that is left, with no sign. */
export type ReadFrom =
  'oldest' | { readonly after: string } | { readonly atSequence: string } | { readonly at: number };

export interface ShardPage {
  readonly records: readonly StreamRecord[];
  /** The shard is closed and holds nothing after these records. */
  readonly ended: boolean;
  /** How far the read stopped from the shard's tip. No records and 0 is the only proof of being caught up. */
  readonly behindMs: number;
}

export interface OutgoingRecord {
  readonly partitionKey: string;
  readonly explicitHash?: bigint;
  readonly data: Uint8Array;
  /** An id that is the same on every resend. Kinesis has no place for it; an adapter that does may keep it. */
  readonly id?: string;
  /** Likewise. Of two records with one id, that with the greater revision replaces the other. */
  readonly revision?: number;
}

/** Kinesis streams, by name. */
export interface Streams {
  listShards(stream: string): Promise<Shard[]>;
  retentionMs(stream: string): Promise<number>;
  /** Differs between any two streams, even if they have one name, so that positions are never taken for another's. */
  identify(stream: string): Promise<string>;
  /** Reads on through empty pages for a bounded time, until it has records, is caught up or finds the end. */
  read(stream: string, shard: string, from: ReadFrom, limit: number): Promise<ShardPage>;
  /** One `PutRecords` call, within the limits above. Tells, by position, which records were stored. */
  put(stream: string, records: readonly OutgoingRecord[]): Promise<boolean[]>;
}

/** The size that Kinesis limits, which includes the partition key. */
export function recordBytes({ partitionKey, data }: OutgoingRecord): number {
  return Buffer.byteLength(partitionKey) + data.byteLength;
}

/** Cuts records, in order, into as few calls of `put` as its limits allow. */
export function* putBatches(records: Iterable<OutgoingRecord>): Generator<OutgoingRecord[]> {
  let batch: OutgoingRecord[] = [];
  let bytes = 0;
  for (const record of records) {
    const size = recordBytes(record);
    if (batch.length === MAX_PUT_RECORDS || (batch.length > 0 && bytes + size > MAX_PUT_BYTES)) {
      yield batch;
      [batch, bytes] = [[], 0];
    }
    batch.push(record);
    bytes += size;
  }
  if (batch.length > 0) yield batch;
}
