import type { JobGraph } from '../../shared/graph/graph.ts';
import type { FoundJob, JobAddress } from '../deployed/find-job.ts';
import type { Health, OutputRow, Throughput } from './model.ts';

/** The job that a console shows. The console calls these methods only to answer a request. */
export interface ConsoleSource {
  /** How other commands find the job. */
  readonly address: JobAddress;
  readonly refreshMs: number;
  /** Present if the job runs in this process. */
  readonly host?: JobHost;
  /** Gives the job with its current control record. */
  findJob(): Promise<FoundJob>;
  readOutputs(job: FoundJob): Promise<OutputsRead>;
}

/** What only the process that runs a job can know of it. */
export interface JobHost {
  readonly graph: JobGraph;
  readonly health: Health;
  readonly problems: readonly string[];
  readonly throughput: Throughput;
}

export interface OutputsRead {
  /** Newest first. */
  readonly rows: readonly OutputRow[];
  /** Why an output shows no records, or only some, by its name. */
  readonly notes: ReadonlyMap<string, string>;
}
