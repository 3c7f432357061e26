import { SerialQueue } from '../../../shared/async/serial-queue.ts';
import { messageOf } from '../../../shared/errors/errors.ts';
import { planWarnings } from '../../../shared/plan/warnings.ts';
import { Activity } from '../../console/activity.ts';
import type { LocalDeployment } from '../../local/deployment.ts';
import type { LoadedJob } from '../../local/load-job.ts';
import { LocalJob, type LocalJobOptions } from '../../local/local-job.ts';
import { describeFailure, type Failure } from '../../local/mappings/retry.ts';
import type { LocalRegion } from '../../local/region.ts';
import { type TemporaryDirectory, temporaryDirectory } from '../../support/temporary.ts';
import type { Terminal } from '../../terminal/terminal.ts';
import type { StateFolder } from './state-folder.ts';

export interface DevOptions extends LocalJobOptions {
  readonly port: number;
  readonly awsPort: number;
  /** The folder in which the job's streams and tables outlast the command. None by default. */
  readonly stateDir?: string;
}

export const DEV_FLUSH_EVERY_MS = 1000;

/** A failing batch is retried about every second, so a failure that has not recurred for this long is over. */
const FAILURE_LASTS_MS = 5000;

const BUILDS_KEPT = 2;
const OLD_CODE_GRACE_MS = 2000;

/** One job in a local region, through its reloads. */
export class DevSession {
  readonly deployment: LocalDeployment;
  readonly activity: Activity;
  readonly #path: string;
  readonly #region: LocalRegion;
  readonly #options: DevOptions;
  readonly #terminal: Terminal;
  readonly #local: LocalJob;
  readonly #stateFolder: StateFolder | undefined;
  /** Deploys and flushes run one at a time, so that no flush meets groups of another plan. */
  readonly #queue = new SerialQueue();
  #job: LoadedJob | undefined;
  /** The folders that hold each version's bundles. */
  readonly #builds: TemporaryDirectory[] = [];
  #refusal: string | undefined;
  /** How many reloads are under way or queued. */
  #reloads = 0;
  /** When each failure was last seen, by its message. */
  readonly #failures = new Map<string, number>();

  constructor(path: string, region: LocalRegion, options: DevOptions, terminal: Terminal, stateFolder?: StateFolder) {
    this.#path = path;
    this.#region = region;
    this.#options = options;
    this.#terminal = terminal;
    const onFailure = (failure: Failure): void => this.#onFailure(failure);
    this.#stateFolder = stateFolder;
    // The same command line must do for every start, so a later one sends no file, and restores no snapshot, again.
    const restoreFrom = stateFolder?.found ? undefined : options.restoreFrom;
    const once = { restoreFrom, isAllHistory: stateFolder !== undefined };
    this.#local = new LocalJob(region, { ...options, ...once, flushEveryMs: DEV_FLUSH_EVERY_MS, onFailure }, terminal);
    this.deployment = this.#local.deployment;
    this.activity = new Activity(this.deployment, onFailure);
  }

  /** The version that is running. */
  get job(): LoadedJob {
    if (this.#job) return this.#job;
    throw new Error('The job is still starting.');
  }

  get phase(): 'starting' | 'reloading' | 'running' {
    if (this.#job === undefined) return 'starting';
    return this.#reloads > 0 ? 'reloading' : 'running';
  }

  get problems(): string[] {
    for (const [message, at] of this.#failures) if (Date.now() - at > FAILURE_LASTS_MS) this.#failures.delete(message);
    return [...(this.#refusal ? [this.#refusal] : []), ...this.#failures.keys()];
  }

  start(): Promise<void> {
    return this.#queue.run(async () => {
      const job = await this.#local.load(this.#path);
      await this.#stateFolder?.checkSuits(job.plan, this.deployment);
      await this.#local.openFiles(job);
      await this.#local.sendBeforeDeploy(job);
      await this.#deploy(job);
      // An input that a later version adds is read from its start, even if an earlier version had it.
      this.#region.earlierMappings.clear();
    });
  }

  async sendFiles(): Promise<void> {
    await this.#local.sendAfterDeploy();
  }

  /** A version that doesn't load, or that would lose state, leaves the one before running. */
  reload(): Promise<void> {
    this.#terminal.note(`Reloading ${this.#path}…`);
    this.#reloads += 1;
    const reloaded = this.#queue.run(async () => {
      if (this.#job === undefined) return;
      try {
        await this.#deploy(await this.#local.load(this.#path));
        this.#refusal = undefined;
        this.#terminal.note(`Reloaded ${this.#path}, with its state kept.`);
      } catch (error) {
        this.#refusal = `Not reloaded, so the last version is still running. ${messageOf(error)}`;
        this.#terminal.note(`error: ${this.#refusal}`);
      }
    });
    return reloaded.finally(() => {
      this.#reloads -= 1;
    });
  }

  flush(): Promise<void> {
    return this.#queue.run(() => this.deployment.flushOnce());
  }

  /** A new folder stays empty until the job has started. One that holds a job keeps even what came before a failed start. */
  async save(): Promise<void> {
    const job = this.#job?.plan.job ?? this.#stateFolder?.found?.job;
    if (job === undefined) return;
    const { mappings, earlierMappings } = this.#region;
    await this.#stateFolder?.save(job, () =>
      this.#job ? [...mappings].map(({ progress }) => progress) : [...earlierMappings.values()],
    );
  }

  stop(): void {
    this.activity.stop();
    this.deployment.stop();
  }

  async #deploy(job: LoadedJob): Promise<void> {
    for (const warning of planWarnings(job, () => this.#options.shards)) this.#terminal.warn(warning);
    const build = temporaryDirectory();
    await this.#local.deploy(job, build.path).catch((error: unknown) => {
      build.remove();
      throw error;
    });
    if (this.#builds.push(build) > BUILDS_KEPT) this.#builds.shift()?.remove();
    // A handler that hangs would otherwise keep its group from the new code for a minute.
    setTimeout(() => this.#region.lambda.killOutdated(), OLD_CODE_GRACE_MS).unref();
    this.#job = job;
    this.activity.watch(job.plan);
  }

  #onFailure(failure: Failure): void {
    const problem = describeFailure(failure);
    if (!this.problems.includes(problem)) this.#terminal.warn(problem);
    this.#failures.set(problem, Date.now());
  }
}
