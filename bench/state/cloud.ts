import { Meter } from '../../shared/adapters/memory/meter.ts';
import { MemoryTable } from '../../shared/adapters/memory/table.ts';
import { systemClock, systemRandom } from '../../shared/adapters/system.ts';
import { systemWatchdog } from '../../shared/adapters/watchdog.ts';
import {
  DEFAULT_FLUSH_EVERY_MS,
  type Deployment,
  functionSpecs,
  ROUTER_BATCH_SIZE,
  type Role,
} from '../../shared/deploy/wiring.ts';
import { graphOf } from '../../shared/graph/graph.ts';
import { makePlan } from '../../shared/plan/make-plan.ts';
import type { Ports } from '../../shared/ports/index.ts';
import { changelogEvent, kinesisEvent } from '../../shared/ports/mapping-events.ts';
import type { Shard, StreamRecord, Streams } from '../../shared/ports/streams.ts';
import { Coordinator } from '../../shared/roles/coordinator.ts';
import { Materializer } from '../../shared/roles/materializer.ts';
import { Router } from '../../shared/roles/router.ts';
import { CONTEXT, deadlineIn } from './deadline.ts';
import type { Reading } from './gauge.ts';
import { JOBS } from './jobs.ts';
import type { Remote } from './remote.ts';
import type { GroupSetting, Sandbox } from './sandbox.ts';

const SHARD: Shard = { id: 'shardId-000000000000', parents: [], firstHash: 0n, lastHash: 2n ** 128n - 1n, open: true };

/** Everything around the measured group: the other roles, the tables, and streams that keep nothing. */
export class Cloud {
  readonly meter = new Meter();
  readonly sandbox: Sandbox;
  /** How many records have been sent. */
  records = 0;
  readonly #setting: GroupSetting;
  readonly #deployment: Deployment;
  readonly #ports: Ports;
  readonly #router: Router;
  readonly #materializer: Materializer;
  #folding: Promise<void> = Promise.resolve();

  constructor(remote: Remote, setting: GroupSetting, receive: (output: unknown) => void) {
    const graph = graphOf(JOBS[setting.job]);
    const streams = { in: 'in', out: 'out' };
    this.sandbox = remote.use<Sandbox>('sandbox');
    this.#setting = setting;
    this.#deployment = { name: 'bench', plan: makePlan(graph), streams, flushEveryMs: DEFAULT_FLUSH_EVERY_MS };
    this.#ports = {
      changelog: new MemoryTable({ meter: this.meter, onWrite: ({ pk, wake }) => wake && this.#wake(pk) }),
      state: new MemoryTable({ meter: this.meter }),
      streams: passingTo(receive),
      functions: { invoke: (_name, payload) => this.sandbox.invoke(JSON.stringify(payload), this.#timeoutMs('group')) },
      clock: systemClock,
      watchdog: systemWatchdog,
      random: systemRandom,
      log: console,
      metrics: { record: () => undefined },
    };
    this.#router = new Router(graph, this.#deployment, this.#ports);
    this.#materializer = new Materializer(this.#ports);
    for (const port of ['changelog', 'state', 'streams'] as const) remote.serve(port, this.#ports[port]);
  }

  async deploy(): Promise<void> {
    const request = { deployment: this.#deployment, startAt: {} };
    await new Coordinator(this.#ports).deploy(request, deadlineIn(this.#timeoutMs('coordinator')));
    await this.sandbox.open(this.#deployment, this.#setting);
  }

  snapshot(folder: string): Promise<Reading> {
    return this.sandbox.snapshot(this.#deployment, folder);
  }

  /** Deploys from a snapshot that was taken after this many records. */
  async restore(folder: string, records: number): Promise<Reading> {
    const reading = await this.sandbox.restore(this.#deployment, folder);
    this.records = records;
    await this.sandbox.open(this.#deployment, this.#setting);
    return reading;
  }

  /** Delivers values in the largest batches that Lambda would, and waits for the folds that they ask for. */
  async send(values: Iterable<object>): Promise<void> {
    const waiting: StreamRecord[] = [];
    for (const value of values) {
      const sequence = String(++this.records).padStart(56, '0');
      waiting.push({ sequence, partitionKey: 'key', arrivedAt: Date.now(), data: Buffer.from(JSON.stringify(value)) });
      if (waiting.length === ROUTER_BATCH_SIZE) await this.#deliverFrom(waiting);
    }
    while (waiting.length > 0) await this.#deliverFrom(waiting);
    await this.#folding;
  }

  async #deliverFrom(waiting: StreamRecord[]): Promise<void> {
    const event = kinesisEvent('in', SHARD.id, waiting);
    // A mapping retries a router that runs out of time, which comes to the same as giving it no deadline.
    await this.#router.handle(event, deadlineIn(Number.POSITIVE_INFINITY), CONTEXT);
    waiting.splice(0, event.Records.length);
  }

  #wake(log: string): void {
    const fold = (): Promise<void> =>
      this.#materializer.handle(changelogEvent([log]), deadlineIn(this.#timeoutMs('materializer')));
    this.#folding = this.#folding.then(fold);
  }

  #timeoutMs(role: Role): number {
    return functionSpecs(this.#deployment).find((spec) => spec.role === role)?.timeoutMs ?? 0;
  }
}

function passingTo(receive: (output: unknown) => void): Streams {
  return {
    listShards: async () => [SHARD],
    retentionMs: async () => Number.POSITIVE_INFINITY,
    identify: async (stream) => stream,
    read: async () => ({ records: [], ended: false, behindMs: 0 }),
    async put(_stream, records) {
      for (const { data } of records) receive(JSON.parse(Buffer.from(data).toString()));
      return records.map(() => true);
    },
  };
}
