import { type Duration as CdkDuration, RemovalPolicy, Token } from 'aws-cdk-lib';
import type { IAlarmAction } from 'aws-cdk-lib/aws-cloudwatch';
import { Tracing } from 'aws-cdk-lib/aws-lambda';
import { RetentionDays } from 'aws-cdk-lib/aws-logs';
import type { Construct } from 'constructs';
import { entryPath } from '../shared/deploy/entry.ts';
import { clientVariable } from '../shared/deploy/environment.ts';
import { DEFAULT_FLUSH_EVERY_MS, SCHEDULE_MS } from '../shared/deploy/wiring.ts';
import { DefinitionError, show } from '../shared/errors/errors.ts';
import { checkChoice, checkFlag, checkOptions } from '../shared/graph/checks.ts';
import type { Duration } from '../shared/graph/duration.ts';
import { graphOf, type JobGraph } from '../shared/graph/graph.ts';
import { makePlan } from '../shared/plan/make-plan.ts';
import type { Plan } from '../shared/plan/plan.ts';
import { type DestinationSettings, destinationSettings } from './destination-settings.ts';
import { millisecondsOf } from './durations.ts';
import { type GoingBackSettings, goingBackSettings } from './going-back.ts';
import { type InputSettings, inputSettings } from './inputs.ts';
import { checkPlanFits } from './limits.ts';
import { deploymentName } from './name.ts';
import type { HandlerProps, StreamJobProps } from './props.ts';
import { type RegionSettings, regionSettings } from './regions.ts';
import { type ShardCounts, shardCounts } from './shards.ts';
import { type Thresholds, thresholdsOf } from './thresholds.ts';

/** A `StreamJob`'s props, checked and with their defaults filled in. */
export interface Settings extends Pick<StreamJobProps, 'encryptionKey'>, GoingBackSettings {
  /** The construct's name, with which every error message begins. */
  readonly owner: string;
  readonly name: string;
  readonly graph: JobGraph;
  readonly plan: Plan;
  readonly entry: string;
  readonly handler: HandlerProps;
  readonly inputs: readonly InputSettings[];
  readonly destinations: DestinationSettings;
  /** Undefined if the functions are not traced. */
  readonly tracing: Tracing | undefined;
  readonly regions: RegionSettings | undefined;
  readonly shards: ShardCounts;
  readonly batchWindowSeconds: number;
  readonly flushEveryMs: number;
  readonly reserveConcurrency: boolean;
  readonly removalPolicy: RemovalPolicy;
  readonly deletionProtection: boolean;
  readonly logRetention: RetentionDays;
  readonly alarmActions: readonly IAlarmAction[];
  readonly thresholds: Thresholds;
  readonly dashboard: boolean;
}

const PROPS: readonly (keyof StreamJobProps)[] = [
  'job',
  'entry',
  'streams',
  'destinations',
  'shards',
  'name',
  'handler',
  'inputs',
  'batchWindow',
  'flushEvery',
  'reserveConcurrency',
  'regions',
  'restorePoints',
  'restoreFrom',
  'encryptionKey',
  'removalPolicy',
  'deletionProtection',
  'logRetention',
  'alarmActions',
  'alarmThresholds',
  'dashboard',
];

const HANDLER_PROPS: readonly (keyof HandlerProps)[] = [
  'environment',
  'memorySize',
  'routerMemorySize',
  'bundling',
  'layers',
  'tracing',
  'vpc',
  'vpcSubnets',
  'securityGroups',
];

const MAX_BATCH_WINDOW_MS = 300_000;
const MIN_FLUSH_EVERY_MS = 1000;
const MEMORY_MB = { least: 128, most: 10_240 };

