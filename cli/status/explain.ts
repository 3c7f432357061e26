// A status in words, for the command and the console alike.

import type { HoldingLane } from '../../shared/client/holding-lane.ts';
import type { GroupStatus, JobStatus, Watermark } from '../../shared/client/status.ts';
import { FOLD_EVERY_MS } from '../../shared/deploy/wiring.ts';
import type { Control } from '../../shared/formats/control.ts';
import type { RestorePoint } from '../../shared/formats/restore-points.ts';
import type { Plan } from '../../shared/plan/plan.ts';
import { counted, span } from '../terminal/text.ts';

/** A record that is younger than this is probably on its way. */
const IN_FLIGHT_MS = 10_000;
/** A log that goes quiet just before its fold is due waits for two more flushes. */
const SLOW_FOLD_MS = FOLD_EVERY_MS + 5 * 60_000;

/** Completes "The restore point was made". */
export const POINT_MADE: Readonly<Record<RestorePoint['cause'], string>> = {
  deploy: 'before a deploy',
  schedule: 'on schedule',
  rewind: 'by a rewind',
  snapshot: 'for a snapshot',
};

export interface GroupRow {
  readonly name: string;
  readonly lag: string;
  readonly watermark: string;
  readonly nextToFire: string;
  readonly lastCommit: string;
}

export function timeOf(time: Watermark): string {
  if (time === null) return 'not started';
  return time === 'end' ? 'ended' : new Date(time).toISOString().replace(/\.\d+Z$/, 'Z');
}

export function groupRow(group: GroupStatus, now: number): GroupRow {
  const { name, lagMs, watermark, nextDue, lastCommitAt, stuckSince } = group;
  const lastCommit = lastCommitAt === null ? 'none' : `${span(now - lastCommitAt)} ago`;
  return {
    name,
    lag: lagMs > 0 ? span(lagMs) : 'none',
    watermark: timeOf(watermark),
    nextToFire: nextDue ? `${nextDue.name}, from ${timeOf(nextDue.at)}` : 'nothing',
    // A stuck group may still commit for its other shards, which must not pass for progress.
    lastCommit: stuckSince === null ? lastCommit : `stuck for ${span(now - stuckSince)}`,
  };
}

/** Names the window, join or timer that fires next, and the watermark that it needs. Empty if nothing is waiting. */
export function explainNextToFire({ groups }: JobStatus, { states }: Plan): string[] {
  const [next] = groups.flatMap(({ nextDue }) => nextDue ?? []).sort((a, b) => a.at - b.at);
  if (next === undefined) return [];
  const kind = states.find(({ name }) => name === next.name)?.kind;
  const subject = kind === undefined ? 'The next timer' : `The ${kind} "${next.name}"`;
  return [`${subject} is waiting for the watermark to reach ${timeOf(next.at)}.`];
}

/** Which shard holds the job's watermark back, and then why. */
export function explainWatermark({ heldBy, watermark, maxOutageMs, at, stuck }: JobStatus): string[] {
  // A stuck group can't find a shard idle, so that shard is not to blame. Nor are a stuck job's newest records flowing.
  const hasBacklog = heldBy?.reason === 'behind' && at - heldBy.since >= IN_FLIGHT_MS;
  if (stuck.length > 0 && !hasBacklog) return ['Windows and timers may wait for as long as the job is stuck.'];
  if (heldBy === null) {
    if (watermark === 'end') return ['The input has ended.'];
    return [watermark === null ? 'No record with a time has been handled yet.' : explainIdleness(maxOutageMs)];
  }
  const { lane, input, group } = heldBy;
  const source = lane.startsWith('log/') ? `keyBy "${input}"` : `${lane} of "${input}"`;
  return [
    `Windows close as the watermark passes their end. It is waiting for ${source}, in group ${group}.`,
    reasonOf(heldBy, at - heldBy.since),
  ];
}

function explainIdleness(maxOutageMs: JobStatus['maxOutageMs']): string {
  if (maxOutageMs === 0) return 'Every shard is idle, so time runs on with the clock, a step at each flush.';
  if (maxOutageMs === 'forever') {
    return "Every shard is idle, and maxOutage is 'forever', so time stands still until a later record comes. To close windows in a silence, give the input a maxOutage.";
  }
  return `Every shard is idle, so time stands still for ${span(maxOutageMs)}, the input's maxOutage, and then runs on with the clock.`;
}

