import { hash } from 'node:crypto';
import { Stack, Validations } from 'aws-cdk-lib';
import { type IGrantable, Policy, PolicyStatement, type Role } from 'aws-cdk-lib/aws-iam';
import type { IStream } from 'aws-cdk-lib/aws-kinesis';
import {
  functionName,
  groupFunctionPrefix,
  mergedStreamName,
  TABLE_ROLES,
  tableName,
} from '../shared/deploy/wiring.ts';
import { fileItemKey, LOSSES_KEY, listingKey, markKey, STALLS } from '../shared/formats/item-keys.ts';
import { parseS3Url } from '../shared/ports/folder.ts';
import {
  allow,
  allowOnItems,
  DESCRIBE_STREAM,
  GET_ITEM,
  grantInvoke,
  grantOn,
  POLL_STREAM,
  READ_STREAM,
  READ_TABLE,
  WRITE_STREAM,
  WRITE_TABLE,
} from './access.ts';
import type { BoundDestination } from './destination.ts';
import type { JobResources } from './functions.ts';
import type { RegionSettings } from './regions.ts';
import type { JobTables } from './tables.ts';

const NETWORK_ACTIONS = [
  'ec2:AssignPrivateIpAddresses',
  'ec2:CreateNetworkInterface',
  'ec2:DeleteNetworkInterface',
  'ec2:DescribeNetworkInterfaces',
  'ec2:DescribeSubnets',
  'ec2:UnassignPrivateIpAddresses',
];

/** Gives each role what it calls, and no more. */
export function grantRoles(job: JobResources): void {
  const { settings, functions, tables, streams } = job;
  const { name, regions } = settings;
  const shuffles = [...streams.shuffles.values()];
  // With regions, only the replicators read the producers' streams.
  const inputs = regions ? [] : streams.inputs;

  const router = functions.router.iamRole;
  grantOn(router, POLL_STREAM, [...inputs, ...streams.merged.values(), ...shuffles]);
  grantInvokeGroups(router, name);
  grantStalls(router, tables);
  grantSources(router, tables);

  const group = functions.group.iamRole;
  grantReadTables(group, tables);
  grantOn(group, WRITE_TABLE, [tables.changelog]);
  grantOn(group, READ_STREAM, inputs);
  grantOn(group, WRITE_STREAM, [...streams.outputs, ...shuffles]);
  for (const [output, destination] of Object.entries(settings.destinations))
    grantDestination(group, output, destination);
  if (functions.group.connections) grantNetwork(group);
  if (settings.tracing) for (const role of new Set([router, group])) grantTracing(role);

  const materializer = functions.materializer.iamRole;
  grantReadTables(materializer, tables);
  grantOn(materializer, WRITE_TABLE, Object.values(tables));
  tables.changelog.grantStreamRead(materializer);
  acknowledgeWildcard(materializer, 'Lambda needs dynamodb:ListStreams for the mapping, and it takes no resource.');

  const flush = functions.flush.iamRole;
  grantOn(flush, READ_STREAM, inputs);
  grantOn(flush, DESCRIBE_STREAM, inputs);
  grantSources(flush, tables);
  grantOn(flush, GET_ITEM, [tables.state]);
  grantInvokeGroups(flush, name);
  grantInvoke(flush, functionName(name, 'router'));
  grantInvoke(flush, functionName(name, 'materializer'));

  const coordinator = functions.coordinator.iamRole;
  grantReadTables(coordinator, tables);
  grantOn(coordinator, WRITE_TABLE, Object.values(tables));
  grantOn(coordinator, DESCRIBE_STREAM, [...streams.inputs, ...shuffles]);
  if (settings.restoreFrom !== undefined) grantRestore(job, settings.restoreFrom);
  for (const [shuffle, stream] of streams.shuffles) grantLastFrames(coordinator, shuffle, stream);

  if (regions) grantRegionalRoles(job, regions);
}

export function grantReadTables(grantee: IGrantable, tables: JobTables): void {
  grantOn(grantee, READ_TABLE, Object.values(tables));
}

/**
 * The functions wait for their role's policies, and CloudFormation deletes one only when the deploy is over. So with a
 * policy for each, a destination can be written from before any function knows it, until after the last has left it.
 */
function grantDestination(role: Role, output: string, destination: BoundDestination): void {
  const { construct, actions, arn, address, encryptionKey, keyActions = [] } = destination;
  const statements = [new PolicyStatement({ actions: [...actions], resources: [arn] })];
  const identity = JSON.stringify([construct.node.path, Stack.of(role).resolve(address.prefix)]);
  const target = hash('sha256', identity).slice(0, 8);
  const policy = new Policy(role, `${output}-${address.kind}-${target}-policy`, { roles: [role], statements });
  encryptionKey?.grant(role, ...keyActions);
  if (address.kind === 'bucket') acknowledgeWildcard(policy, "The wildcard matches only the output's objects.");
}

function grantTracing(role: Role): void {
  const actions = ['xray:PutTelemetryRecords', 'xray:PutTraceSegments'];
  const statements = [new PolicyStatement({ actions, resources: ['*'] })];
  const policy = new Policy(role, 'TracingPolicy', { roles: [role], statements });
  acknowledgeWildcard(policy, "X-Ray's actions take no resource.");
}

/**
 * The coordinator publishes the old plan's last frames, even to a shuffle that the new plan removes. A shared policy
 * would have lost that stream by then, but CloudFormation deletes a policy of its own only when the deploy is over.
 */
function grantLastFrames(role: Role, shuffle: string, stream: IStream): void {
  const statement = new PolicyStatement({ actions: [...WRITE_STREAM.actions], resources: [stream.streamArn] });
  new Policy(role, `${shuffle}-policy`, { roles: [role], statements: [statement] });
  stream.encryptionKey?.grant(role, ...WRITE_STREAM.keyActions);
}

