// What the operators' property tests share: events out of order, and a run that rebatches, spills and crashes.

import { partitionOf } from '../plan/partitions.ts';
import { testJob } from './index.ts';
import { range } from './scenario.fixture.ts';

/** CI runs more. */
export const seeds = (share = 1) => range(Math.ceil(Number(process.env.SEEDS ?? 10) * share));

/**
 * Disorder goes past `maxDelay`, so that some events are late. `watermark` is that of the event's shard just before it.
 * Times are in multiples of `unit`, from just before `start`.
 */
export function disorderedEvents(random, { shards, maxDelay, unit = 1, start = 0, most = 70 }) {
  const greatest = new Map();
  let clock = start - 100 * unit;
  return Array.from({ length: random.between(1, most) }, (_, id) => {
    clock += random.pick([0, 1, 5, 10, 20, 100]) * unit;
    const key = random.pick(['a', 'b', 'c', 'd']);
    const time = clock - (random.chance(0.3) ? random.between(0, 12) * 10 * unit : 0);
    const lane = partitionOf(key, shards);
    const before = greatest.get(lane) ?? Number.NEGATIVE_INFINITY;
    greatest.set(lane, Math.max(before, time));
    return { id, key, time, watermark: before - maxDelay };
  });
}

/** Sends each input's events in their order, in batches of any size and inputs in any order, and then ends them. */
export async function runDisturbed(random, job, { shards, now = 0 }, eventsByInput) {
  const chaos = random.chance(0.5) ? random.between(0, 1e6) : undefined;
  const run = await testJob(job, { shards, chaos, cacheBytes: random.pick([undefined, 4000]), now });
  let unsent = Object.entries(eventsByInput).map(([input, events]) => [input, [...events]]);
  for (; unsent.length > 0; unsent = unsent.filter(([, events]) => events.length > 0)) {
    const [input, events] = random.pick(unsent);
    await run.send(input, events.splice(0, random.between(1, 25)), { partitionKey: (event) => event.key });
    if (random.chance(0.3)) await run.crash();
  }
  await run.finish();
  return run;
}

export const lateIdsFor = (run, operator) =>
  run
    .deadLetters()
    .filter(({ lateFor }) => lateFor === operator)
    .map(({ text }) => JSON.parse(text).id)
    .sort((a, b) => a - b);
