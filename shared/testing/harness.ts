import { diskFolder } from '../adapters/disk-folder.ts';
import { declaredWindowOf, streamNameOf } from '../api/graph-source.ts';
import type { Job } from '../api/job.ts';
import type { Source } from '../api/source.ts';
import { SerialQueue } from '../async/serial-queue.ts';
import { type Administered, askCoordinator, eraseKeys } from '../client/admin.ts';
import { keysOf } from '../client/all-keys.ts';
import { JobReader } from '../client/job-reader.ts';
import { readOpenWindows } from '../client/read-windows.ts';
import { redriveLetters } from '../client/redrive.ts';
import { stateReader } from '../client/state-reader.ts';
import { readControl, type VersionedControl } from '../control/control.ts';
import type { Control } from '../formats/control.ts';
import type { DeadLetter } from '../formats/dead-letter.ts';
import { type Duration, durationMs } from '../graph/duration.ts';
import { graphOf, type JobGraph, type StateDefinition } from '../graph/graph.ts';
import type { Grouper } from '../graph/groupers.ts';
import type { Output, SharedStore, ValueReader, ValueState } from '../graph/handles.ts';
import type { OpenWindow, WindowDefinition, WindowResult } from '../graph/windows.ts';
import type { Table } from '../ports/table.ts';
import type { FlushEvent } from '../protocol/events.ts';
import { choosePoint, listPoints } from '../restore/plan-rewind.ts';
import { writeSnapshot } from '../snapshot/write-snapshot.ts';
import { endInput } from '../sources/ended-inputs.ts';
import { items } from '../values/items.ts';
import { toKey } from '../values/limits.ts';
import { checkLocalFolder, knownName, knownState, nameOf, timeOf } from './arguments.ts';
import { REPORT_IT } from './outputs.ts';
import { Producer } from './producer.ts';
import type { SendOptions, TestRun, Usage } from './types.ts';
import { DEPLOYMENT, type World } from './world.ts';

/** Idleness and time running on are worked out from the clock, so rounds that are skipped change no result. */
const MAX_FLUSHES_PER_ADVANCE = 120;

/** A job that never becomes quiet fails its test, where it would else hang it. */
const MAX_FLUSHES_UNTIL_QUIET = 1000;

const TIED_POINTS =
  "rewind() goes back only to the last deploy, since the test's clock has not moved since an earlier restore point. " +
  'To undo a bad deploy, call advance() between it and the fix.';

/** Drives a `World` as a test asks, one call at a time. */
export class Harness implements TestRun {
  readonly world: World;
  readonly #flushEveryMs: number;
  readonly #startedAt: number;
  #reader: JobReader;
  #graph: JobGraph;
  #deadLetters: DeadLetter[] = [];
  readonly #producer = new Producer();
  readonly #queue = new SerialQueue();

  constructor(world: World, graph: JobGraph) {
    this.world = world;
    this.#graph = graph;
    this.#flushEveryMs = world.provision(graph).flushEveryMs;
    this.#startedAt = world.time;
    this.#reader = this.#openReader();
  }

