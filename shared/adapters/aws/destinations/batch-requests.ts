import { DELIVERED, type WriteResult } from '../../../ports/destinations.ts';
import type { Call } from '../errors.ts';
import { resultOfError } from './results.ts';

/** SQS and EventBridge each take ten entries in a request. */
const MAX_ENTRIES = 10;

/**
 * Each allows 1 MB in a request. A quarter leaves room for what they count besides the bodies, and costs no more,
 * since both bill by the 64 KB. A larger body goes alone, and the service decides whether it fits.
 */
const MAX_BODY_BYTES = 256_000;

export interface BatchApi<Entry> {
  readonly call: Call;
  /** The error codes that blame a value. */
  readonly valueFaults: readonly string[];
  bodyOf(entry: Entry): string;
  /** Makes one request, and gives each entry's error, or undefined for one that was taken. */
  send(entries: readonly Entry[]): Promise<(Error | undefined)[]>;
}

/** Sends the entries in as few requests as the limits allow, all at once, and gives each entry's result. */
export async function sendInBatches<Entry>(api: BatchApi<Entry>, entries: readonly Entry[]): Promise<WriteResult[]> {
  const results = await Promise.all(batchesOf(api, entries).map((batch) => sendBatch(api, batch)));
  return results.flat();
}

function batchesOf<Entry>(api: BatchApi<Entry>, entries: readonly Entry[]): Entry[][] {
  const batches: Entry[][] = [];
  let batchBytes = 0;
  for (const entry of entries) {
    const bytes = Buffer.byteLength(api.bodyOf(entry));
    const last = batches.at(-1);
    if (last && last.length < MAX_ENTRIES && batchBytes + bytes <= MAX_BODY_BYTES) {
      last.push(entry);
      batchBytes += bytes;
    } else {
      batches.push([entry]);
      batchBytes = bytes;
    }
  }
  return batches;
}

async function sendBatch<Entry>(api: BatchApi<Entry>, batch: readonly Entry[]): Promise<WriteResult[]> {
  const resultOf = (error: unknown): WriteResult => resultOfError(api.call, error, api.valueFaults);
  try {
    return (await api.send(batch)).map((error) => (error ? resultOf(error) : DELIVERED));
  } catch (error) {
    const result = resultOf(error);
    if (result.status === 'failed' || batch.length === 1) return batch.map(() => result);
    // One value has had the whole request refused, and only a request for each can tell which.
    return (await Promise.all(batch.map((entry) => sendBatch(api, [entry])))).flat();
  }
}
