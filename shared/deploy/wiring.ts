import { hash } from 'node:crypto';
import type { Plan } from '../plan/plan.ts';
import type { DestinationAddress } from '../ports/destinations.ts';

/** A plan given a place to run. The construct, the local host and `testJob` all wire a job from this. */
export interface Deployment {
  /** Prefixes every table and function. It has no `_`, so no deployment's prefix matches another's resources. */
  readonly name: string;
  readonly plan: Plan;
  /** The Kinesis stream of each input and shuffle, and of each output that has no destination. */
  readonly streams: Readonly<Record<string, string>>;
  /** By output. Absent if none has one. */
  readonly destinations?: Readonly<Record<string, DestinationAddress>>;
  readonly flushEveryMs: number;
  /** Set for a job that runs in several regions. Its inputs' `streams` are then the merged ones. */
  readonly regions?: Regions;
  /** The router's function can run the job's one group, so it has that group's role and memory. */
  readonly isColocated?: true;
  /** Absent for the default. Only the coordinator is told this, and others read it from the control item. */
  readonly restorePoints?: RestorePointPolicy | false;
}

/** True if all of the job's records can reach its one group by one shard. */
export function canColocate({ groups, inputs }: Pick<Plan, 'groups' | 'inputs'>): boolean {
  return groups.length === 1 && inputs.length === 1;
}

/** Colocates a deployment if it can be. With regions, a merged stream's batch brings several lanes at once. */
export function colocated(deployment: Deployment): Deployment {
  return canColocate(deployment.plan) && !deployment.regions ? { ...deployment, isColocated: true } : deployment;
}

export interface RestorePointPolicy {
  readonly everyMs: number;
  readonly keepMs: number;
}

export const DEFAULT_RESTORE_POINTS: RestorePointPolicy = { everyMs: 3_600_000, keepMs: 24 * 3_600_000 };

/** Undefined for a job that makes no restore points. One with regions can't be rewound, so it makes none. */
export function restorePointPolicyOf({ restorePoints, regions }: Deployment): RestorePointPolicy | undefined {
  return regions || restorePoints === false ? undefined : (restorePoints ?? DEFAULT_RESTORE_POINTS);
}

export interface Regions {
  readonly self: string;
  /** The primary, then its peers, in the same order everywhere. */
  readonly all: readonly string[];
  /** The stream that this region's producers write to, for each input. */
  readonly origins: Readonly<Record<string, string>>;
  /** A shard gets a ticker after this many records, or after `flushEveryMs`. */
  readonly tickerRecords: number;
}

export const DEFAULT_TICKER_RECORDS = 10_000;

export function regionsOf({ name, regions }: Deployment): Regions {
  if (regions === undefined) throw new Error(`Deployment "${name}" has no regions. Give its StreamJob some.`);
  return regions;
}

/** The name is the same in every region, so that a replicator can name a peer's. */
export function mergedStreamName(deployment: string, input: string): string {
  return `${deployment}_${input}_merged`;
}

export const DEPLOYMENT_NAME = /^[A-Za-z0-9][A-Za-z0-9-]{0,35}$/;

export type TableRole = 'changelog' | 'state';
export const TABLE_ROLES: readonly TableRole[] = ['changelog', 'state'];

/** Both tables have these string keys. */
export const TABLE_KEYS = { partition: 'pk', sort: 'sk' } as const;

export function tableName(deployment: string, table: TableRole): string {
  return `${deployment}_${table}`;
}

export type Role = 'router' | 'group' | 'materializer' | 'flush' | 'coordinator' | 'replicator' | 'standby';

/** Only these roles load the handler module. */
export function runsModule(role: Role): boolean {
  return role === 'router' || role === 'group';
}

export function functionName(deployment: string, role: Exclude<Role, 'group' | 'replicator'>): string {
  return `${deployment}_${role}`;
}

export function replicatorFunctionName(deployment: string, destination: string): string {
  return `${deployment}_replicator_${destination}`;
}

export function groupFunctionPrefix(deployment: string): string {
  return `${deployment}_group_`;
}

/** Lambda allows 64 letters, digits, `-` and `_`. A group name that doesn't fit is cut and marked with its digest. */
export function groupFunctionName(deployment: string, group: string): string {
  const prefix = groupFunctionPrefix(deployment);
  if (/^[A-Za-z0-9-]{1,21}$/.test(group)) return prefix + group;
  const digest = hash('sha256', group).slice(0, 10);
  return `${prefix}${group.replace(/[^A-Za-z0-9-]/g, '-').slice(0, 10)}_${digest}`;
}

