import { systemRandom } from '../../../shared/adapters/system.ts';
import { JobReader } from '../../../shared/client/job-reader.ts';
import { readControl } from '../../../shared/control/control.ts';
import type { BundlingOptions } from '../../../shared/deploy/bundle.ts';
import { ROUTER_BATCH_SIZE } from '../../../shared/deploy/wiring.ts';
import type { DeadLetter } from '../../../shared/formats/dead-letter.ts';
import type { Grouper } from '../../../shared/graph/groupers.ts';
import { makePlan } from '../../../shared/plan/make-plan.ts';
import type { Plan } from '../../../shared/plan/plan.ts';
import { endInput } from '../../../shared/sources/ended-inputs.ts';
import type { Bill } from '../../cost/bill.ts';
import { ClockedJob, type ClockedJobOptions } from '../../cost/clocked-job.ts';
import type { LogWatch } from '../../cost/log-watch.ts';
import { type Measurement, monthBill } from '../../cost/model.ts';
import { Pollers } from '../../cost/pollers.ts';
import { onDemandShards, type Shards } from '../../cost/streams.ts';
import { type Bundles, jobBundles } from '../../local/bundles.ts';
import { folderWithExternals } from '../../local/externals.ts';
import type { LoadedJob } from '../../local/load-job.ts';
import { checkFitsInMemory } from '../../local/local-job.ts';
import { drivenPartOf, type Flow, filledBy, flowsOf, rateOf } from './load.ts';
import { rehearsed } from './rehearsal.ts';
import { writeRehearsedModule } from './rehearsed-module.ts';
import { Replay } from './replay.ts';
import type { Sample } from './sample.ts';

/** The settings that decide what a job costs at a rate. */
export interface Shape {
  readonly shards: Shards;
  readonly batchWindowSeconds: number;
  readonly grouper: Grouper;
}

export interface Estimate {
  readonly shape: Shape;
  readonly groups: number;
  readonly bill: Bill;
  /** If only a part of the rate was driven, its seconds are those in which the whole would have done as much. */
  readonly measured: Measurement;
  /** By the job's clock: how long it warmed up, and how long it was then measured. */
  readonly played: { readonly warmUpSeconds: number; readonly seconds: number };
  /** What was sent to each input, with how many records that came to. */
  readonly driven: readonly (Flow & { readonly sent: number })[];
  readonly deadLetter: DeadLetter | undefined;
}

export interface EstimatorOptions extends Pick<ClockedJobOptions, 'environment' | 'signal'> {
  readonly job: LoadedJob;
  readonly bundling?: BundlingOptions;
  readonly sample: Sample;
  /** Events a second. */
  readonly rate: number;
  /** Where the bundles are built. */
  readonly directory: string;
}

/** Flush reads every shard, so a wider stream is measured as this many shards that each have their true rate. */
const MOST_LOCAL_SHARDS = 16;

/** A log's second fold is the first that merges with a file, and deletes one. */
const WARM_UP_FOLDS = 2;
const MAX_WARM_UP_SECONDS = 12 * 60;
/** The warm-up sends each minute's records at once, and at most this many. */
const WARM_UP_RECORDS_A_MINUTE = 5000;

/** A measurement covers a flush, and enough batches that one more or less makes little difference. */
const LEAST_MEASURED = { seconds: 60, batches: 10 };
/** It waits no longer than this for those batches, and then no longer than this for a fold. */
const LONGEST_WAIT_SECONDS = { batches: 30 * 60, fold: 6 * 60 };

/** Measures one job on one sample, in whichever shapes it is asked for. */
export class Estimator {
  readonly flows: readonly Flow[];
  readonly #options: EstimatorOptions;
  readonly #entry: string;
  /** Each bundle's file, by its role and, if it holds the plan, that plan's id. */
  readonly #bundles = new Map<string, string>();

  constructor(options: EstimatorOptions) {
    this.flows = flowsOf(options.sample, options.rate);
    this.#options = options;
    const { job, directory, bundling } = options;
    // The bundles find external packages from where the rehearsed module is.
    this.#entry = writeRehearsedModule(job.entry, folderWithExternals(directory, job.entry, bundling));
  }

  /** How many shards the inputs' streams have in a shape. */
  shardsIn({ shards }: Shape): number {
    return shards ?? onDemandShards(Math.max(...this.flows.map(filledBy)));
  }

