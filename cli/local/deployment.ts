import { dynamoTables } from '../../shared/adapters/aws/dynamodb.ts';
import { kinesisStreams } from '../../shared/adapters/aws/kinesis.ts';
import { environmentOf } from '../../shared/deploy/environment.ts';
import {
  colocated,
  DEFAULT_FLUSH_EVERY_MS,
  DEFAULT_TICKER_RECORDS,
  type Deployment,
  type FunctionSpec,
  functionName,
  functionSpecs,
  mergedStreamName,
  type Role,
  replicatorFunctionName,
  runsModule,
  SCHEDULE_MS,
  streamNames,
  streamOf,
  TABLE_ROLES,
  tableName,
} from '../../shared/deploy/wiring.ts';
import { messageOf } from '../../shared/errors/errors.ts';
import type { Plan } from '../../shared/plan/plan.ts';
import type { Tables } from '../../shared/ports/index.ts';
import type { Streams } from '../../shared/ports/streams.ts';
import type { FlushEvent, FlushReply } from '../../shared/protocol/events.ts';
import { type Bundles, type BundlesOptions, jobBundles } from './bundles.ts';
import type { LocalFunction } from './lambda/sandbox.ts';
import { MappingSet } from './mapping-set.ts';
import { ChangelogMapping, type ItemPut } from './mappings/changelog-mapping.ts';
import { allCaughtUp, totalSteps } from './mappings/mapping.ts';
import { MappingState } from './mappings/mapping-state.ts';
import { type Failure, type RetryOptions, retry } from './mappings/retry.ts';
import type { LocalRegion } from './region.ts';
import type { Variables } from './services/environment.ts';
import { ensureStream, ensureTable } from './services/resources.ts';
import { HOST_KEY } from './services/shard-limits.ts';
import type { Usage } from './services/usage.ts';
import { type AfterStep, Stack } from './stack.ts';

export interface LocalDeploymentOptions extends Omit<BundlesOptions, 'destinations'> {
  /** Prefixes every stream, table and function. */
  readonly name: string;
  /** For each input and shuffle. One by default. An output always has one, so that it reads back in order. */
  readonly shards?: number;
  /** Streams that exist already, by the name of their input or output. Any other is created. */
  readonly streams?: Readonly<Record<string, string>>;
  /** A minute by default. */
  readonly flushEveryMs?: number;
  /** The primary, then its peers, all on one `LocalNetwork`. None by default. */
  readonly regions?: readonly string[];
  /** With `regions`, the records between tickers. As on AWS by default. */
  readonly tickerRecords?: number;
  /** Variables for the functions that run the handler module. None by default. */
  readonly environment?: Variables;
  /** Inputs that get no mapping, because the caller hands their batches to the router. None by default. */
  readonly unmapped?: readonly string[];
  /** Whether each group is kept to one sandbox, as it is by default. */
  readonly reserveConcurrency?: boolean;
  /** Calls the group's own function even where the router could run it. Off by default. */
  readonly keepsHop?: boolean;
  /** Inputs that are read with enhanced fan-out. None by default. */
  readonly fanOut?: readonly string[];
  /** How long a new Kinesis mapping takes to start, which on AWS may be minutes. No time by default. */
  readonly mappingsStartAfterMs?: number;
  /** Called after each step of a deploy. If it throws, that step has failed. */
  readonly afterStep?: AfterStep;
  /** Told of each failed batch or flush, before it is retried. */
  readonly onFailure: (failure: Failure) => void;
}

const SCHEDULED: readonly Role[] = ['flush', 'replicator', 'standby'];

/** One job in a local region: what the `StreamJob` construct and CloudFormation make of it on AWS. */
export class LocalDeployment {
  readonly name: string;
  readonly streams: Streams;
  readonly tables: Tables;
  readonly #region: LocalRegion;
  readonly #options: LocalDeploymentOptions;
  readonly #stopping = new AbortController();
  readonly #retryOptions: RetryOptions;
  readonly #changelog: ChangelogMapping;
  readonly #changelogState: MappingState;
  readonly #mappings: MappingSet;
  /** The mappings of the replicators, by destination. */
  readonly #replication: ReadonlyMap<string, MappingSet>;
  readonly #stack: Stack;
  #schedule: NodeJS.Timeout | undefined;