export interface FunctionSpec {
  readonly role: Role;
  readonly name: string;
  /** Set for a group's function. */
  readonly group?: string;
  /** Set for a router that may run the job's one group. */
  readonly isColocated?: true;
  /** Set for a replicator: the region that it copies to. */
  readonly destination?: string;
  readonly memoryMb: number;
  readonly timeoutMs: number;
}

const GROUP_MEMORY_MB = 1024;
export const GROUP_TIMEOUT_MS = 60_000;

// A caller outlasts the functions that it calls.
const SIZES: Readonly<Record<Role, Pick<FunctionSpec, 'memoryMb' | 'timeoutMs'>>> = {
  router: { memoryMb: 512, timeoutMs: 180_000 },
  group: { memoryMb: GROUP_MEMORY_MB, timeoutMs: GROUP_TIMEOUT_MS },
  materializer: { memoryMb: 1024, timeoutMs: 300_000 },
  flush: { memoryMb: 256, timeoutMs: 180_000 },
  coordinator: { memoryMb: 1024, timeoutMs: 840_000 },
  replicator: { memoryMb: 512, timeoutMs: 60_000 },
  standby: { memoryMb: 1024, timeoutMs: 840_000 },
};

export function functionSpecs(
  deployment: Pick<Deployment, 'name' | 'plan' | 'regions' | 'isColocated'>,
): FunctionSpec[] {
  const { name, plan, regions, isColocated } = deployment;
  const hosting = isColocated && { isColocated, memoryMb: GROUP_MEMORY_MB };
  const roles = ['coordinator', 'router', 'materializer', 'flush', ...(regions ? (['standby'] as const) : [])] as const;
  const singles = roles.map((role) => ({
    role,
    name: functionName(name, role),
    ...SIZES[role],
    ...(role === 'router' && hosting),
  }));
  const groups = plan.groups.map((group) => ({
    role: 'group' as const,
    name: groupFunctionName(name, group.name),
    group: group.name,
    ...SIZES.group,
  }));
  const replicators = (regions?.all ?? []).map((destination) => ({
    role: 'replicator' as const,
    name: replicatorFunctionName(name, destination),
    destination,
    ...SIZES.replicator,
  }));
  return [...singles, ...groups, ...replicators];
}

/** The names that need a Kinesis stream: inputs, shuffles, and outputs other than sinks and those with destinations. */
export function streamNames(plan: Plan, destinations: object = {}): string[] {
  return [...plan.inputs.map(({ name }) => name), ...streamOutputs(plan, destinations)];
}

export function streamOutputs(plan: Plan, destinations: object = {}): string[] {
  const outputs = plan.outputs.filter(({ kind }) => kind === 'stream').map(({ name }) => name);
  return outputs.filter((name) => !Object.hasOwn(destinations, name));
}

export function destinationOf({ destinations = {} }: Deployment, output: string): DestinationAddress | undefined {
  return Object.hasOwn(destinations, output) ? destinations[output] : undefined;
}

export function streamOf(deployment: Pick<Deployment, 'streams'>, name: string): string {
  const stream = Object.hasOwn(deployment.streams, name) ? deployment.streams[name] : undefined;
  if (stream === undefined) throw new Error(`No stream is wired to "${name}". Deploy the job again.`);
  return stream;
}

/** The stream that an input's positions refer to: the one that this region's producers write. */
export function originStreamOf(deployment: Deployment, name: string): string {
  const { origins = {} } = deployment.regions ?? {};
  return (Object.hasOwn(origins, name) ? origins[name] : undefined) ?? streamOf(deployment, name);
}

/** The largest batch that Lambda allows a mapping. */
export const ROUTER_BATCH_SIZE = 10_000;

/** The changelog's mapping passes on only the commits that ask for the materializer. */
export const WAKE_FILTER = { dynamodb: { NewImage: { wake: { BOOL: [true] } } } } as const;

/**
 * A busy log is folded this often, or sooner if it presses on the ring or on memory. A fold rewrites every key that
 * has changed, so a window that closes between two is never folded at all.
 */
export const FOLD_EVERY_MS = 240_000;

/** The schedule fires this often, or every `flushEveryMs` if that is longer. Flush times shorter periods itself. */
export const SCHEDULE_MS = 60_000;
export const DEFAULT_FLUSH_EVERY_MS = 60_000;

/**
 * For cost estimates: how many custom metrics a healthy job reports all the time, and how many alarms one region has.
 */
export const STANDING = { metrics: 3, alarms: 8 } as const;
