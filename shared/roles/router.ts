import { allOrFirstFailure } from '../async/waiting.ts';
import { readControl } from '../control/control.ts';
import { addressDiscards, addressRetries } from '../dead-letters/address-retries.ts';
import { type Deployment, streamOf } from '../deploy/wiring.ts';
import { Colocation, type HostedGroup } from '../dispatch/colocation.ts';
import { Dispatcher, type DispatchOptions } from '../dispatch/dispatcher.ts';
import type { Delivered } from '../dispatch/unblocker.ts';
import { isStandby } from '../formats/control.ts';
import { copiesIn } from '../formats/regions.ts';
import type { JobGraph } from '../graph/graph.ts';
import { repack } from '../ingest/forms/fan-out.ts';
import { checkPlanDescribes } from '../plan/make-plan.ts';
import { coversEveryHash } from '../plan/partitions.ts';
import { tableInputs } from '../plan/placement.ts';
import type { PlannedInput } from '../plan/plan.ts';
import { type KinesisEvent, sourceOf } from '../ports/events.ts';
import type { Deadline, LambdaContext } from '../ports/functions.ts';
import type { Ports } from '../ports/index.ts';
import type { GroupReply } from '../protocol/calls.ts';
import type { ReadAgainEvent, RedriveEvent, RouterEvent } from '../protocol/events.ts';
import { runsByLane } from '../regions/copies.ts';
import { sourcesOf } from '../regions/origin-sources.ts';
import { replay } from '../regions/replay.ts';
import { indexBatch } from '../regions/stored-index.ts';
import type { Sources } from '../sources/probe.ts';
import { UnfinishedError } from '../sources/read-again.ts';
import type { Skips } from '../stalls/blockers.ts';
import { RouterStalls } from '../stalls/router-stalls.ts';
import type { GroupOptions } from './group.ts';

export type CreateGroup = (options: Omit<GroupOptions, 'cacheBytes'>) => HostedGroup;

/** Handles each shard's batches, and returns only when every group has committed and published its part. */
export class Router {
  readonly #graph: JobGraph;
  readonly #deployment: Deployment;
  readonly #ports: Ports;
  readonly #dispatcher: Dispatcher;
  readonly #stalls: RouterStalls;
  readonly #group: HostedGroup | undefined;
  readonly #colocation: Colocation | undefined;
  /** Whether a colocated job's stream had one open shard, when this sandbox last had reason to look. */
  #hadOneShard: boolean | undefined;

  constructor(graph: JobGraph, deployment: Deployment, ports: Ports, buildId = '', createGroup?: CreateGroup) {
    checkPlanDescribes(deployment.plan, graph);
    this.#graph = graph;
    this.#deployment = deployment;
    this.#ports = ports;
    const name = deployment.plan.groups[0]?.name ?? '';
    this.#group = deployment.isColocated && createGroup?.({ graph, deployment, name, buildId, ports });
    this.#colocation = this.#group && new Colocation(deployment, this.#group, ports);
    const functions = this.#colocation ?? ports.functions;
    const openSources = (): Sources => sourcesOf(deployment, ports);
    this.#dispatcher = new Dispatcher(graph, deployment, { ...ports, functions, openSources }, buildId);
    this.#stalls = new RouterStalls(deployment, ports);
  }

