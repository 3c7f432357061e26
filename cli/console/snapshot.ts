import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { type JobStatus, readStatus } from '../../shared/client/status.ts';
import type { Deployment } from '../../shared/deploy/wiring.ts';
import type { Plan } from '../../shared/plan/plan.ts';
import type { FoundJob } from '../deployed/find-job.ts';
import { JobMappings } from '../deployed/job-mappings.ts';
import { readableStates } from '../deployed/look-up.ts';
import { readDelivery } from '../status/delivery.ts';
import { groupRow, timeOf } from '../status/explain.ts';
import { suggestedSend } from './commands.ts';
import { adviceOnLetters, letterCount, newestLetters } from './dead-letters.ts';
import { diagnose } from './diagnosis.ts';
import { graphOfModule, graphOfPlan } from './graph.ts';
import type { NamedState, OutputTab, Snapshot } from './model.ts';
import { hasStream } from './output-sampler.ts';
import { readRestorePoints } from './restore-points.ts';
import type { ConsoleSource } from './source.ts';

const SINK_NOTE = "This is a sink. Its values go to the job's own function, so there is no stream to read them from.";
const DESTINATION_NOTE = 'This output goes straight to a destination, so there is no stream to read its values from.';

interface Reading {
  readonly snapshot: Promise<Snapshot>;
  readonly startedAt: number;
  isOver: boolean;
}

/** Reads the job when a page asks, and at most once in a refresh period however many pages there are. */
export class SnapshotReader {
  readonly #source: ConsoleSource;
  /** Tells this process's commits from those of an earlier `millrace dev` on the same port. */
  readonly #processId = randomUUID();
  #reading: Reading | undefined;
  #lambda: { readonly deployment: Deployment; readonly mappings: JobMappings } | undefined;

  constructor(source: ConsoleSource) {
    this.#source = source;
  }

  /** How long the read that is under way has taken, or 0 if there is none. */
  get busyMs(): number {
    return this.#reading?.isOver === false ? performance.now() - this.#reading.startedAt : 0;
  }

  read(): Promise<Snapshot> {
    const last = this.#reading;
    if (last && (!last.isOver || performance.now() - last.startedAt < this.#source.refreshMs)) return last.snapshot;
    const snapshot = this.#take().finally(() => {
      reading.isOver = true;
    });
    const reading: Reading = { snapshot, startedAt: performance.now(), isOver: false };
    this.#reading = reading;
    return snapshot;
  }

  async #take(): Promise<Snapshot> {
    const { address, refreshMs, host } = this.#source;
    const job = await this.#source.findJob();
    const { control, reader } = job;
    const { deployment } = control;
    const { plan } = deployment;
    const [status, deadLetters, delivery, outputs, points] = await Promise.all([
      readStatus(reader, job),
      newestLetters(reader),
      readDelivery(job, this.#mappingsOf(job)),
      this.#source.readOutputs(job),
      readRestorePoints(job, address),
    ]);
    return {
      job: plan.job,
      deployedAs: host ? undefined : job.name,
      endpoint: job.config.endpoint ?? '',
      at: status.at,
      refreshMs,
      commit: this.#commitOf(status),
      ...diagnose({ control, status, delivery, hostProblems: host?.problems ?? [] }),
      graph: host ? graphOfModule(host.graph) : graphOfPlan(deployment),
      throughput: host?.throughput,
      watermark: timeOf(status.watermark),
      groups: status.groups.map((group) => groupRow(group, status.at)),
      outputTabs: outputTabs(deployment, outputs.notes),
      outputs: outputs.rows,
      sendCommand: this.#sendCommand(plan),
      states: readableStates(plan).map(named),
      windows: plan.states.filter(({ layout }) => layout.kind === 'window' && layout.aggregate).map(named),
      ...points,
      deadLetterCount: letterCount(deadLetters, status.deadLetters),
      deadLetters,
      letterAdvice: adviceOnLetters(deadLetters, address),
    };
  }

  #commitOf({ epoch, groups }: JobStatus): string {
    return [this.#processId, epoch, ...groups.map(({ lastCommitAt }) => lastCommitAt)].join('/');
  }

  #sendCommand(plan: Plan): string | undefined {
    const { address, host } = this.#source;
    if (host === undefined || Object.values(host.throughput.totals).some((count) => count > 0)) return undefined;
    const [input = ''] = host.graph.inputs.keys();
    return suggestedSend(address, plan, input);
  }

  #mappingsOf({ config, control: { deployment } }: FoundJob): JobMappings {
    if (this.#lambda === undefined || !isDeepStrictEqual(this.#lambda.deployment, deployment)) {
      this.#lambda = { deployment, mappings: new JobMappings(config, deployment) };
    }
    return this.#lambda.mappings;
  }
}

function outputTabs(deployment: Deployment, notes: ReadonlyMap<string, string>): OutputTab[] {
  return deployment.plan.outputs.map(({ name, kind }) => {
    if (kind === 'sink') return { name, note: SINK_NOTE };
    return { name, note: hasStream(deployment, name) ? notes.get(name) : DESTINATION_NOTE };
  });
}

function named({ name, kind }: NamedState): NamedState {
  return { name, kind };
}