  async estimate(shape: Shape): Promise<Estimate> {
    const { job, environment, signal, rate } = this.#options;
    const plan = makePlan({ ...rehearsed(job.graph), grouper: shape.grouper });
    const shards = Math.min(this.shardsIn(shape), Math.max(MOST_LOCAL_SHARDS, plan.groups.length));
    const share = shards / this.shardsIn(shape);
    // Routers are started only for the few batches that overlap.
    checkFitsInMemory(plan, 1);
    const flows = drivenPartOf(
      this.flows.map((flow) => ({ ...flow, rate: flow.rate * share })),
      shards,
    );
    const replay = new Replay(flows);
    const options = { plan, bundlesIn: () => this.#bundlesOf(plan), shards, environment, signal, isPolled: true };
    return ClockedJob.with(options, async (clocked) => {
      await sendOnce(clocked, this.#options.sample);
      await warmUp(clocked, replay, rateOf(flows));
      const warmUpSeconds = clocked.seconds;
      const stretch = await measureFoldToFold(clocked, replay, rateOf(flows), shape.batchWindowSeconds);
      const measured = { ...stretch, seconds: (stretch.seconds * rateOf(flows)) / rate };
      return {
        shape,
        groups: plan.groups.length,
        bill: monthBill(measured, shape.shards),
        measured,
        played: { warmUpSeconds, seconds: stretch.seconds },
        driven: flows.map((flow) => ({ ...flow, sent: replay.sentTo(flow.input) })),
        deadLetter: await firstDeadLetter(clocked),
      };
    });
  }

  #bundlesOf(plan: Plan): Bundles {
    const { directory, bundling } = this.#options;
    const build = jobBundles(this.#entry, plan, directory, { bundling });
    return (role) => {
      const id = role === 'coordinator' || role === 'materializer' ? role : `${role} ${plan.id}`;
      const file = this.#bundles.get(id) ?? build(role);
      this.#bundles.set(id, file);
      return file;
    };
  }
}

/** Fills the tables, and ends each bounded input, which would otherwise keep every window open. */
async function sendOnce(job: ClockedJob, { once }: Sample): Promise<void> {
  for (const { input, records } of once.toSorted((a, b) => Number(a.input.bounded) - Number(b.input.bounded))) {
    job.put({ [input.name]: records });
    await job.deliverAll();
  }
  const { state } = job.deployment.tables;
  const deployment = (await readControl(state))?.control.deployment;
  if (deployment === undefined) throw new Error('The job is not deployed yet, so its inputs cannot be ended.');
  for (const { name } of deployment.plan.inputs.filter(({ bounded }) => bounded)) {
    await endInput({ state, random: systemRandom }, deployment, name);
  }
}

/** Gives the job state and files, in few batches, and ends just after a fold. */
function warmUp(job: ClockedJob, replay: Replay, rate: number): Promise<void> {
  const secondsSent = Math.min(60, WARM_UP_RECORDS_A_MINUTE / rate);
  return job.watching(async (logs) => {
    while (!hasFolded(logs, WARM_UP_FOLDS) && job.seconds < MAX_WARM_UP_SECONDS) {
      await job.pass(60, async () => {
        job.put(replay.take(secondsSent), 60);
        // Two shards at once start the rival sandboxes now, so that the measurement doesn't pay for their first steps.
        const rivals = job.shardsWithRecords().slice(0, 2);
        await Promise.all(rivals.map((shard) => job.deliver(shard)));
        await job.deliverAll();
      });
      await job.deployment.caughtUp();
    }
  });
}

/** Folds are rare and dear, so the measurement ends on one, and has its fair share of them. */
function measureFoldToFold(job: ClockedJob, replay: Replay, rate: number, windowSeconds: number): Promise<Measurement> {
  const batchSeconds = Math.max(1 / rate, Math.min(windowSeconds, ROUTER_BATCH_SIZE / rate));
  const forBatches = Math.min(LEAST_MEASURED.batches * batchSeconds, LONGEST_WAIT_SECONDS.batches);
  const earliestEnd = job.seconds + Math.max(LEAST_MEASURED.seconds, forBatches);
  const pollers = new Pollers(job, windowSeconds);
  return job.measure(async (logs) => {
    while (job.seconds < earliestEnd + LONGEST_WAIT_SECONDS.fold) {
      const foldsBefore = logs.folds;
      await pollers.second(replay.take(1));
      if (job.seconds >= earliestEnd && logs.folds > foldsBefore && hasFolded(logs, 1)) return;
    }
  });
}

function hasFolded({ logs, folds }: LogWatch, timesEach: number): boolean {
  return logs > 0 && folds >= logs * timesEach;
}

async function firstDeadLetter({ deployment }: ClockedJob): Promise<DeadLetter | undefined> {
  for await (const letter of new JobReader(deployment.tables, deployment.name).deadLetters()) return letter;
  return undefined;
}