  constructor(region: LocalRegion, options: LocalDeploymentOptions) {
    this.name = options.name;
    const credentials = { ...region.config.credentials, accessKeyId: HOST_KEY };
    this.streams = kinesisStreams({ ...region.config, credentials });
    this.tables = dynamoTables(options.name, region.config);
    this.#region = region;
    this.#options = options;
    this.#retryOptions = { signal: this.#stopping.signal, onFailure: options.onFailure };
    this.#stack = new Stack(region.lambda, options.afterStep);

    const { name, regions, fanOut, mappingsStartAfterMs: startsAfterMs } = options;
    const common = { ...this.#retryOptions, region, streams: this.streams, fanOut, startsAfterMs };
    const mappingsTo = (target: string): MappingSet => new MappingSet({ ...common, functionName: target });
    this.#mappings = mappingsTo(functionName(name, 'router'));
    this.#replication = new Map(regions?.map((to) => [to, mappingsTo(replicatorFunctionName(name, to))]));
    const changelogArn = `arn:aws:dynamodb:${region.config.region}:000000000000:table/${tableName(name, 'changelog')}/stream/0`;
    const state = new MappingState(functionName(name, 'materializer'), changelogArn);
    this.#changelogState = state;
    this.#changelog = new ChangelogMapping({ ...this.#retryOptions, name, state, functions: region.lambda });

    const notice = (put: ItemPut): void => this.#changelog.notice(put);
    region.on('itemPut', notice);
    this.#stopping.signal.addEventListener('abort', () => region.off('itemPut', notice));
  }

  /** The Kinesis stream of an input, shuffle or output. An input's is the one that producers write to. */
  streamOf(name: string): string {
    return new Map(Object.entries(this.#options.streams ?? {})).get(name) ?? `${this.name}_${name}`;
  }

  /** How many of an input's records the router has accepted. */
  delivered(input: string): number {
    return this.#mappings.get(input)?.delivered ?? 0;
  }

  usage(): (FunctionSpec & { readonly usage: Usage })[] {
    return this.#specs().map((spec) => ({ ...spec, usage: this.#region.meter.of(spec.name) }));
  }

  /** Creates the tables and streams that are missing. `deploy` does too; call this to fill a stream before it. */
  async provision(plan: Plan): Promise<void> {
    const { config } = this.#region;
    const isInput = (name: string): boolean => plan.inputs.some((input) => input.name === name);
    const shardsOf = (name: string): number => (isInput(name) ? (this.#options.shards ?? 1) : 1);
    const { streams, regions } = this.#wire(plan);
    const all = [...Object.entries(streams), ...Object.entries(regions?.origins ?? {})];
    await Promise.all([
      ...TABLE_ROLES.map((role) => ensureTable(config, tableName(this.name, role))),
      ...all.map(([name, stream]) => ensureStream(config, stream, shardsOf(name))),
    ]);
  }

  /** Bundles the handler module at the absolute path `entry`, as the options say, under `directory`, and deploys it. */
  deployModule(entry: string, plan: Plan, directory: string = this.#region.directory): Promise<void> {
    return this.deploy(plan, jobBundles(entry, plan, directory, this.#options));
  }

  /** Deploys a plan, or replaces the running one. If any step fails, it rolls back as CloudFormation would. */
  async deploy(plan: Plan, bundles: Bundles, destinations?: Deployment['destinations']): Promise<void> {
    const deployment = this.#wire(plan, destinations);
    // Everything is built first, so that a module that doesn't build never leaves a new epoch without its functions.
    const functions = functionSpecs(deployment).map((spec) => this.#functionOf(deployment, spec, bundles));
    await this.provision(plan);
    const mapped = plan.inputs.filter(({ name }) => !this.#options.unmapped?.includes(name));
    const inputs = Object.fromEntries(mapped.map(({ name }) => [name, streamOf(deployment, name)]));
    const mappings = new Map([[this.#mappings, inputs]]);
    for (const set of this.#replication.values()) mappings.set(set, deployment.regions?.origins ?? {});
    const { restoreFrom } = this.#options;
    const isFirst = this.#stack.deployment === undefined;
    await this.#stack.update({ deployment, functions, mappings, restoreFrom });
    this.#region.mappings.add(this.#changelogState);
    for (let isRestoring = isFirst && restoreFrom !== undefined; isRestoring; ) {
      isRestoring = ((await this.flush({ checkPause: true })) as FlushReply).isRestoring === true;
    }
  }

  /** Deletes the functions and mappings, as `cdk destroy` would. The tables and streams are retained. */
  destroy(): void {
    this.stop();
    this.#stack.destroy();
    this.#region.mappings.delete(this.#changelogState);
  }

  /** Fires each scheduled function now, and from then on as its schedule would. */
  startSchedule(): void {
    const fire = (): void => {
      for (const spec of this.#specs().filter(({ role }) => SCHEDULED.includes(role))) void this.#tick(spec);
    };
    clearInterval(this.#schedule);
    this.#schedule = setInterval(fire, Math.max(SCHEDULE_MS, this.#flushEveryMs)).unref();
    fire();
  }

  /** One round of flush, which is reported if it fails and not retried. */
  async flushOnce(): Promise<void> {
    for (const spec of this.#specs().filter(({ role }) => role === 'flush')) await this.#tick(spec, { once: true });
  }

  /** Invokes flush, retrying until it succeeds, and gives its reply. `{ once: true }` runs a single round. */
  flush(event: object): Promise<unknown> {
    return this.#invokeWithRetries('flush', functionName(this.name, 'flush'), event);
  }

  /** Does once what the standby function's schedule would, retrying until it succeeds. */
  async attend(): Promise<void> {
    await this.#invokeWithRetries('the standby function', functionName(this.name, 'standby'), {});
  }

  /** Resolves when `destination` has all that was in this region's input streams at this call, and a ticker after it. */
  async replicatedTo(destination: string): Promise<void> {
    await allCaughtUp(this.#replication.get(destination)?.all ?? []);
    await this.#invokeWithRetries(`the ticker for ${destination}`, replicatorFunctionName(this.name, destination), {});
  }

  /** Resolves when all that was in the inputs at this call, and all that it put into shuffles, has been accepted. */
  async caughtUp(): Promise<void> {
    await allCaughtUp([...this.#mappings.all, this.#changelog]);
    this.#stopping.signal.throwIfAborted();
  }

  /** Ends the input: closes every window and fires pending timers, through every shuffle. */
  async finish(): Promise<void> {
    await this.caughtUp();
    let settled = false;
    while (!settled) {
      const before = totalSteps(this.#mappings.all);
      const { busy } = (await this.flush({ finish: true })) as { busy: boolean };
      await this.caughtUp();
      // What a shuffle delivered after the flush may have opened a window that only another flush will close.
      settled = !busy && totalSteps(this.#mappings.all) === before;
    }
  }

  /** Stops the mappings and the schedule. The functions and the data last as long as the region. */
  stop(): void {
    clearInterval(this.#schedule);
    this.#stopping.abort();
  }

  get #flushEveryMs(): number {
    return this.#options.flushEveryMs ?? DEFAULT_FLUSH_EVERY_MS;
  }

  #wire(plan: Plan, destinations?: Deployment['destinations']): Deployment {
    const { name } = this;
    const { regions: all, tickerRecords = DEFAULT_TICKER_RECORDS } = this.#options;
    const streams = Object.fromEntries(
      streamNames(plan, destinations).map((stream) => [stream, this.streamOf(stream)]),
    );
    const deployment = { name, plan, streams, ...(destinations && { destinations }), flushEveryMs: this.#flushEveryMs };
    const { shards = 1, keepsHop } = this.#options;
    if (all === undefined) return shards === 1 && !keepsHop ? colocated(deployment) : deployment;
    const inputs = plan.inputs.filter(({ kind }) => kind === 'stream').map((input) => input.name);
    const merged = Object.fromEntries(inputs.map((input) => [input, mergedStreamName(name, input)]));
    const origins = Object.fromEntries(inputs.map((input) => [input, this.streamOf(input)]));
    const regions = { self: this.#region.config.region, all, origins, tickerRecords };
    return { ...deployment, streams: { ...streams, ...merged }, regions };
  }

  #specs(): FunctionSpec[] {
    const { deployment } = this.#stack;
    return deployment ? functionSpecs(deployment) : [];
  }

  #invokeWithRetries(what: string, name: string, event: object): Promise<unknown> {
    return retry(what, () => this.#region.lambda.invoke(name, event), this.#retryOptions);
  }

  /** As on AWS, a failed tick is not retried: the next does all that it would have. */
  async #tick({ name, role }: FunctionSpec, event: FlushEvent = {}): Promise<void> {
    try {
      await this.#region.lambda.invoke(name, event);
    } catch (error) {
      if (this.#stopping.signal.aborted) return;
      this.#options.onFailure({ what: role, message: messageOf(error), attempts: 1, elapsedMs: 0 });
    }
  }

  #functionOf(deployment: Deployment, spec: FunctionSpec, bundles: Bundles): LocalFunction {
    return {
      name: spec.name,
      label: spec.group === undefined ? spec.role : `group ${spec.group}`,
      bundle: bundles(spec.role),
      memoryMb: spec.memoryMb,
      timeoutMs: spec.timeoutMs,
      environment: { ...(runsModule(spec.role) && this.#options.environment), ...environmentOf(deployment, spec) },
      concurrency: spec.role === 'group' && this.#options.reserveConcurrency !== false ? 1 : undefined,
    };
  }
}
