import { type IResource, Token } from 'aws-cdk-lib';
import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import type { IEventBus } from 'aws-cdk-lib/aws-events';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { IBucket } from 'aws-cdk-lib/aws-s3';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import { DefinitionError, show } from '../shared/errors/errors.ts';
import { checkOptions } from '../shared/graph/checks.ts';
import type { DestinationAddress } from '../shared/ports/destinations.ts';

/** Options of `Destination.bucket`. */
export interface BucketDestinationOptions {
  /**
   * What each object's key begins with.
   *
   * @default - the output's name and a slash
   */
  readonly prefix?: string;
}

/** What one output needs in order to write to a destination. */
export interface BoundDestination {
  readonly construct: IResource;
  readonly address: DestinationAddress;
  readonly actions: readonly string[];
  readonly arn: string;
  readonly encryptionKey?: IKey;
  readonly keyActions?: readonly string[];
}

type Binder = (output: string) => BoundDestination;

/** Kept outside the class, whose members are public for good. */
const binders = new WeakMap<Destination, Binder>();

/** S3 allows a key 1,024 bytes, and an object's own name takes 37 of them. */
const MAX_PREFIX_BYTES = 987;

const ENVELOPE_KEY_ACTIONS = ['kms:Decrypt', 'kms:GenerateDataKey'];

/** Where an output's values go, in place of a Kinesis stream. Give these to `StreamJob` as `destinations`. */
export class Destination {
  /** Puts each value as an item, so a value must be an object that holds the table's keys. */
  static table(table: ITable): Destination {
    checkConstruct('table', table?.tableArn, table, 'a DynamoDB table');
    return new Destination(() => ({
      construct: table,
      address: { kind: 'table', resource: table.tableName },
      actions: ['dynamodb:PutItem'],
      arn: table.tableArn,
      encryptionKey: table.encryptionKey,
      // DynamoDB decrypts the table's key as the caller, and encrypts items with that.
      keyActions: ['kms:Decrypt'],
    }));
  }

  /** Sends each value as a message. In a FIFO queue a key's values keep their order, and a resend is dropped. */
  static queue(queue: IQueue): Destination {
    checkConstruct('queue', queue?.queueUrl, queue, 'an SQS queue');
    return new Destination(() => ({
      construct: queue,
      address: { kind: 'queue', resource: queue.queueUrl },
      actions: ['sqs:SendMessage'],
      arn: queue.queueArn,
      encryptionKey: queue.encryptionMasterKey,
      keyActions: ENVELOPE_KEY_ACTIONS,
    }));
  }

  /** Writes each value as a JSON object of its own, which is named after the value's id. */
  static bucket(bucket: IBucket, options: BucketDestinationOptions = {}): Destination {
    checkConstruct('bucket', bucket?.bucketArn, bucket, 'an S3 bucket');
    checkOptions(options, ['prefix'], 'Destination.bucket()');
    if (options.prefix !== undefined) checkPrefix(options.prefix);
    return new Destination((output) => {
      const { prefix = `${output}/` } = options;
      return {
        construct: bucket,
        address: { kind: 'bucket', resource: bucket.bucketName, prefix },
        // An object that is there already is replaced only by a later revision, so its metadata is read.
        actions: ['s3:GetObject', 's3:PutObject'],
        arn: bucket.arnForObjects(`${prefix}*`),
        encryptionKey: bucket.encryptionKey,
        keyActions: ENVELOPE_KEY_ACTIONS,
      };
    });
  }

  /** Sends each value as an event's `detail`. Its `source` is `millrace/JOB`, and its `detail-type` the output's name. */
  static eventBus(bus: IEventBus): Destination {
    checkConstruct('eventBus', bus?.eventBusArn, bus, 'an EventBridge event bus');
    return new Destination(() => ({
      construct: bus,
      address: { kind: 'eventBus', resource: bus.eventBusArn },
      actions: ['events:PutEvents'],
      arn: bus.eventBusArn,
    }));
  }

  private constructor(binder: Binder) {
    binders.set(this, binder);
  }
}

/** Undefined for anything but a `Destination`. */
export function bindDestination(destination: Destination, output: string): BoundDestination | undefined {
  return binders.get(destination)?.(output);
}

function checkConstruct(method: string, identifier: unknown, given: unknown, wanted: string): void {
  if (typeof identifier === 'string') return;
  throw new DefinitionError(
    `Destination.${method}() was given ${show(given)}. Give the construct of ${wanted}, new or imported.`,
  );
}

/** The prefix goes into an IAM policy, where these characters would match other objects or name a variable. */
function checkPrefix(prefix: unknown): void {
  if (typeof prefix === 'string' && Buffer.byteLength(prefix) <= MAX_PREFIX_BYTES) {
    if (Token.isUnresolved(prefix) || !/[*?$]/.test(prefix)) return;
  }
  throw new DefinitionError(
    `Destination.bucket(): prefix is ${show(prefix)}. Give a string of up to ${MAX_PREFIX_BYTES} bytes, with no *, ? or $.`,
  );
}