/** The coordinator reads the snapshot, and flush has it go on with one that is too large for the deploy. */
function grantRestore({ settings, functions, streams }: JobResources, url: string): void {
  const coordinator = functions.coordinator.iamRole;
  const { bucket, prefix } = parseS3Url(url);
  const bucketArn = Stack.of(coordinator).formatArn({ service: 's3', region: '', account: '', resource: bucket });
  const statements = [
    new PolicyStatement({ actions: ['s3:ListBucket'], resources: [bucketArn] }),
    new PolicyStatement({ actions: ['s3:GetObject'], resources: [`${bucketArn}/${prefix}*`] }),
    new PolicyStatement({
      actions: ['kms:Decrypt'],
      resources: ['*'],
      conditions: {
        StringLike: {
          'kms:ViaService': 's3.*.amazonaws.com',
          'kms:EncryptionContext:aws:s3:arn': [bucketArn, `${bucketArn}/${prefix}*`],
        },
      },
    }),
  ];
  const policy = new Policy(coordinator, 'SnapshotPolicy', { roles: [coordinator], statements });
  acknowledgeWildcard(policy, "The wildcards match only the snapshot's files, and the key that S3 decrypts them with.");
  allow(
    coordinator,
    ['kinesis:ListShards'],
    streams.inputs.map(({ streamArn }) => streamArn),
  );
  grantInvoke(functions.flush.iamRole, functionName(settings.name, 'coordinator'));
}

/** The router may record stalls, but can read or write no commit. */
function grantStalls(role: Role, { changelog }: JobTables): void {
  allowOnItems(role, ['dynamodb:Query', ...WRITE_TABLE.actions], [changelog.tableArn], [STALLS]);
  changelog.encryptionKey?.grant(role, ...READ_TABLE.keyActions, ...WRITE_TABLE.keyActions);
}

/** The role may reach losses, setbacks and the bootstrap lease, but neither the control item nor any state. */
function grantSources(role: Role, { state }: JobTables): void {
  allowOnItems(role, ['dynamodb:GetItem', 'dynamodb:PutItem'], [state.tableArn], [LOSSES_KEY.pk]);
  state.encryptionKey?.grant(role, ...READ_TABLE.keyActions, ...WRITE_TABLE.keyActions);
}

/** A peer's resources are named and never referred to, so that each region's stack deploys alone. */
function grantRegionalRoles(job: JobResources, regions: RegionSettings): void {
  const { router, replicator, standby } = job.functions;
  for (const access of [READ_TABLE, WRITE_TABLE]) grantOn(router.iamRole, access, [job.tables.state]);
  if (replicator) grantReplicator(replicator.iamRole, job, regions);
  if (standby) grantStandby(standby.iamRole, job, regions);
}

function grantReplicator(role: Role, { settings, tables, streams }: JobResources, { all }: RegionSettings): void {
  grantOn(role, POLL_STREAM, streams.inputs);
  grantOn(role, GET_ITEM, [tables.state]);

  const merged = [...streams.merged.keys()].map((input) => mergedStreamName(settings.name, input));
  const mergedArns = all.flatMap((region) => merged.map((stream) => streamArn(role, region, stream)));
  allow(role, WRITE_STREAM.actions, mergedArns);

  // A replicator can reach no region's control item or checkpoints.
  const stateArns = all.map((region) => tableArn(role, region, tableName(settings.name, 'state')));
  allowOnItems(role, ['dynamodb:GetItem', 'dynamodb:PutItem'], stateArns, [
    listingKey('*', '').pk,
    markKey('*', '*').pk,
  ]);
  allowOnItems(role, ['dynamodb:BatchWriteItem'], stateArns, [fileItemKey('*', 0).pk]);
}

function grantStandby(role: Role, { settings, tables, streams }: JobResources, { all, self }: RegionSettings): void {
  const { name } = settings;
  for (const access of [READ_TABLE, WRITE_TABLE]) grantOn(role, access, Object.values(tables));
  const peers = all.filter((region) => region !== self);
  const theirs = peers.flatMap((region) => TABLE_ROLES.map((table) => tableArn(role, region, tableName(name, table))));
  allow(role, READ_TABLE.actions, theirs);
  grantOn(role, READ_STREAM, [...streams.merged.values()]);
  grantOn(role, WRITE_STREAM, [...streams.shuffles.values()]);
  grantInvoke(role, functionName(name, 'router'));
}

function tableArn(role: Role, region: string, resourceName: string): string {
  return Stack.of(role).formatArn({ service: 'dynamodb', region, resource: 'table', resourceName });
}

function streamArn(role: Role, region: string, resourceName: string): string {
  return Stack.of(role).formatArn({ service: 'kinesis', region, resource: 'stream', resourceName });
}

function grantInvokeGroups(role: Role, name: string): void {
  grantInvoke(role, `${groupFunctionPrefix(name)}*`);
  acknowledgeWildcard(role, "The prefix matches only this job's groups. A list of them would outgrow an IAM policy.");
}

/** These actions get a policy of their own, so that acknowledging its wildcard hides none that the user grants. */
function grantNetwork(role: Role): void {
  const statements = [new PolicyStatement({ actions: NETWORK_ACTIONS, resources: ['*'] })];
  const policy = new Policy(role, 'NetworkPolicy', { roles: [role], statements });
  acknowledgeWildcard(policy, 'Lambda requires these actions on all resources to attach a function to a VPC.');
}

function acknowledgeWildcard(scope: Role | Policy, reason: string): void {
  Validations.of(scope).acknowledge({ id: 'AwsSolutions-IAM5', reason });
}