  async handle(event: RouterEvent, deadline: Deadline, context: LambdaContext): Promise<GroupReply | undefined> {
    if (this.#colocation === undefined) return this.#handle(event, deadline);
    const invocation = { hasOneShard: await this.#hasOneShard(event), isBatch: 'Records' in event, deadline, context };
    return this.#colocation.during(invocation, () => this.#handle(event, deadline));
  }

  async stop(): Promise<void> {
    await this.#group?.stop();
  }

  async #handle(event: RouterEvent, deadline: Deadline): Promise<GroupReply | undefined> {
    if ('groupCall' in event) return this.#colocation?.answer(event.groupCall);
    if ('letters' in event) await this.#redrive(event, deadline);
    else if ('replay' in event) await this.#replay(deadline);
    else if ('readAgain' in event) await this.#readAgain(event, deadline);
    else await this.#handleBatch(event, deadline);
    return undefined;
  }

  /** If the shards can't be listed the job does without colocation, and whatever needs the list reports the failure. */
  async #hasOneShard(event: RouterEvent): Promise<boolean> {
    const { name } = this.#deployment.plan.inputs[0] as PlannedInput;
    const first = 'Records' in event ? event.Records[0] : undefined;
    try {
      if (first) this.#hadOneShard = coversEveryHash(await this.#dispatcher.describe(name, sourceOf(first).shard));
      this.#hadOneShard ??= (await sourcesOf(this.#deployment, this.#ports).list(name)).some(
        (shard) => shard.open && coversEveryHash(shard),
      );
      return this.#hadOneShard;
    } catch {
      return false;
    }
  }

  async #handleBatch(event: KinesisEvent, deadline: Deadline): Promise<void> {
    const [first] = event.Records;
    if (first === undefined) return;
    const { stream, shard } = sourceOf(first);
    const { plan } = this.#deployment;
    const inputs = plan.inputs.filter(({ name }) => streamOf(this.#deployment, name) === stream);
    if (inputs.length === 0) {
      throw new Error(`Job "${plan.job}" has no input on stream "${stream}". The batch waits for a deploy that has.`);
    }
    await allOrFirstFailure(
      inputs.map((input) =>
        this.#stalls.watch({ input, shard, event }, (skips) => this.#route(input, shard, event, deadline, skips)),
      ),
    );
  }

  async #route(
    { name, kind }: PlannedInput,
    shard: string,
    event: KinesisEvent,
    deadline: Deadline,
    skips: Skips,
  ): Promise<void> {
    const { regions } = this.#deployment;
    if (regions && kind === 'stream') await indexBatch(this.#ports, name, shard, copiesIn(name, event));
    const options = await this.#dispatchOptions(deadline, skips);
    if (options === undefined) return;
    await this.#dispatcher.inOneRevision(options, (inRevision) => {
      if (kind === 'shuffle') return this.#dispatcher.routeFrames(name, shard, event, inRevision);
      if (regions) return this.#routeCopies(name, event, inRevision);
      const batch = repack(event);
      return this.#dispatcher.route(name, shard, { ...batch, via: batch.unpacked ? 'fan-out' : 'mapping' }, inRevision);
    });
  }

  /** Tables and rules come first, so that records find no less in them than they did the first time. */
  async #readAgain(
    { readAgain: { shards, frames }, through, forMs }: ReadAgainEvent,
    deadline: Deadline,
  ): Promise<void> {
    const spareMs = Math.max(0, deadline.remainingMs() - forMs);
    const options = await this.#dispatchOptions({ remainingMs: () => deadline.remainingMs() - spareMs });
    if (options === undefined) return;
    const goOnNextTime = (error: unknown): void => {
      if (!(error instanceof UnfinishedError)) throw error;
    };
    const run = (reread: (inRevision: DispatchOptions) => Promise<void>): Promise<void> =>
      this.#dispatcher.inOneRevision(options, reread).catch(goOnNextTime);
    const readShard = (lane: Delivered): Promise<void> =>
      run((inRevision) => this.#dispatcher.readShardAgain(lane, through, inRevision));
    const readTable = async (input: string): Promise<void> => {
      // Flush names no child shard until its parent is drained. A listing has them all, with parents first.
      for (const { id } of await sourcesOf(this.#deployment, this.#ports).list(input)) {
        await readShard({ input, shard: id });
      }
    };
    const tables = tableInputs(this.#deployment.plan);
    if (shards.length > 0) await allOrFirstFailure(tables.map(readTable));
    await allOrFirstFailure([
      ...shards.filter(({ input }) => !tables.includes(input)).map(readShard),
      ...frames.map((missing) => run((inRevision) => this.#dispatcher.readFramesAgain(missing, inRevision))),
    ]);
  }

  /** All lanes are routed at once, since a child shard's lane waits for its parent's. */
  async #routeCopies(input: string, event: KinesisEvent, options: DispatchOptions): Promise<void> {
    const lanes = await runsByLane(this.#ports.state, copiesIn(input, event));
    await allOrFirstFailure(
      [...lanes].map(async ([lane, runs]) => {
        for (const run of runs) await this.#dispatcher.route(input, lane, run, options);
      }),
    );
  }

  #replay(deadline: Deadline): Promise<void> {
    return replay(this.#ports, this.#deployment, deadline, async (input, batch) => {
      const options = await this.#dispatchOptions(deadline);
      if (options === undefined)
        throw new Error('This region has yielded to another, so it has nothing to read again.');
      await this.#routeCopies(input, batch, options);
    });
  }

  /** Undefined in a standby, which routes nothing. Once a failover has begun, batches wait for its epoch. */
  async #dispatchOptions(deadline: Deadline, skips?: Skips): Promise<DispatchOptions | undefined> {
    const { control } = (this.#deployment.regions && (await readControl(this.#ports.state))) ?? {};
    if (control === undefined) return { deadline, skips };
    const isResting = isStandby(control) && control.opening === undefined;
    return isResting ? undefined : { deadline, skips, epoch: control.opening ?? control.epoch };
  }

  /** A letter is deleted only once its values are committed, which may be in another group. */
  async #redrive({ letters, discard }: RedriveEvent, deadline: Deadline): Promise<void> {
    const { plan } = this.#deployment;
    const retries = discard ? new Map() : await addressRetries(this.#graph, plan, letters, this.#ports);
    await this.#dispatcher.inOneRevision({ deadline }, async (options) => {
      await this.#dispatcher.send(retries, options);
      await this.#dispatcher.send(addressDiscards(plan, letters), options);
    });
  }
}
