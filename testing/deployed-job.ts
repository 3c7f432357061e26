import { setTimeout } from 'node:timers/promises';
import { clipped } from '../cli/terminal/text.ts';
import { dynamoTables } from '../shared/adapters/aws/dynamodb.ts';
import { kinesisWithoutRepeats } from '../shared/adapters/aws/kinesis.ts';
import { lambdaFunctions } from '../shared/adapters/aws/lambda.ts';
import { systemClock, systemRandom } from '../shared/adapters/system.ts';
import type { Job } from '../shared/api/job.ts';
import type { Source } from '../shared/api/source.ts';
import { JobReader } from '../shared/client/job-reader.ts';
import { readCurrentStalls } from '../shared/client/stalls.ts';
import { stateReader } from '../shared/client/state-reader.ts';
import { readStatus } from '../shared/client/status.ts';
import { functionName, streamOf } from '../shared/deploy/wiring.ts';
import type { DeadLetter } from '../shared/formats/dead-letter.ts';
import { checkFunction, checkOptions } from '../shared/graph/checks.ts';
import { durationMs } from '../shared/graph/duration.ts';
import { graphOf, type JobGraph } from '../shared/graph/graph.ts';
import type { Output, SharedStore, ValueReader, ValueState } from '../shared/graph/handles.ts';
import type { Ports } from '../shared/ports/index.ts';
import { putBatches } from '../shared/ports/streams.ts';
import { knownName, knownState, nameOf } from '../shared/testing/arguments.ts';
import { Producer } from '../shared/testing/producer.ts';
import type { SendOptions } from '../shared/testing/types.ts';
import { items } from '../shared/values/items.ts';
import { isCaughtUp, isPublished } from './caught-up.ts';
import { explainWait } from './explain-wait.ts';
import { StreamReader } from './stream-reader.ts';
import type { Target } from './target.ts';
import type { TestDeployment, WaitOptions } from './types.ts';
import { type Version, versionOf } from './version.ts';

const POLL_MS = 250;

const MAX_SHOWN_LENGTH = 300;

/** Drives a deployed job as a test asks, through AWS's APIs alone. */
export class DeployedJob implements TestDeployment {
  readonly name: string;
  readonly #target: Target;
  readonly #ports: Omit<Ports, 'watchdog' | 'log' | 'metrics'>;
  readonly #reader: JobReader;
  readonly #streams: StreamReader;
  readonly #producer = new Producer();
  #version: Version;
  #upgradedAt = 0;
  #destroyed: Promise<void> | undefined;

  constructor(name: string, target: Target, version: Version) {
    const { config } = target;
    this.name = name;
    this.#target = target;
    this.#version = version;
    const services = {
      ...dynamoTables(name, config),
      streams: kinesisWithoutRepeats(config),
      functions: lambdaFunctions(config),
    };
    this.#ports = { ...services, clock: systemClock, random: systemRandom };
    this.#reader = new JobReader(this.#ports, name);
    this.#streams = new StreamReader(this.#ports.streams);
  }

  async start(): Promise<void> {
    await this.#target.deploy(this.#version);
    // Each task learns its shards from this. A bundle that can't start fails here, and not as a wait that runs out.
    await this.#flush();
  }

  async send<T>(input: Source<unknown> | string, values: Iterable<T>, options?: SendOptions<T>): Promise<void> {
    this.#checkAlive();
    const { name, records } = await this.#producer.recordsFor(this.#graph, input, values, options);
    const stream = await this.#streamOf(name);
    for (const batch of putBatches(records)) {
      const stored = await this.#ports.streams.put(stream, batch);
      // To send the refused ones again would put them out of order, which could make them late.
      if (stored.includes(false))
        throw new Error(`Kinesis refused some records of "${name}". Give the test more shards.`);
    }
  }

