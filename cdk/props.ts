import type { Duration as CdkDuration, RemovalPolicy } from 'aws-cdk-lib';
import type { IAlarmAction } from 'aws-cdk-lib/aws-cloudwatch';
import type { ISecurityGroup, IVpc, SubnetSelection } from 'aws-cdk-lib/aws-ec2';
import type { IGrantable } from 'aws-cdk-lib/aws-iam';
import type { IStream } from 'aws-cdk-lib/aws-kinesis';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { ILayerVersion, Tracing } from 'aws-cdk-lib/aws-lambda';
import type { RetentionDays } from 'aws-cdk-lib/aws-logs';
import type { Job } from '../shared/api/job.ts';
import type { BundlingOptions } from '../shared/deploy/bundle.ts';
import type { Duration } from '../shared/graph/duration.ts';
import type { Destination } from './destination.ts';

/** Props of `StreamJob`. */
export interface StreamJobProps {
  /** The handler module's default export. */
  readonly job: Job;

  /** The path of that same module, absolute or from the directory that `cdk` runs in. */
  readonly entry: string;

  /**
   * Existing streams, by the name of an input, output or `keyBy`. They must be in the job's account and region.
   *
   * @default - a stream that is not given is created, and encrypted
   */
  readonly streams?: Readonly<Record<string, IStream>>;

  /**
   * Sends outputs to tables, queues, buckets or event buses, by the output's name. Such an output gets no stream.
   *
   * @default - each output goes to a Kinesis stream
   */
  readonly destinations?: Readonly<Record<string, Destination>>;

  /**
   * Provisions the created streams with this many shards: one number for all, or a number by the name of an input,
   * output or `keyBy`. A shard takes 1,000 records or 1 MB a second. A deploy can at most double or halve a stream's
   * shards. With `regions`, an input's number is also that of its merged stream, which takes every region's records.
   *
   * @default - a created stream that has no number is on demand
   */
  readonly shards?: number | Readonly<Record<string, number>>;

  /**
   * Prefixes the tables and functions: 1 to 36 letters, digits or `-`. It identifies the state, so a new name starts
   * an empty job.
   *
   * @default - made from the stack's name and the construct's path
   */
  readonly name?: string;

  /**
   * Where and how the handler module runs.
   *
   * @default - outside any VPC, with no variables of its own
   */
  readonly handler?: HandlerProps;

  /**
   * How each input is read, by name.
   *
   * @default - every input is polled from its oldest record
   */
  readonly inputs?: Readonly<Record<string, InputProps>>;

  /**
   * How long Lambda gathers records before it calls the router: whole seconds, up to five minutes. Longer means
   * fewer commits and later results.
   *
   * @default - no wait
   */
  readonly batchWindow?: Duration | CdkDuration;

  /**
   * How often quiet inputs are checked, so that their windows close and their timers fire. From one second to a
   * minute, or whole minutes. Below a minute, the flush function runs, and is billed, nearly all the time.
   *
   * @default - one minute
   */
  readonly flushEvery?: Duration | CdkDuration;

  /**
   * Keeps each group to one sandbox, so that none wastes work on a commit that it loses. Results are the same either
   * way. Each group takes one unit of the account's concurrency, of which Lambda keeps 100 unreserved: an account
   * with a small quota can reserve none, and its deploy fails.
   *
   * @default false
   */
  readonly reserveConcurrency?: boolean;

  /**
   * The regions that the job can fail over between. Deploy the same job, with the same `name` and `regions`, in a
   * stack in each, all in one account. It cannot be added to a job that has run.
   *
   * @default - the job runs in its stack's region alone
   */
  readonly regions?: RegionsProps;

  /**
   * Encrypts both tables and the streams that are created. It cannot be used with `regions`.
   *
   * @default - the keys that AWS manages for DynamoDB and Kinesis
   */
  readonly encryptionKey?: IKey;

  /**
   * What becomes of the tables, the created streams and the logs when they leave the stack.
   *
   * @default RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE, which keeps them unless the deploy that created them fails
   */
  readonly removalPolicy?: RemovalPolicy;

  /**
   * Makes DynamoDB refuse to delete either table, whoever asks. Turn it on once the first deploy has succeeded: it
   * would also stop a failed one from cleaning up. Kinesis has no such setting.
   *
   * @default false
   */
  readonly deletionProtection?: boolean;

  /**
   * The points that `millrace rewind` can return the job to. One is also made before each deploy. `false` makes none.
   *
   * @default - every hour in which anything changed, and kept for a day
   */
  readonly restorePoints?: RestorePointProps | false;

  /**
   * A snapshot to start a new deployment from, as `s3://BUCKET/FOLDER`. The job's `partitions` may be any multiple of
   * the snapshot's. Later deploys may keep this or drop it.
   *
   * @default - the job starts empty
   */
  readonly restoreFrom?: string;

  /**
   * How long the functions' logs are kept.
   *
   * @default RetentionDays.ONE_MONTH
   */
  readonly logRetention?: RetentionDays;

  /**
   * What every alarm does when it goes off, such as `new SnsAction(topic)`.
   *
   * @default - the alarms notify nobody
   */
  readonly alarmActions?: readonly IAlarmAction[];

