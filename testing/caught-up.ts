import type { JobReader } from '../shared/client/job-reader.ts';
import { streamOf } from '../shared/deploy/wiring.ts';
import { coversRecord } from '../shared/formats/position.ts';
import { isOutOfRange } from '../shared/formats/progress.ts';
import type { Table } from '../shared/ports/table.ts';
import { isMarkedPublished } from '../shared/runtime/publisher.ts';
import { strandedFrames } from '../shared/upgrade/stranded.ts';
import type { StreamReader } from './stream-reader.ts';

/**
 * True if every task has committed the last record of each shard that it reads, and no value is on its way through a
 * shuffle. A flush must have run since the deploy, so that each task knows its shards.
 */
export async function isCaughtUp(job: JobReader, streams: StreamReader): Promise<boolean> {
  const { control, groups } = await job.progress();
  const { deployment } = control;
  const lanes = groups
    .flatMap(({ tasks }) => tasks.flatMap((task) => task.lanes))
    .filter((lane) => !isOutOfRange(lane));
  const inputs = deployment.plan.inputs.filter(({ kind }) => kind === 'stream');
  for (const { name } of inputs) {
    for (const [shard, records] of await streams.read(streamOf(deployment, name))) {
      const last = records.at(-1);
      if (last === undefined) continue;
      const readers = lanes.filter(({ input, source }) => input === name && source === shard);
      const isRead = readers.length > 0 && readers.every(({ cursor }) => coversRecord(cursor, last.sequence));
      if (!isRead) return false;
    }
  }
  // A plan with no shuffles would strand exactly the frames that are in flight.
  return strandedFrames(new Map(groups.map((group) => [group.name, group])), { ...deployment.plan, inputs }).size === 0;
}

/** True if every group has sent all that it has committed, and has made dead letters of what a sink rejected. */
export async function isPublished(job: JobReader, changelog: Table): Promise<boolean> {
  for (const { log, head, lastEffects } of (await job.progress()).groups) {
    if (lastEffects > 0 && !(await isMarkedPublished(changelog, log, head))) return false;
  }
  return true;
}