  async waitForOutput<T>(
    output: Output<T> | string,
    isDone: (rows: T[]) => boolean | Promise<boolean>,
    options: WaitOptions = {},
  ): Promise<T[]> {
    this.#checkAlive();
    const name = knownName('output', nameOf(output), this.#graph.outputs.keys());
    const { kind } = this.#graph.outputs.get(name) ?? {};
    if (kind === 'sink') throw new TypeError(`"${name}" is a sink, so it can't be read back. Look where it writes.`);
    checkFunction(isDone, 'The second argument of waitForOutput()');
    checkOptions(options, ['timeout'], 'waitForOutput()');
    const { timeout } = options;
    const limitMs = timeout === undefined ? undefined : durationMs(timeout, 'waitForOutput(): timeout');
    const stream = await this.#streamOf(name);

    let rows: T[] = [];
    const isReady = async (): Promise<boolean> => {
      const records = [...(await this.#streams.read(stream)).values()].flat();
      rows = records.map(({ data }) => JSON.parse(Buffer.from(data).toString()));
      return isDone(rows);
    };
    const has = (): string =>
      rows.length === 0
        ? 'no values'
        : `${rows.length}, the last of which is ${clipped(JSON.stringify(rows.at(-1)), MAX_SHOWN_LENGTH)}`;
    await this.#waitUntil(
      isReady,
      () => `Output "${name}" never had what the test waits for. It has ${has()}.`,
      limitMs,
    );
    return rows;
  }

  async get<T>(state: ValueState<T> | SharedStore<T> | string, key: string): Promise<T | undefined> {
    const definition = knownState(this.#graph, 'valueState or sharedStore', state, ['value', 'shared']);
    await this.#settle();
    return (stateReader(this.#reader, definition, key) as ValueReader<T>).get();
  }

  async deadLetters(): Promise<DeadLetter[]> {
    await this.#settle();
    return this.#letters();
  }

  async upgrade(job: Job, options: { readonly entry?: string } = {}): Promise<void> {
    checkOptions(options, ['entry'], 'upgrade()');
    const version = versionOf(job, options.entry ?? this.#version.entry, 'upgrade()');
    await this.#settle();
    await this.#target.deploy(version);
    this.#version = version;
    this.#upgradedAt = Date.now();
    // This shows each task any new shards. A job that is still stuck may fail it.
    await this.#flush().catch(() => undefined);
  }

  /** A field, so that it can be passed to a test runner's `afterAll` as it is. */
  readonly destroy = (): Promise<void> => {
    this.#destroyed ??= this.#target.destroy();
    return this.#destroyed;
  };

  get #graph(): JobGraph {
    return graphOf(this.#version.job);
  }

  async #streamOf(name: string): Promise<string> {
    return streamOf((await this.#reader.progress()).control.deployment, name);
  }

  #letters(): Promise<DeadLetter[]> {
    return items(() => this.#reader.deadLetters()).toArray();
  }

  async #flush(): Promise<void> {
    await this.#ports.functions.invoke(functionName(this.name, 'flush'), { once: true });
  }

  async #settle(): Promise<void> {
    this.#checkAlive();
    const isSettled = async (): Promise<boolean> => {
      if (await isCaughtUp(this.#reader, this.#streams)) {
        if (await isPublished(this.#reader, this.#ports.changelog)) return true;
        // It is a flush that marks a commit as published, and the schedule may not have begun.
        await this.#flush().catch(() => undefined);
      }
      return this.#isStuck();
    };
    await this.#waitUntil(isSettled, () => 'The job never handled all that was sent.');
  }

  /** A stall stays stored until a retry gets past it, so one from before an upgrade is at first not believed. */
  async #isStuck(): Promise<boolean> {
    const now = Date.now();
    const hasHadItsChance = now > this.#upgradedAt + this.#target.patienceMs / 2;
    const stalls = await readCurrentStalls(this.#reader, now);
    return stalls.some(({ stall }) => hasHadItsChance || stall.seenAt > this.#upgradedAt);
  }

  async #waitUntil(
    isDone: () => Promise<boolean>,
    problem: () => string,
    limitMs = this.#target.patienceMs,
  ): Promise<void> {
    const giveUpAt = Date.now() + limitMs;
    while (!(await isDone())) {
      if (Date.now() >= giveUpAt) {
        const reasons = explainWait(await readStatus(this.#reader, this.#ports), await this.#letters());
        throw new Error([`${problem()} The test waited ${limitMs / 1000} s.`, ...reasons].join('\n'));
      }
      await setTimeout(POLL_MS);
      this.#checkAlive();
    }
  }

  #checkAlive(): void {
    if (this.#destroyed === undefined) return;
    throw new Error(`The deployment "${this.name}" has been destroyed. Await each call before destroy().`);
  }
}