function reasonOf({ reason, lane, hasHadRecords, maxDelayMs, idleMs }: HoldingLane, ageMs: number): string {
  const age = span(ageMs);
  const silence = hasHadRecords ? `Its last record came ${age} ago` : `It has been open for ${age}, with no record`;
  switch (reason) {
    case 'behind':
      return ageMs < IN_FLIGHT_MS
        ? `Records are flowing, and the watermark follows their times less maxDelay, which is ${span(maxDelayMs)}.`
        : `It has had records waiting for ${age}. Unless a reason is given above, the job is working through a backlog.`;
    case 'bootstrap':
      return `Its records have waited ${age}. None is handled until every group has read the bootstrap inputs. If that lasts, see "millrace logs".`;
    case 'quiet':
      if (idleMs === 0) return `${silence}. It has no event time, so it follows the clock, a step at each flush.`;
      if (ageMs >= (idleMs ?? 0)) {
        return `${silence}, which is longer than its input's idle. The watermark stops waiting for it at the next flush.`;
      }
      return `${silence}. The watermark moves with its next later record, and stops waiting for it at the first flush after it has been quiet for ${span(idleMs ?? 0)}, its input's idle.`;
    case 'outage':
      return `${silence}. Others have come back from an outage, so its backlog is awaited, within its input's idle or maxOutage.`;
    case 'bounded':
      return `${silence}, and its input is bounded. Once all of its history is sent, end it with "millrace send --end".`;
    case 'never-idle':
      return `${silence}, and its input has idle: 'never'. Only a later record on this shard will move the watermark.`;
    case 'unflushed':
      return `${silence}, so flush should have let time go on without it. See "millrace logs", and check that its schedule is enabled.`;
    case 'closed':
      return 'Its shard has closed. Its children take over at the next flush, once all their parents are read to the end.';
    case 'origin':
      return `Region ${lane.split('/')[0]} has records on their way, or has not proved that it has none. If that lasts, see "millrace logs" there, or declare it lost.`;
    case 'unknown':
      return `${silence}, as far as the job knows. The shard could not be read to its tip: check that you may read the stream, and try again.`;
    case 'frames':
      return 'Values of this keyBy are on their way from another step. If that lasts, see "millrace logs".';
  }
}

export function explainGroupProblems({ groups, at }: JobStatus): string[] {
  return groups.flatMap(({ name, unpublished, oldestUnfoldedAt, unfoldedCommits, stuckSince }) => {
    const unfoldedMs = at - (oldestUnfoldedAt ?? at);
    const lines: string[] = [];
    if (unpublished > 0 && stuckSince === null) {
      lines.push(
        `Group ${name} may not have published its last ${counted(unpublished, 'value')}. Check that flush is running, and see "millrace logs".`,
      );
    }
    if (unfoldedMs > SLOW_FOLD_MS) {
      lines.push(
        `Group ${name} has ${counted(unfoldedCommits, 'commit')} that the materializer has yet to write to the state table, from ${span(unfoldedMs)} ago. See "millrace logs".`,
      );
    }
    return lines;
  });
}

/** What the rollback that opened the running epoch left behind. */
export function explainRollback({ rollback }: Control): string[] {
  if (rollback === undefined) return [];
  return rollback.losses.map((loss) => `A deploy was rolled back at ${new Date(rollback.at).toISOString()}. ${loss}`);
}

/** Why a job stands still while an operator's command replaces its state. */
export function explainCommand({ openedBy }: Control): string[] {
  if (openedBy === undefined) return [];
  return [
    `The job waits for "millrace ${openedBy}", which is under way or was interrupted. Run it again, or run "millrace resume" to go on without it.`,
  ];
}

export function explainRewind({ rewind, revision }: Control): string[] {
  if (rewind === undefined) return [];
  return [
    `At ${timeOf(rewind.at)} the job went back to its state of ${timeOf(rewind.to)}. Its outputs have revision ${revision}.`,
  ];
}
