import { aggregatingWindow, holderOf } from '../../shared/client/read-windows.ts';
import { checkAdministrable } from '../../shared/control/restore-points.ts';
import { GroupCaller } from '../../shared/dispatch/group-caller.ts';
import type { OpenWindow } from '../../shared/graph/windows.ts';
import { UsageError } from '../support/errors.ts';
import type { FoundJob } from './find-job.ts';

/** A group that is busy may take a whole invocation to answer. */
const WAIT_MS = 90_000;

/** Only the job's code can turn accumulators into results, so the key's group is asked. */
export async function askForWindows(
  job: FoundJob,
  name: string,
  key: string | undefined,
  waitMs = WAIT_MS,
): Promise<readonly OpenWindow[]> {
  const { deployment } = job.control;
  const window = aggregatingWindow(deployment.plan, name);
  if (key === undefined) throw new UsageError(`Window "${name}" is kept for each key. Give a key.`);
  await checkAdministrable(job.state, job.name);
  const { group, partition } = holderOf(deployment.plan, window, key);
  const endsAt = job.clock.now() + waitMs;
  const deadline = { remainingMs: (): number => endsAt - job.clock.now() };
  const reply = await new GroupCaller(deployment, job).call(
    group,
    { kind: 'windows', window: name, partition, key },
    { deadline },
  );
  return reply?.windows ?? [];
}
