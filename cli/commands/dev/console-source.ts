import { groupFunctionName } from '../../../shared/deploy/wiring.ts';
import { type JobGraph, timeoutOf } from '../../../shared/graph/graph.ts';
import type { Health, Throughput } from '../../console/model.ts';
import type { ConsoleSource, JobHost, OutputsRead } from '../../console/source.ts';
import { type FoundJob, findActiveJob, type JobAddress, refreshActiveJob } from '../../deployed/find-job.ts';
import type { LocalRegion } from '../../local/region.ts';
import { span } from '../../terminal/text.ts';
import type { DevSession } from './session.ts';

/** A group usually handles even Lambda's largest batch in less time than this. */
const HUNG_AFTER_MS = 5000;

/** Gives the console the job that `millrace dev` is running. */
export class DevSource implements ConsoleSource, JobHost {
  readonly address: JobAddress;
  readonly refreshMs = 1000;
  readonly host: JobHost = this;
  readonly #session: DevSession;
  readonly #region: LocalRegion;
  #found: FoundJob | undefined;

  constructor(session: DevSession, region: LocalRegion) {
    this.address = { local: true, endpointUrl: region.config.endpoint };
    this.#session = session;
    this.#region = region;
  }

  get graph(): JobGraph {
    return this.#session.job.graph;
  }

  get problems(): string[] {
    return this.#session.problems;
  }

  get throughput(): Throughput {
    return this.#session.activity.throughput;
  }

  get health(): Health {
    const { phase, deployment } = this.#session;
    if (phase !== 'running') return { phase };
    for (const { name } of this.#session.job.plan.groups) {
      const busyMs = this.#region.lambda.busyMs(groupFunctionName(deployment.name, name));
      if (busyMs < HUNG_AFTER_MS) continue;
      const explanation =
        `Group ${name} has been in one call for ${span(busyMs)}, so a handler is slow or hung. ` +
        `A record that takes longer than the job's timeout, ${span(timeoutOf(this.graph))}, counts as failed.`;
      return { phase: 'hung', explanation };
    }
    return { phase };
  }

  async findJob(): Promise<FoundJob> {
    if (this.#session.phase === 'starting') throw new Error('The job is still starting.');
    // The deployment's own client is exempt from the shards' read limits, so the console takes no read from the job.
    this.#found ??= { ...(await findActiveJob(this.address)), streams: this.#session.deployment.streams };
    return refreshActiveJob(this.#found, this.address);
  }

  async readOutputs(): Promise<OutputsRead> {
    return { rows: this.#session.activity.outputs, notes: new Map() };
  }
}