  /**
   * When the alarms go off.
   *
   * @default - each alarm has the default that `AlarmThresholds` gives
   */
  readonly alarmThresholds?: AlarmThresholds;

  /**
   * Creates a CloudWatch dashboard for the job. An account's first three are free.
   *
   * @default false
   */
  readonly dashboard?: boolean;
}

/**
 * The groups run the handlers. The router loads the same module for `decode`, `schema`, `key` and `time`, so it gets
 * what loading takes, but neither the VPC nor the grants: open connections in `job.onStart`, not at the top level.
 */
export interface HandlerProps {
  /**
   * Variables for the groups and the router. Names may not start with `MILLRACE_`, but for `MILLRACE_JOB_`.
   *
   * @default - none
   */
  readonly environment?: Readonly<Record<string, string>>;

  /**
   * Each group's memory, in MB. An eighth of it caches state.
   *
   * @default 1024
   */
  readonly memorySize?: number;

  /**
   * The router's memory, in MB. Raise it for a large module, or for records that decode to many times their size.
   *
   * @default 512
   */
  readonly routerMemorySize?: number;

  /**
   * How the module is bundled, for the groups and the router.
   *
   * @default - esbuild bundles every import
   */
  readonly bundling?: BundlingOptions;

  /**
   * Layers for the groups and the router, such as one that supplies `bundling.external`. They must suit arm64.
   *
   * @default - none
   */
  readonly layers?: readonly ILayerVersion[];

  /**
   * Traces the groups and the router with X-Ray, and lets them send segments. `true` is `Tracing.ACTIVE`.
   *
   * @default false
   */
  readonly tracing?: boolean | Tracing;

  /**
   * The groups' VPC. Its subnets must reach DynamoDB, Kinesis and any destination, through NAT or endpoints.
   *
   * @default - no VPC
   */
  readonly vpc?: IVpc;

  /**
   * Where in `vpc` the groups run.
   *
   * @default - its private subnets
   */
  readonly vpcSubnets?: SubnetSelection;

  /**
   * The groups' security groups in `vpc`.
   *
   * @default - one is created for all groups, and allows all outbound traffic
   */
  readonly securityGroups?: readonly ISecurityGroup[];
}

/** Each threshold is named after its alarm in `JobAlarms`, which goes off above it. */
export interface AlarmThresholds {
  /**
   * The age of the records that the router is reading.
   *
   * @default '1h'
   */
  readonly behind?: Duration | CdkDuration;

  /**
   * The age of the oldest record that no group has handled.
   *
   * @default '1h'
   */
  readonly unread?: Duration | CdkDuration;

  /**
   * How long a window or timer may wait for a watermark that is not moving. The inputs' `idle` and two flushes are added.
   *
   * @default '15m'
   */
  readonly stuckWatermark?: Duration | CdkDuration;

  /**
   * How long a commit may wait to be folded. Two flushes are added.
   *
   * @default '10m'
   */
  readonly materializerLag?: Duration | CdkDuration;

  /**
   * How many dead letters five minutes may bring.
   *
   * @default 0
   */
  readonly deadLetters?: number;

  /**
   * With `regions`, the age of a standby's copy of the state.
   *
   * @default '15m'
   */
  readonly replicationLag?: Duration | CdkDuration;

  /**
   * With `regions`, the age of the records that a replicator is copying.
   *
   * @default '1h'
   */
  readonly replicatorBehind?: Duration | CdkDuration;
}

/** How one input is read. Inputs that share a stream must agree. */
export interface InputProps {
  /**
   * Where the input is first read: its oldest record, the moment of the deploy, or a time (a Date, epoch milliseconds
   * or ISO 8601). Only the input's first deploy counts. Leave it in place afterwards: Lambda refuses to replace a
   * mapping with one that starts elsewhere.
   *
   * @default 'oldest'
   */
  readonly startAt?: 'oldest' | 'latest' | Date | number | (string & {});

  /**
   * Reads through an enhanced fan-out consumer, which is billed by the shard and takes none of the other readers'
   * throughput. With `regions`, the input has a consumer for each region. Lambda then unpacks aggregated records
   * itself, and may drop those whose keys belong to another shard, so synth warns.
   *
   * @default false
   */
  readonly fanOut?: boolean;
}

/** Where a job runs. A later deploy may only add peers, after the last. */
export interface RegionsProps {
  /** The region that runs the job until the first failover. Leave it as it is afterwards. */
  readonly primary: string;

  /** The regions that start as standbys: 1 to 15, in the same order in every stack. */
  readonly peers: readonly string[];
}

/** A function that can be given permissions and variables, such as any `lambda.Function`. */
export interface StateReader extends IGrantable {
  /** Sets one of the function's variables. */
  addEnvironment(key: string, value: string): unknown;
}

/** How often restore points are made, and how long they last. */
export interface RestorePointProps {
  /**
   * The time between points, for as long as anything changes.
   *
   * @default '1h'
   */
  readonly every?: Duration | CdkDuration;

  /**
   * How far back the job can go. Its inputs' streams must retain their records for as long.
   *
   * @default '1d'
   */
  readonly keep?: Duration | CdkDuration;
}
