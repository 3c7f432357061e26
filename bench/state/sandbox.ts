// The measured process. It holds one group, a snapshot or a restore, and nothing else: its tables and streams are in its parent.

import { diskFolder } from '../../shared/adapters/disk-folder.ts';
import { systemClock, systemRandom } from '../../shared/adapters/system.ts';
import { systemWatchdog } from '../../shared/adapters/watchdog.ts';
import type { Deployment } from '../../shared/deploy/wiring.ts';
import { graphOf } from '../../shared/graph/graph.ts';
import type { Ports, Tables } from '../../shared/ports/index.ts';
import type { Streams } from '../../shared/ports/streams.ts';
import type { Table } from '../../shared/ports/table.ts';
import type { GroupReply } from '../../shared/protocol/calls.ts';
import { Coordinator } from '../../shared/roles/coordinator.ts';
import { Group } from '../../shared/roles/group.ts';
import { writeSnapshot } from '../../shared/snapshot/write-snapshot.ts';
import { CONTEXT, deadlineIn } from './deadline.ts';
import { Gauge, type Reading } from './gauge.ts';
import { JOBS, type JobName } from './jobs.ts';
import { type Channel, Remote } from './remote.ts';

export interface GroupSetting {
  readonly job: JobName;
  readonly cacheBytes: number;
  /** Whether to force collections, to find how much of the heap is live. */
  readonly samplesLive: boolean;
}

export interface Sandbox {
  /** Replaces the group with a cold one, and starts to measure. */
  open(deployment: Deployment, setting: GroupSetting): Promise<void>;
  invoke(payload: string, timeoutMs: number): Promise<GroupReply>;
  read(): Promise<Reading>;
  /** Does what `millrace snapshot` does. */
  snapshot(deployment: Deployment, folder: string): Promise<Reading>;
  /** Does what the coordinator does for a first deploy with `restoreFrom`. */
  restore(deployment: Deployment, folder: string): Promise<Reading>;
}

/** A pass over a list commits nothing until it ends, so reads are sampled too. */
const READS_PER_SAMPLE = 50;

const COORDINATOR_TIMEOUT_MS = 15 * 60_000;

const parent = new Remote(process as Channel);
let group: Group | undefined;
let gauge = new Gauge();

function portsOf(beforeCall: (table: keyof Tables, method: string) => void): Omit<Ports, 'functions'> {
  return {
    changelog: parent.use<Table>('changelog', (method) => beforeCall('changelog', method)),
    state: parent.use<Table>('state', (method) => beforeCall('state', method)),
    streams: parent.use<Streams>('streams'),
    clock: systemClock,
    watchdog: systemWatchdog,
    random: systemRandom,
    log: console,
    metrics: { record: (): void => undefined },
  };
}

/** Measures work that has the process to itself. */
async function alone(work: (ports: Omit<Ports, 'functions'>) => Promise<unknown>): Promise<Reading> {
  group = undefined;
  gauge.stop();
  gauge = new Gauge();
  await work(portsOf(() => gauge.tally()));
  return gauge.read();
}

function groupOf(deployment: Deployment, { job, cacheBytes, samplesLive }: GroupSetting): Group {
  let reads = 0;
  const sampleIf = (isDue: boolean): void => {
    if (!isDue) return;
    gauge.tally();
    if (samplesLive) gauge.sampleLive();
  };
  const ports = portsOf((table, method) => {
    // At a commit the group holds the most: its cache, the batch, the journal and the packed entry.
    if (table === 'changelog') sampleIf(method === 'putIf');
    else sampleIf(method === 'getMany' && ++reads % READS_PER_SAMPLE === 0);
  });
  const name = deployment.plan.groups[0]?.name ?? '';
  return new Group({ graph: graphOf(JOBS[job]), deployment, name, ports, cacheBytes });
}

parent.serve('sandbox', {
  async open(deployment, setting) {
    group = groupOf(deployment, setting);
    gauge.stop();
    gauge = new Gauge();
  },
  invoke: (payload, timeoutMs) => (group as Group).handle(JSON.parse(payload), deadlineIn(timeoutMs), CONTEXT),
  read: async () => gauge.read(),
  snapshot: (deployment, folder) => alone((ports) => writeSnapshot(ports, deployment, diskFolder(folder))),
  restore: (deployment, restoreFrom) =>
    alone((ports) => {
      const coordinator = new Coordinator(ports, undefined, diskFolder);
      return coordinator.deploy({ deployment, startAt: {}, restoreFrom }, deadlineIn(COORDINATOR_TIMEOUT_MS));
    }),
} satisfies Sandbox);
