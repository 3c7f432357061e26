import { DefinitionError } from '../../shared/errors/errors.ts';
import { listPoints } from '../../shared/restore/plan-rewind.ts';
import type { FoundJob, JobAddress } from '../deployed/find-job.ts';
import { POINT_MADE } from '../status/explain.ts';
import { span } from '../terminal/text.ts';
import { suggestedCommand } from './commands.ts';
import type { Snapshot } from './model.ts';

type RestorePoints = Pick<Snapshot, 'restorePoints' | 'restoreAdvice'>;

export async function readRestorePoints(job: FoundJob, address: JobAddress): Promise<RestorePoints> {
  try {
    const points = await listPoints(job, job.control);
    if (points.length === 0) return none('The job has no restore point yet.');
    return {
      restorePoints: points.toReversed().map(({ at, cause }) => ({
        // The time keeps its milliseconds, since `rewind` takes the last point at or before the time that it is given.
        time: new Date(at).toISOString(),
        age: span(job.clock.now() - at),
        made: POINT_MADE[cause],
      })),
      restoreAdvice: { text: 'To go back to one:', command: suggestedCommand(address, 'rewind', '--to TIME') },
    };
  } catch (error) {
    // The error says why this job keeps no points.
    if (error instanceof DefinitionError) return none(error.message);
    throw error;
  }
}

function none(reason: string): RestorePoints {
  return { restorePoints: [], restoreAdvice: { text: reason } };
}