  send<T>(input: Source<unknown> | string, values: Iterable<T>, options?: SendOptions<T>): Promise<void> {
    return this.#step(async () => {
      await this.put(input, values, options);
      await this.world.settle();
    });
  }

  /** Puts records on a stream and delivers nothing. */
  async put<T>(input: Source<unknown> | string, values: Iterable<T>, options?: SendOptions<T>): Promise<void> {
    const { name, records } = await this.#producer.recordsFor(this.#graph, input, values, options);
    for (const record of records) this.world.streams.append(name, record);
  }

  end(input: Source<unknown> | string): Promise<void> {
    return this.#step(async () => {
      const name = knownName('input', streamNameOf(input) ?? input, this.#graph.inputs.keys());
      await endInput(this.world, this.world.provision(this.#graph), name);
      await this.world.settle();
      await this.#flushUntilQuiet({ once: true });
    });
  }

  advance(duration: Duration): Promise<void> {
    return this.#step(async () => {
      const { world } = this;
      const end = world.time + durationMs(duration, 'The argument of advance()');
      const times = this.scheduledUntil(end);
      if (times.length === 0) await world.settle();
      for (const time of times) {
        world.time = time;
        await this.#flushUntilQuiet({ once: true });
      }
      world.time = end;
    });
  }

  /** The times at which the schedule is to run, from now until `end`. */
  scheduledUntil(end: number): number[] {
    const roundAt = (time: number): number => Math.floor((time - this.#startedAt) / this.#flushEveryMs);
    const before = roundAt(this.world.time);
    const rounds = roundAt(end) - before;
    const length = Math.min(rounds, MAX_FLUSHES_PER_ADVANCE);
    return Array.from(
      { length },
      (_, at) => this.#startedAt + (before + Math.ceil(((at + 1) * rounds) / length)) * this.#flushEveryMs,
    );
  }

  /** One run of the schedule, with the clock where it is. */
  flush(): Promise<void> {
    return this.#step(() => this.#flushUntilQuiet({ once: true }));
  }

  /** The test's own reads lose their cache too, as those of a function that calls `readState` would. */
  crash(): Promise<void> {
    return this.#step(async () => {
      this.world.functions.crash();
      this.#reader = this.#openReader();
    });
  }

  reshard(input: Source<unknown> | string, shards: number): Promise<void> {
    return this.#step(async () => {
      const name = knownName('input or keyBy', streamNameOf(input) ?? input, this.world.mappings.keys());
      this.world.streams.reshard(name, shards);
      await this.world.settle();
    });
  }

  regroup(grouper: Grouper): Promise<void> {
    return this.#step(() => this.#deploy({ ...this.#graph, grouper }));
  }

  upgrade(job: Job): Promise<void> {
    return this.#step(() => this.#deploy(graphOf(job)));
  }

  finish(): Promise<void> {
    return this.#step(async () => {
      await this.world.settle();
      if (this.failure() === undefined) await this.#flushUntilQuiet({ finish: true });
      const failure = this.failure();
      if (failure) throw failure;
      await this.world.functions.shutDown();
    });
  }

  output<T>(output: Output<T> | string): T[] {
    const name = this.outputName(output);
    if (this.failure() === undefined) this.world.outputs.checkOrderRestored(name);
    return this.world.outputs.delivered(name).map(([, json]) => JSON.parse(json));
  }

  outputName<T>(output: Output<T> | string): string {
    return knownName('output', nameOf(output), this.world.outputs.names);
  }

  deadLetters(): DeadLetter[] {
    return structuredClone(this.#deadLetters);
  }

  redrive(): Promise<void> {
    return this.#step(async () => {
      await this.world.settle(() => redriveLetters(this.#reader, this.#operated.functions, { name: DEPLOYMENT }));
    });
  }

  rewind(time: number | Date | string): Promise<void> {
    return this.#step(async () => {
      const { world } = this;
      const control = await this.#control();
      const to = timeOf(time, 'The argument of rewind()');
      const ports = { state: this.#unmetered(world.state), clock: world };
      const { id, at } = await choosePoint(ports, control, to);
      const tied = (await listPoints(ports, control)).filter((point) => point.at === at);
      if (at === world.time && tied.length > 1) world.log.warn(TIED_POINTS);
      await world.settle(() =>
        askCoordinator(this.#operated, { kind: 'rewind', point: id, revision: control.revision ?? 0 }),
      );
      await this.#flushUntilQuiet({ once: true, catchUp: true });
    });
  }

  /** Runs flush until a restore has finished, and all that is behind the mappings has been read. */
  catchUp(): Promise<void> {
    return this.#step(() => this.#flushUntilQuiet({ once: true, catchUp: true }));
  }

  snapshot(folder: string): Promise<void> {
    return this.#step(async () => {
      checkLocalFolder(folder, 'The argument of snapshot()');
      const { changelog, state, streams, random } = this.world;
      const clock = { now: () => this.world.time, sleep: async (): Promise<void> => undefined };
      const { deployment } = await this.#control();
      await writeSnapshot({ changelog, state, streams, random, clock }, deployment, diskFolder(folder));
    });
  }

  erase(key: string): Promise<void> {
    return this.#step(async () => {
      const keys = [toKey(key, 'The key to erase')];
      await this.world.settle(() => eraseKeys(this.#operated, keys));
    });
  }

  get<T>(state: ValueState<T> | SharedStore<T> | string, key: string): Promise<T | undefined> {
    return this.#queue.run(() => {
      const definition = knownState(this.#graph, 'valueState or sharedStore', state, ['value', 'shared']);
      return this.read<ValueReader<T>>(definition, key).get();
    });
  }

  read<Reader>(state: { readonly name: string }, key?: string): Reader {
    return stateReader(this.#reader, this.#stateNamed(state), key) as Reader;
  }

  keys(state: { readonly name: string } | string): Promise<string[]> {
    return this.#queue.run(async () => {
      const keys = await items(() => keysOf(this.#reader, this.#stateNamed(state))).toArray();
      return keys.sort();
    });
  }

  windows<R>(window: Source<WindowResult & { value: R }> | string, key: string): Promise<OpenWindow<R>[]> {
    return this.#queue.run(async () => {
      const named = declaredWindowOf(window)?.definition ?? (window as string);
      const definition = knownState<WindowDefinition>(this.#graph, 'window', named, ['window']);
      return (await readOpenWindows(this.#reader, definition, key)) as OpenWindow<R>[];
    });
  }

  failure(): Error | undefined {
    return this.world.retrier.failure;
  }

  usage(): Usage {
    const { writeUnits, readUnits, requests } = this.world.meter;
    return { writeUnits, readUnits, requests, invocations: this.world.functions.invocations };
  }

  /** The job as an operator reaches it, who runs a command again if a fault interrupts it. */
  get #operated(): Administered {
    const { world } = this;
    const invoke = async (name: string, payload: object): Promise<unknown> => {
      let reply: unknown;
      const call = async (): Promise<void> => {
        reply = await world.functions.invoke(name, payload);
      };
      if (!(await world.retrier.retry(call))) throw this.failure();
      return reply;
    };
    return { name: DEPLOYMENT, state: world.state, functions: { invoke } };
  }

  async #control(): Promise<Control> {
    const { control } = (await readControl(this.#unmetered(this.world.state))) as VersionedControl;
    return control;
  }

  #stateNamed(state: { readonly name: string } | string): StateDefinition {
    return knownState(this.#graph, 'state', state, ['value', 'map', 'list', 'set', 'shared']);
  }

  /** What a test reads is no part of the job's bill. A memory table meters each call before it returns. */
  #unmetered(table: Table): Table {
    const { meter } = this.world;
    const free = <T>(read: () => T): T => {
      const before = { ...meter };
      const result = read();
      Object.assign(meter, before);
      return result;
    };
    return {
      get: (key) => free(() => table.get(key)),
      getMany: (keys) => free(() => table.getMany(keys)),
      query: (range) => free(() => table.query(range)),
    } as Table;
  }

  async #deploy(graph: JobGraph): Promise<void> {
    await this.world.settle(() => this.world.deploy(graph));
    this.#graph = graph;
    // What was stuck while the old code ran gets a fresh try.
    if (this.failure()) await this.world.settle();
  }

  async #flushUntilQuiet(event: FlushEvent): Promise<void> {
    const { world } = this;
    for (let flushes = 0, isBusy = true; isBusy; flushes++) {
      if (flushes === MAX_FLUSHES_UNTIL_QUIET) {
        throw new Error(`The job still had work after ${flushes} flushes with no new record. ${REPORT_IT}`);
      }
      const before = world.mappedPuts;
      const reply = await world.settle(() => world.flush(event));
      // Flush's reply misses frames that a tick sent before it failed, or that handling other frames sent.
      const hasMore = reply?.busy === true || reply?.behindSince !== undefined || world.mappedPuts > before;
      // Batches wait for a restore, so their failures don't end it.
      isBusy = reply?.isRestoring === true || (hasMore && this.failure() === undefined);
    }
  }

  #openReader(): JobReader {
    const { changelog, state } = this.world;
    return new JobReader({ changelog: this.#unmetered(changelog), state: this.#unmetered(state) }, DEPLOYMENT);
  }

  /** `deadLetters()` is synchronous, so the letters are read after each step. */
  #step(work: () => Promise<void>): Promise<void> {
    return this.#queue.run(async () => {
      try {
        await work();
      } finally {
        await this.readDeadLetters();
      }
    });
  }

  async readDeadLetters(): Promise<void> {
    const read = async (): Promise<void> => {
      const letters: DeadLetter[] = [];
      for await (const letter of this.#reader.deadLetters()) letters.push(letter);
      this.#deadLetters = letters.sort((a, b) => a.at - b.at || bySequence(a, b));
    };
    // Tables too damaged to read have already stopped the job, with the same error.
    await read().catch(() => undefined);
  }
}

/** Sequence numbers are all of one length here, and rise across a stream's shards. */
function bySequence({ sequence: a = '~' }: DeadLetter, { sequence: b = '~' }: DeadLetter): number {
  return Number(a > b) - Number(a < b);
}
