import { totalmem } from 'node:os';
import { kinesisWithoutRepeats } from '../../shared/adapters/aws/kinesis.ts';
import type { S3Config } from '../../shared/adapters/aws/s3-folder.ts';
import { systemClock, systemRandom } from '../../shared/adapters/system.ts';
import { systemWatchdog } from '../../shared/adapters/watchdog.ts';
import { readControl } from '../../shared/control/control.ts';
import type { BundlingOptions } from '../../shared/deploy/bundle.ts';
import { timeoutOf } from '../../shared/graph/graph.ts';
import { partitionKeyOf } from '../../shared/ingest/forms/partition-key.ts';
import type { Plan } from '../../shared/plan/plan.ts';
import { endInput } from '../../shared/sources/ended-inputs.ts';
import { HistorySender } from '../input/history/history-sender.ts';
import type { Assignment } from '../input/input-file.ts';
import { ownS3Config } from '../input/open-folder.ts';
import { Sender } from '../input/sender.ts';
import { type InputSource, openSources, type SourceOptions } from '../input/sources.ts';
import { CommandError } from '../support/errors.ts';
import type { Terminal } from '../terminal/terminal.ts';
import { grouped } from '../terminal/text.ts';
import { LocalDeployment, type LocalDeploymentOptions } from './deployment.ts';
import { fetchSnapshot, localSnapshotPath } from './fetch-snapshot.ts';
import { type LoadedJob, loadJob } from './load-job.ts';
import type { LocalRegion } from './region.ts';
import { confineProcess, LOCAL_NAME } from './services/environment.ts';

/** The options that `run` and `dev` share. */
export interface LocalJobOptions {
  readonly input?: readonly Assignment[];
  readonly shards: number;
  readonly env?: readonly Assignment[];
  readonly bundling?: BundlingOptions;
  /** Where the snapshot is that the job starts from. */
  readonly restoreFrom?: string;
  /** The user's own way to S3, which `withOwnS3` sets if a location is there. */
  readonly s3?: S3Config;
}

/** This must come before a `LocalJob` is made, since that cuts the process off from the user's AWS settings. */
export async function withOwnS3<T extends LocalJobOptions>(options: T): Promise<T> {
  const { input = [], restoreFrom = '' } = options;
  return { ...options, s3: await ownS3Config([...input.map(({ value }) => value), restoreFrom]) };
}

type Options = LocalJobOptions &
  Pick<LocalDeploymentOptions, 'flushEveryMs' | 'onFailure'> &
  Pick<SourceOptions, 'isAllHistory'>;

/** About what an idle Node process with a bundle loaded takes. */
const SANDBOX_BYTES = 60 * 1024 * 1024;

/** The steps by which `run` and `dev` load a handler module and send it the `--input` files. */
export class LocalJob {
  readonly deployment: LocalDeployment;
  readonly sender: Sender;
  readonly #options: Options;
  readonly #terminal: Terminal;
  readonly #snapshotPath: string | undefined;
  #sources: readonly InputSource[] = [];
  #timeoutMs = 0;

  constructor(region: LocalRegion, options: Options, terminal: Terminal) {
    const { env = [], shards, bundling, flushEveryMs, onFailure } = options;
    // The module gets the same variables here as in its sandboxes, so that it declares the same job in both.
    const environment = Object.fromEntries(env.map(({ name, value }) => [name, value]));
    Object.assign(process.env, environment);
    confineProcess(region.config);
    this.#options = options;
    this.#terminal = terminal;
    const restoreFrom = options.restoreFrom && localSnapshotPath(options.restoreFrom, region.directory);
    this.#snapshotPath = restoreFrom;
    this.deployment = new LocalDeployment(region, {
      name: LOCAL_NAME,
      shards,
      flushEveryMs,
      environment,
      bundling,
      restoreFrom,
      onFailure,
      // A flush that met a batch would start a second router, which would send the last outputs again.
      keepsHop: true,
    });
    const { state } = this.deployment.tables;
    const ports = { streams: kinesisWithoutRepeats(region.config), state, clock: systemClock, random: systemRandom };
    this.sender = new Sender({
      streams: this.deployment.streams,
      // A local shard has no limit on its bytes.
      history: new HistorySender(ports, { isPaced: false, note: (message) => terminal.note(message) }),
      keyOf: (input, data, runningNumber) =>
        partitionKeyOf(input, data, runningNumber, { watchdog: systemWatchdog, ms: this.#timeoutMs }),
      streamOf: (input) => this.deployment.streamOf(input),
      warn: (message) => terminal.warn(message),
    });
  }

  async load(path: string): Promise<LoadedJob> {
    const job = await loadJob(path, this.#options.bundling);
    checkFitsInMemory(job.plan, this.#options.shards);
    return job;
  }

  async openFiles({ graph }: LoadedJob): Promise<void> {
    this.#timeoutMs = timeoutOf(graph);
    const { input = [], s3, restoreFrom, isAllHistory } = this.#options;
    if (restoreFrom && this.#snapshotPath) await fetchSnapshot(restoreFrom, this.#snapshotPath, s3);
    this.#sources = await openSources(graph, input, {
      s3,
      isAllHistory,
      warn: (message) => this.#terminal.warn(message),
    });
  }

  /** Builds the job's bundles under `directory`, and deploys them. */
  deploy({ entry, plan }: LoadedJob, directory: string): Promise<void> {
    return this.deployment.deployModule(entry, plan, directory);
  }

  /** The deploy captures each bootstrap input's tip, and the job is ready once it has read that far. */
  async sendBeforeDeploy({ plan }: LoadedJob): Promise<void> {
    await this.deployment.provision(plan);
    await this.#send(({ bootstrap }) => bootstrap);
  }

  /** The files of bounded inputs go first, since they are older than the rest. */
  async sendAfterDeploy(): Promise<void> {
    await this.sendBounded();
    await this.#send(() => true);
  }

  sendBounded(): Promise<void> {
    return this.#send(({ bounded }) => bounded);
  }

  /** Ends every bounded input, whether or not it had a file. */
  async endBounded(): Promise<void> {
    const { state } = this.deployment.tables;
    const deployment = (await readControl(state))?.control.deployment;
    if (deployment === undefined) throw new Error('The job is not deployed yet, so its inputs cannot be ended.');
    for (const { name } of deployment.plan.inputs.filter(({ bounded }) => bounded)) {
      await endInput({ state, random: systemRandom }, deployment, name);
    }
  }

  /** Sends the sources of some inputs, unless they have been sent. */
  #send(isDue: (input: InputSource['input']) => boolean): Promise<void> {
    const due = this.#sources.filter(({ input }) => isDue(input));
    this.#sources = this.#sources.filter((source) => !due.includes(source));
    return this.sender.sendAll(due);
  }
}

/** Each group is a process, and so is the router of each shard. Too many would stall the whole machine. */
export function checkFitsInMemory(plan: Plan, shards: number): void {
  const processes = plan.groups.length + plan.inputs.length * shards;
  const memoryBytes = Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY);
  if (processes * SANDBOX_BYTES <= memoryBytes) return;
  throw new CommandError(
    `Job "${plan.job}" needs ${grouped(processes)} processes, one for each group and each shard, which won't fit in ` +
      "this machine's memory. Use fewer --shards, or fewer groups with a grouper such as byRange(8).",
  );
}
