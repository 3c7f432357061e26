import { resolve } from 'node:path';
import type { BundlingOptions } from '../../shared/deploy/bundle.ts';
import { graphOf, type JobGraph } from '../../shared/graph/graph.ts';
import { makePlan } from '../../shared/plan/make-plan.ts';
import type { Plan } from '../../shared/plan/plan.ts';
import { importModule } from './import-module.ts';

export interface LoadedJob {
  /** The handler module's absolute path. */
  readonly entry: string;
  readonly graph: JobGraph;
  readonly plan: Plan;
}

const BUNDLING_ADVICE = 'If the job is deployed with handler.bundling, give the same options with --bundling FILE.';

/** Builds a handler module as its functions will be built, runs it in this process, and plans the job. */
export function loadJob(path: string, bundling?: BundlingOptions): Promise<LoadedJob> {
  const bundlingAdvice = bundling ? undefined : BUNDLING_ADVICE;
  return importModule({ path, what: 'the handler module', example: 'job.ts', bundling, bundlingAdvice }, (job) => {
    const graph = graphOf(job);
    return { entry: resolve(path), graph, plan: makePlan(graph) };
  });
}
