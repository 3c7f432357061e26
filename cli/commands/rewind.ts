import { askCoordinator } from '../../shared/client/admin.ts';
import { readPausedAt } from '../../shared/control/pause.ts';
import { checkAdministrable } from '../../shared/control/restore-points.ts';
import { restorePointPolicyOf } from '../../shared/deploy/wiring.ts';
import { isOutOfRange, isShuffleLane } from '../../shared/formats/progress.ts';
import type { RestorePoint } from '../../shared/formats/restore-points.ts';
import { tableInputs } from '../../shared/plan/placement.ts';
import { choosePoint, listPoints, planRewind, type RewindPlan } from '../../shared/restore/plan-rewind.ts';
import { unreadSinceOf } from '../../shared/sources/probe.ts';
import { type FoundJob, findActiveJob, type OperatorOptions } from '../deployed/find-job.ts';
import { followCatchUp } from '../deployed/follow-catch-up.ts';
import { POINT_MADE } from '../status/explain.ts';
import { confirmOrStop, type Terminal } from '../terminal/terminal.ts';
import { span, table } from '../terminal/text.ts';

export interface RewindOptions extends OperatorOptions {
  readonly to?: number;
}

export async function rewindCommand(options: RewindOptions, terminal: Terminal): Promise<void> {
  await rewind(await findActiveJob(options), options, terminal);
}

export async function rewind(job: FoundJob, { to, yes, json }: RewindOptions, terminal: Terminal): Promise<void> {
  const points = await listPoints(job, job.control);
  await checkAdministrable(job.state, job.name);
  if (to === undefined) return terminal.print(...describePoints(job, points, json));

  const point = await choosePoint(job, job.control, to);
  let { revision = 0 } = job.control;
  if (await isUnderWay(job, point, points)) {
    terminal.note(`"${job.name}" is already rewound to that point, and is still reading its inputs again.`);
  } else {
    const plan = await planRewind(job, job.control, point);
    terminal[json ? 'note' : 'print'](...describeRewind(job, plan));
    if (!yes) await confirmOrStop(terminal, 'rewind the job');
    terminal.progress('Rewinding');
    await askCoordinator(job, { kind: 'rewind', point: point.id, revision: revision++ }).finally(() =>
      terminal.endProgress(),
    );
  }

  const pointAt = point.at;
  const isPaused = (await readPausedAt(job.state)) !== undefined;
  if (!isPaused) await followCatchUp(job, pointAt, terminal);
  if (json) return terminal.print(JSON.stringify({ to: pointAt, revision, isCaughtUp: !isPaused }));
  const outlook = isPaused ? 'It is paused, and reads its inputs again once it is resumed.' : 'It has caught up.';
  terminal.print(
    `"${job.name}" is rewound to ${isoTime(pointAt)}, and its outputs have revision ${revision}. ${outlook}`,
  );
}

function describePoints({ name, clock, control }: FoundJob, points: readonly RestorePoint[], json = false): string[] {
  if (json) return [JSON.stringify(points.map(({ at, cause }) => ({ at, cause })))];
  if (points.length === 0) return [`"${name}" has no restore point yet.`];
  const latestDeploy = points.findLast(({ cause }) => cause === 'deploy');
  const rows = points.map((point) => [
    isoTime(point.at),
    `${span(clock.now() - point.at)} ago`,
    POINT_MADE[point.cause] + (point === latestDeploy ? ' (the latest)' : ''),
  ]);
  const keepMs = restorePointPolicyOf(control.deployment)?.keepMs ?? 0;
  return [
    ...table(['restore point', 'age', 'made'], rows),
    `Give --to a time in the last ${span(keepMs)}. The job goes back to the last point at or before it.`,
  ];
}

/** True if the last rewind was to this point, no deploy has followed it, and some lane has yet to catch up. */
async function isUnderWay(
  { control, reader }: FoundJob,
  point: RestorePoint,
  points: readonly RestorePoint[],
): Promise<boolean> {
  const { rewind, opening } = control;
  if (rewind?.to !== point.at || opening !== undefined) return false;
  if (points.some(({ at, cause }) => cause === 'deploy' && at >= rewind.at)) return false;
  const tasks = (await reader.progress()).groups.flatMap((group) => group.tasks);
  const lanes = tasks.flatMap((task) => task.lanes).filter((lane) => !isShuffleLane(lane) && !isOutOfRange(lane));
  // A task opens its lanes in its first turn.
  return lanes.length === 0 || lanes.some((lane) => !lane.drained && unreadSinceOf(lane) < rewind.at);
}

function describeRewind({ name, clock, control }: FoundJob, { point, rereads }: RewindPlan): string[] {
  const now = clock.now();
  const { outputs } = control.deployment.plan;
  const lines = [
    `"${name}" would go back to its restore point of ${isoTime(point.at)}, made ${POINT_MADE[point.cause]} ${span(now - point.at)} ago.`,
    ...rereads
      .filter(({ input }) => input.kind === 'stream')
      .map(
        ({ input, since }) =>
          `  Input "${input.name}" would be read again from ${isoTime(since)}: ${span(now - since)} of records.`,
      ),
    '  All that the job has done since is undone, redrives and skips included, and is done again by the code that is deployed now.',
  ];
  if (outputs.length > 0) {
    const names = outputs.map((output) => `"${output.name}"`).join(', ');
    lines.push(
      `  Outputs will be sent again to ${names}, with the same ids and revision ${(control.revision ?? 0) + 1}. Nothing that was sent is taken back.`,
    );
  }
  if (Object.values(control.deployment.destinations ?? {}).some(({ kind }) => kind === 'table' || kind === 'bucket')) {
    lines.push('  In a table or a bucket, each value that is sent again replaces the one that is there.');
  }
  const tables = tableInputs(control.deployment.plan).map((input) => `"${input}"`);
  if (tables.length > 0) {
    lines.push(`  Records will find the newest values of ${tables.join(', ')}, and not those that they found before.`);
  }
  if (control.erasedAt !== undefined && control.erasedAt >= point.at) {
    lines.push(
      `  Keys that were erased since then come back, and must be erased again. The last erasure was at ${isoTime(control.erasedAt)}.`,
    );
  }
  return lines;
}

function isoTime(time: number): string {
  return new Date(time).toISOString();
}