export function settingsOf(scope: Construct, props: StreamJobProps): Settings {
  const owner = `StreamJob "${scope.node.path}"`;
  checkOptions(props, PROPS, owner);
  const graph = graphOf(props.job);
  const plan = makePlan(graph);
  checkPlanFits(plan, owner);
  const destinations = destinationSettings(scope, props, plan, owner);
  return {
    owner,
    graph,
    plan,
    name: deploymentName(scope, props.name, owner),
    entry: entryPath(props.entry, owner, 'cdk runs'),
    handler: checkHandler(props.handler ?? {}, `${owner}: handler`),
    inputs: inputSettings(plan, props.inputs ?? {}, owner),
    destinations,
    tracing: tracingMode(props.handler?.tracing ?? false, `${owner}: handler.tracing`),
    regions: regionSettings(scope, props, owner),
    shards: shardCounts({ ...props, destinations }, plan, owner),
    ...goingBackSettings(props, plan, owner),
    batchWindowSeconds: batchWindowSeconds(props.batchWindow ?? '0s', `${owner}: batchWindow`),
    flushEveryMs: flushEveryMs(props.flushEvery ?? `${DEFAULT_FLUSH_EVERY_MS}ms`, `${owner}: flushEvery`),
    reserveConcurrency: checkFlag(props.reserveConcurrency, `${owner}: reserveConcurrency`),
    encryptionKey: props.encryptionKey,
    removalPolicy: props.removalPolicy ?? RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
    deletionProtection: checkFlag(props.deletionProtection, `${owner}: deletionProtection`),
    logRetention: props.logRetention ?? RetentionDays.ONE_MONTH,
    alarmActions: checkActions(props.alarmActions ?? [], `${owner}: alarmActions`),
    thresholds: thresholdsOf(props.alarmThresholds ?? {}, `${owner}: alarmThresholds`),
    dashboard: checkFlag(props.dashboard, `${owner}: dashboard`),
  };
}

function checkHandler(handler: HandlerProps, what: string): HandlerProps {
  checkOptions(handler, HANDLER_PROPS, what);
  checkOptions(handler.bundling ?? {}, ['external', 'define', 'loader', 'tsconfig'], `${what}.bundling`);
  checkMemory(handler.memorySize, `${what}.memorySize`);
  checkMemory(handler.routerMemorySize, `${what}.routerMemorySize`);
  if (!handler.vpc && (handler.vpcSubnets || handler.securityGroups)) {
    throw new DefinitionError(`${what} has vpcSubnets or securityGroups but no vpc. Give the vpc too.`);
  }
  const reserved = Object.keys(handler.environment ?? {}).find(
    (name) => name.startsWith('MILLRACE_') && !name.startsWith(clientVariable('')),
  );
  if (reserved !== undefined) {
    throw new DefinitionError(`${what}.environment sets ${reserved}, but MILLRACE_ names wire the job. Rename it.`);
  }
  return handler;
}

function tracingMode(tracing: boolean | Tracing, what: string): Tracing | undefined {
  checkChoice(tracing, [true, false, ...Object.values(Tracing)], what);
  if (tracing === false || tracing === Tracing.DISABLED) return undefined;
  return tracing === true ? Tracing.ACTIVE : tracing;
}

function checkActions(actions: readonly IAlarmAction[], what: string): readonly IAlarmAction[] {
  if (Array.isArray(actions) && actions.every((action) => typeof action?.bind === 'function')) return actions;
  throw new DefinitionError(`${what} is not a list of alarm actions. Give one such as [new SnsAction(topic)].`);
}

function checkMemory(mb: number | undefined, what: string): void {
  if (mb === undefined || Token.isUnresolved(mb)) return;
  if (Number.isInteger(mb) && mb >= MEMORY_MB.least && mb <= MEMORY_MB.most) return;
  throw new DefinitionError(`${what} is ${show(mb)}. Give whole megabytes, ${MEMORY_MB.least} to ${MEMORY_MB.most}.`);
}

function batchWindowSeconds(duration: Duration | CdkDuration, what: string): number {
  const ms = millisecondsOf(duration, what);
  if (ms % 1000 === 0 && ms <= MAX_BATCH_WINDOW_MS) return ms / 1000;
  throw new DefinitionError(`${what} is ${ms} ms, which Lambda does not offer. Give whole seconds, up to '5m'.`);
}

function flushEveryMs(duration: Duration | CdkDuration, what: string): number {
  const ms = millisecondsOf(duration, what);
  if (ms < MIN_FLUSH_EVERY_MS) {
    throw new DefinitionError(`${what} is ${ms} ms, and each flush reads every shard. Give at least '1s'.`);
  }
  if (ms > SCHEDULE_MS && ms % SCHEDULE_MS !== 0) {
    throw new DefinitionError(
      `${what} is ${ms} ms, but EventBridge counts in minutes. Above '1m', give whole minutes.`,
    );
  }
  return ms;
}
