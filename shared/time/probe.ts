import type { Probe, Proof } from '../formats/calls.ts';
import type { Lane } from '../formats/progress.ts';
import type { Ports } from '../ports/index.ts';
import type { ReadFrom, ShardPage } from '../ports/streams.ts';
import { compareSequences } from './position.ts';

/** How far Kinesis's clock may be from ours without a probe starting past a record. */
const SKEW_MARGIN_MS = 5 * 60_000;

/**
 * Where to look for records after a lane's cursor. A long-quiet shard is read from near its last proof, since reading
 * from the cursor would page through all of the silence again.
 */
export function probeOf(lane: Readonly<Lane>, startAt: number | undefined): Probe {
  const after = lane.cursor?.sequence;
  const recently = (lane.quietThrough ?? Number.NEGATIVE_INFINITY) - SKEW_MARGIN_MS;
  const useProof = recently > (after === undefined ? (startAt ?? 0) : lane.heardAt);
  return {
    input: lane.input,
    shard: lane.source,
    after,
    from: useProof ? { at: recently } : exactStart(after, startAt),
  };
}

export function exactStart(after: string | undefined, startAt: number | undefined): ReadFrom {
  if (after !== undefined) return { after };
  return startAt === undefined ? 'oldest' : { at: startAt };
}

export async function runProbe(ports: Pick<Ports, 'streams' | 'clock'>, stream: string, probe: Probe): Promise<Proof> {
  const { from, ...lane } = probe;
  const startedAt = ports.clock.now();
  const page = await ports.streams.read(stream, lane.shard, from, 1);
  const [record] = page.records;
  if (record === undefined) return { ...lane, found: verdict(page), quietThrough: startedAt - page.behindMs };
  const { after } = lane;
  // Arrival times can run backwards, so a read by time may meet a record that the cursor covers.
  if (after !== undefined && compareSequences(record.sequence, after) <= 0) {
    return runProbe(ports, stream, { ...lane, from: { after } });
  }
  return { ...lane, found: 'records', quietThrough: record.arrivedAt };
}

function verdict({ ended, behindMs }: ShardPage): Proof['found'] {
  if (ended) return 'the-end';
  return behindMs === 0 ? 'nothing' : 'unfinished';
}
