import { hash } from 'node:crypto';
import {
  type AttributeValue,
  ConditionalCheckFailedException,
  DynamoDBClient,
  PutItemCommand,
} from '@aws-sdk/client-dynamodb';
import {
  DELIVERED,
  type DestinationClient,
  type DestinationRecord,
  type RecordOrigin,
  type WriteResult,
} from '../../../ports/destinations.ts';
import type { Attributes } from '../attributes.ts';
import { type AwsConfig, clientOptions, DATA_LIMITS } from '../client.ts';
import { rejectionUnlessObject, resultOfError } from './results.ts';

/** The one attribute that an item has besides its value's fields. */
const VERSION_ATTRIBUTE = '_millrace';

/**
 * An item gives way unless a later value of the same deployment has written it. Two groups' commits have no order, so
 * within an epoch the last of them to arrive wins.
 */
const IS_NOT_STALE = [
  'attribute_not_exists(#version)',
  'NOT begins_with(#version, :deployment)',
  '#version < :version',
  '(begins_with(#version, :epoch) AND NOT begins_with(#version, :group))',
].join(' OR ');

/** A full item collection is one partition key's trouble, and must not hold up the others. */
const VALUE_FAULTS = [
  'InvalidItem',
  'ItemCollectionSizeLimitExceededException',
  'SerializationException',
  'ValidationException',
];

const MAX_DEPTH = 32;

/** Puts each value as an item. `BatchWriteItem` takes no condition, so each has a request of its own. */
export function createClient(config: AwsConfig = {}): DestinationClient {
  const client = new DynamoDBClient(clientOptions(config, DATA_LIMITS));

  async function put(TableName: string, origin: RecordOrigin, record: DestinationRecord): Promise<WriteResult> {
    const versions = versionsOf(origin, record);
    try {
      const command = new PutItemCommand({
        TableName,
        Item: itemOf(JSON.parse(record.json), versions[':version']),
        ConditionExpression: IS_NOT_STALE,
        ExpressionAttributeNames: { '#version': VERSION_ATTRIBUTE },
        ExpressionAttributeValues: versions,
      });
      await client.send(command);
      return DELIVERED;
    } catch (error) {
      if (error instanceof ConditionalCheckFailedException) return DELIVERED;
      return resultOfError({ service: 'dynamodb', action: 'PutItem', resource: TableName }, error, VALUE_FAULTS);
    }
  }

  return {
    write: ({ resource }, origin, records) =>
      Promise.all(records.map((record) => rejectionUnlessObject(record.json) ?? put(resource, origin, record))),
  };
}

type Versions = Record<':deployment' | ':epoch' | ':group' | ':version', AttributeValue>;

/** A record's version, which sorts as text, and the prefixes that it shares with others. Items keep this form. */
function versionsOf(origin: RecordOrigin, { revision, offset }: DestinationRecord): Versions {
  const padded = (count: number, digits: number): string => String(count).padStart(digits, '0');
  const deployment = `${origin.deploymentId}/`;
  const epoch = `${deployment}${padded(revision, 6)}/${padded(origin.epoch, 9)}/`;
  const group = `${epoch}${hash('sha256', origin.group).slice(0, 8)}/`;
  const version = `${group}${padded(origin.commit, 12)}/${padded(offset, 7)}`;
  return {
    ':deployment': { S: deployment },
    ':epoch': { S: epoch },
    ':group': { S: group },
    ':version': { S: version },
  };
}

class InvalidItem extends Error {
  override readonly name = 'InvalidItem';
}

function itemOf(value: object, version: AttributeValue): Attributes {
  if (Object.hasOwn(value, VERSION_ATTRIBUTE)) {
    throw new InvalidItem(`The field "${VERSION_ATTRIBUTE}" holds the item's version. Rename it, or leave it out.`);
  }
  return { ...attributesOf(value, 0), [VERSION_ATTRIBUTE]: version };
}

/** The SDK's `marshall` goes by an object's `constructor`, and so refuses a value that has a field of that name. */
function attributesOf(object: object, depth: number): Attributes {
  return Object.fromEntries(Object.entries(object).map(([name, value]) => [name, attributeOf(value, depth + 1)]));
}

function attributeOf(value: unknown, depth: number): AttributeValue {
  if (depth > MAX_DEPTH) throw new InvalidItem(`DynamoDB allows ${MAX_DEPTH} levels of objects and arrays.`);
  if (value === null) return { NULL: true };
  if (typeof value === 'string') return { S: value };
  if (typeof value === 'number') return { N: String(value) };
  if (typeof value === 'boolean') return { BOOL: value };
  if (Array.isArray(value)) return { L: value.map((element) => attributeOf(element, depth + 1)) };
  return { M: attributesOf(value as object, depth) };
}
