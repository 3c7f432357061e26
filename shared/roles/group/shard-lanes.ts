import type { JobGraph } from '../../api/graph.ts';
import type { InputDefinition } from '../../api/inputs.ts';
import type { Deployment } from '../../deploy/wiring.ts';
import type { CursorsCall, Probe, Proof, TaskCursor } from '../../formats/calls.ts';
import type { InputOrigin } from '../../formats/control.ts';
import type { Lane } from '../../formats/progress.ts';
import { canFeed } from '../../plan/placement.ts';
import type { PlannedInput } from '../../plan/plan.ts';
import type { Shard } from '../../ports/streams.ts';
import { type SourcePorts, sourcesOf } from '../../regions/sources.ts';
import { Lineage } from '../../time/lineage.ts';
import { exactStart, probeOf } from '../../time/probe.ts';
import { applyProof } from '../../time/proofs.ts';
import type { Sources } from '../../time/sources.ts';
import type { Task } from './task.ts';

/** How a task stands to a shard: it has a lane for it, or else one of these. */
export type Standing = Readonly<Lane> | 'retired' | 'out-of-range' | 'held-back';

/** Keeps tasks' cursors in step with the shards of their streams. */
export class ShardLanes {
  readonly #ports: SourcePorts;
  readonly #sources: Sources;
  readonly #graph: JobGraph;
  readonly #deployment: Deployment;
  readonly #origins: readonly InputOrigin[];
  /** A shard's range never changes, so any listing will do for that. */
  readonly #lastListed = new Map<string, readonly Shard[]>();
  /** Lanes are opened and retired only by a listing that is newer than the cursor, so these last one turn. */
  readonly #fresh = new Set<string>();
  readonly #proofs = new Map<string, Proof>();

  constructor(ports: SourcePorts, graph: JobGraph, deployment: Deployment, origins: readonly InputOrigin[]) {
    this.#ports = ports;
    this.#sources = sourcesOf(deployment, ports);
    this.#graph = graph;
    this.#deployment = deployment;
    this.#origins = origins;
  }

  /** A lane that has never spoken holds the watermark too, so all are opened before time is first read. */
  async beginTurn(tasks: readonly Task[]): Promise<void> {
    this.#fresh.clear();
    this.#proofs.clear();
    for (const task of tasks) {
      for (const input of task.inputs) {
        if (input.kind === 'stream' && !task.cursor.hasLanes(input.name)) await this.#update(task, input);
      }
    }
  }

  originOf(input: string): InputOrigin {
    return this.#origins.find(({ name }) => name === input) as InputOrigin;
  }

  /** Opens the shard's lane if its ancestors prove to be drained. */
  async standing(task: Task, input: PlannedInput, id: string): Promise<Standing> {
    const open = (): Readonly<Lane> | undefined => {
      const lane = task.cursor.get(input.name, id);
      return lane?.guest ? undefined : lane;
    };
    const known = open();
    if (known) return known;
    const isIt = (shard: Shard): boolean => shard.id === id;
    const shard = this.#lastListed.get(input.name)?.find(isIt) ?? (await this.#list(input.name)).find(isIt);
    if (shard === undefined) return 'held-back';
    if (!canFeed(this.#deployment.plan, input, shard, task.partition)) return 'out-of-range';
    for (;;) {
      const ancestors = (await this.#update(task, input)).holdingBack(id);
      if (ancestors.length === 0) return open() ?? 'retired';
      const undrained = ancestors.filter(({ drained }) => !drained);
      for (const lane of undrained) await this.apply(task, await this.prove(lane), false);
      if (!undrained.some(({ drained }) => drained)) return 'held-back';
    }
  }

  async cursorsIn(tasks: readonly Task[], { input: name, shard }: CursorsCall): Promise<TaskCursor[]> {
    const cursors: TaskCursor[] = [];
    for (const task of tasks) {
      const input = task.input(name);
      if (input === undefined || (await this.standing(task, input, shard)) === 'retired') continue;
      const { cursor, handledAfter, handledDigest } = task.cursor.get(name, shard) ?? {};
      const from = exactStart(handledAfter, this.originOf(name).startAt);
      cursors.push({ partition: task.partition, cursor, handledAfter, handledDigest, from });
    }
    return cursors;
  }

  /** What flush should read past, for one task. */
  probesOf(task: Task): Probe[] {
    const lanes = task.inputs.flatMap(({ name, kind }) => (kind === 'stream' ? task.cursor.of(name) : []));
    return lanes.filter(({ guest }) => !guest).map((lane) => this.#probeOf(lane));
  }

  /**
   * When one idle lane speaks, others may have too, and it alone must not set the time. Each idle shard is asked again.
   * A shuffle's lane can't be, so it wakes until the next flush.
   */
  async reconsiderIdleness(tasks: readonly Task[]): Promise<void> {
    for (const task of tasks) {
      for (const { name, kind } of task.inputs) {
        for (const lane of task.cursor.of(name).filter(({ idleUntil }) => idleUntil !== undefined)) {
          const proof = kind === 'stream' ? await this.prove(lane).catch(() => undefined) : undefined;
          if (proof?.found !== 'nothing') task.cursor.edit(lane).idleUntil = undefined;
        }
      }
    }
  }

  async prove(lane: Readonly<Lane>): Promise<Proof> {
    const probe = this.#probeOf(lane);
    const id = JSON.stringify(probe);
    const proof = this.#proofs.get(id) ?? (await this.#sources.prove(probe));
    this.#proofs.set(id, proof);
    return proof;
  }

  async apply(task: Task, proof: Proof, finish: boolean): Promise<void> {
    const input = task.input(proof.input);
    if (input === undefined || task.cursor.get(proof.input, proof.shard) === undefined) return;
    applyProof(task.cursor, this.#graph.inputs.get(input.name) as InputDefinition, proof, finish);
    if (proof.found === 'the-end') await this.#update(task, input);
  }

  #probeOf(lane: Readonly<Lane>): Probe {
    return probeOf(lane, this.originOf(lane.input).startAt);
  }

  async #update(task: Task, input: PlannedInput): Promise<Lineage> {
    const feeds = (shard: Shard): boolean => canFeed(this.#deployment.plan, input, shard, task.partition);
    const lineage = new Lineage(input.name, task.cursor, await this.#list(input.name), feeds);
    lineage.update(this.#ports.clock.now(), this.originOf(input.name).deployedAt);
    return lineage;
  }

  async #list(input: string): Promise<readonly Shard[]> {
    if (!this.#fresh.has(input)) {
      this.#lastListed.set(input, await this.#sources.list(input));
      this.#fresh.add(input);
    }
    return this.#lastListed.get(input) ?? [];
  }
}
