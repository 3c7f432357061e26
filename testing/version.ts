import type { Job } from '../shared/api/job.ts';
import { entryPath } from '../shared/deploy/entry.ts';
import { graphOf } from '../shared/graph/graph.ts';
import { makePlan } from '../shared/plan/make-plan.ts';
import type { Plan } from '../shared/plan/plan.ts';

/** One version of the job under test. */
export interface Version {
  readonly job: Job;
  readonly plan: Plan;
  /** The handler module's absolute path. */
  readonly entry: string;
}

export function versionOf(job: Job, entry: unknown, owner: string): Version {
  return { job, plan: makePlan(graphOf(job)), entry: entryPath(entry, owner, 'the tests run') };
}
