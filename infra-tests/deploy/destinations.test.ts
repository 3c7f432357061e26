import { CreateTableCommand, DynamoDBClient, ScanCommand } from '@aws-sdk/client-dynamodb';
import {
  CreateEventBusCommand,
  EventBridgeClient,
  PutRuleCommand,
  PutTargetsCommand,
} from '@aws-sdk/client-eventbridge';
import {
  CreateBucketCommand,
  GetObjectCommand,
  ListObjectVersionsCommand,
  PutBucketVersioningCommand,
  S3Client,
} from '@aws-sdk/client-s3';
import { CreateQueueCommand, DeleteMessageCommand, ReceiveMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { temporaryDirectory } from '../../cli/support/temporary.ts';
import { createClient as bucketClient } from '../../shared/adapters/aws/destinations/bucket.ts';
import { createClient as eventBusClient } from '../../shared/adapters/aws/destinations/event-bus.ts';
import { createClient as queueClient } from '../../shared/adapters/aws/destinations/queue.ts';
import { ORIGIN, recordsOf, statusesOf } from '../../shared/adapters/aws/destinations/records.fixture.ts';
import { provision } from '../e2e/deployment.fixture.ts';
import { Moto } from './moto.fixture.ts';

const home = temporaryDirectory();
const moto = new Moto(home.path);
const config = () => ({ endpoint: moto.endpoint });
const sqs = () => new SQSClient({ ...config(), useQueueUrlAsEndpoint: false });
let count = 0;

beforeAll(() => moto.start());

afterAll(() => {
  moto.stop();
  home.remove();
});

async function newQueue(Attributes = {}) {
  const QueueName = `queue-${++count}${Attributes.FifoQueue ? '.fifo' : ''}`;
  const { QueueUrl } = await sqs().send(new CreateQueueCommand({ QueueName, Attributes }));
  const receive = { QueueUrl, MaxNumberOfMessages: 10, MessageAttributeNames: ['All'], AttributeNames: ['All'] };
  const drain = async () => {
    const { Messages = [] } = await sqs().send(new ReceiveMessageCommand(receive));
    for (const { ReceiptHandle } of Messages) await sqs().send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle }));
    return Messages.length === 0 ? [] : [...Messages, ...(await drain())];
  };
  const address = { kind: 'queue', resource: QueueUrl };
  return { address, arn: `arn:aws:sqs:us-east-1:123456789012:${QueueName}`, drain };
}

/** A bus whose rule passes the job's events on to a queue. */
async function newBus() {
  const events = new EventBridgeClient(config());
  const [EventBusName, queue] = [`bus-${++count}`, await newQueue()];
  const { EventBusArn } = await events.send(new CreateEventBusCommand({ Name: EventBusName }));
  const EventPattern = JSON.stringify({ source: ['millrace/sales'] });
  await events.send(new PutRuleCommand({ Name: 'all', EventBusName, EventPattern }));
  await events.send(new PutTargetsCommand({ Rule: 'all', EventBusName, Targets: [{ Id: 'q', Arn: queue.arn }] }));
  return { address: { kind: 'eventBus', resource: EventBusArn }, drain: async () => bodiesOf(await queue.drain()) };
}

/** A bucket that keeps every version, so that a needless write shows. */
async function newBucket() {
  const [s3, Bucket] = [new S3Client(config()), `bucket-${++count}`];
  await s3.send(new CreateBucketCommand({ Bucket }));
  await s3.send(new PutBucketVersioningCommand({ Bucket, VersioningConfiguration: { Status: 'Enabled' } }));
  const versions = async () => (await s3.send(new ListObjectVersionsCommand({ Bucket }))).Versions ?? [];
  const read = async ({ Key }) =>
    JSON.parse(await (await s3.send(new GetObjectCommand({ Bucket, Key }))).Body.transformToString());
  const values = async () => Promise.all((await versions()).filter(({ IsLatest }) => IsLatest).map(read));
  return { address: { kind: 'bucket', resource: Bucket, prefix: 'minutes/' }, versions, values };
}

/** The job's own DynamoDB is dynalite, and a function has one endpoint for each service. */
async function newTable({ config }) {
  const [dynamodb, TableName] = [new DynamoDBClient(config), `table-${++count}`];
  await dynamodb.send(
    new CreateTableCommand({
      TableName,
      BillingMode: 'PAY_PER_REQUEST',
      AttributeDefinitions: [{ AttributeName: 'n', AttributeType: 'N' }],
      KeySchema: [{ AttributeName: 'n', KeyType: 'HASH' }],
    }),
  );
  const values = async () => (await dynamodb.send(new ScanCommand({ TableName }))).Items.map(({ n }) => ({ n: +n.N }));
  return { address: { kind: 'table', resource: TableName }, values };
}

const bodiesOf = (messages) => messages.map(({ Body }) => JSON.parse(Body));

describe("moto's SQS", () => {
  it('gets each value as a body, with its id and revision, whatever characters they hold', async () => {
    const { address, drain } = await newQueue();
    const awkward = 'é\u0000\ud800\uffff😀';

    await queueClient(config()).write(address, ORIGIN, recordsOf([awkward], { id: 'w/\uffff\n', revision: 2 }));

    const [{ Body, MessageAttributes }] = await drain();
    expect(JSON.parse(Body)).toBe(awkward);
    expect(Body).toMatch(/^[\u0020-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]+$/u);
    expect(MessageAttributes).toMatchObject({ id: { StringValue: 'w/\\uffff\\n' }, revision: { StringValue: '2' } });
  });

  it("rejects a value that is over the queue's own limit, and takes the rest of its batch", async () => {
    const { address, drain } = await newQueue({ MaximumMessageSize: '1024' });

    const results = await queueClient(config()).write(address, ORIGIN, recordsOf([1, 'x'.repeat(2000), 3]));

    expect(statusesOf(results)).toEqual(['delivered', 'rejected', 'delivered']);
    expect(bodiesOf(await drain()).sort()).toEqual([1, 3]);
  });

  it('drops a resend to a FIFO queue, but neither an equal value nor a later revision', async () => {
    const { address, drain } = await newQueue({ FifoQueue: 'true' });
    const write = (fields) => queueClient(config()).write(address, ORIGIN, recordsOf(['same'], fields));

    for (const fields of [{}, {}, { id: 'other' }, { revision: 1 }]) await write(fields);

    const sent = (await drain()).map(
      ({ MessageAttributes: { id, revision } }) => id.StringValue + revision.StringValue,
    );
    expect(sent).toEqual(['id-00', 'other0', 'id-01']);
  });

  it('has a message group for every key, even one that SQS would refuse', async () => {
    const { address, drain } = await newQueue({ FifoQueue: 'true' });
    const keys = ['north', '', 'two words', 'é', 'x'.repeat(129)];

    await queueClient(config()).write(
      address,
      ORIGIN,
      recordsOf(keys, (at) => ({ key: keys[at] })),
    );

    const groups = (await drain()).map(({ Attributes }) => Attributes.MessageGroupId);
    expect(groups).toEqual(['north', ...keys.slice(1).map(() => expect.stringMatching(/^[0-9a-f]{64}$/))]);
    expect(new Set(groups).size).toBe(keys.length);
  });

  it('fails, and rejects nothing, for a queue that does not exist', async () => {
    const address = { kind: 'queue', resource: `${moto.endpoint}/123456789012/missing` };

    const [{ error }] = await queueClient(config()).write(address, ORIGIN, recordsOf([1]));

    expect(error.message).toMatch(/SendMessage failed on the queue.*Check the queue's name/);
  });
});

describe("moto's EventBridge", () => {
  it("gets each object as an event's detail, and no other value", async () => {
    const { address, drain } = await newBus();

    const results = await eventBusClient(config()).write(address, ORIGIN, recordsOf([7, { cents: 1 }, null]));

    expect(statusesOf(results)).toEqual(['rejected', 'delivered', 'rejected']);
    expect(await drain()).toMatchObject([
      { source: 'millrace/sales', 'detail-type': 'minutes', time: '2025-04-03T12:00:00Z', detail: { cents: 1 } },
    ]);
  });
});

describe("moto's S3", () => {
  const write = (address, value, fields, origin) =>
    bucketClient(config()).write(address, { ...ORIGIN, ...origin }, recordsOf([value], fields));

  it('gets one object for each id, and no second version from a resend in a later epoch', async () => {
    const { address, versions, values } = await newBucket();
    const id = `../${'é'.repeat(2000)}`;

    await write(address, { cents: 1 }, { id });
    const results = await write(address, { cents: 1 }, { id }, { epoch: 2 });

    expect(statusesOf(results)).toEqual(['delivered']);
    expect(await versions()).toMatchObject([{ Key: expect.stringMatching(/^minutes\/[0-9a-f]{32}\.json$/) }]);
    expect(await values()).toEqual([{ cents: 1 }]);
  });

  it.each([
    ['a later revision', { revision: 10 }, {}, 'second'],
    ['an older revision', { revision: 1 }, {}, 'first'],
    ['another deployment', { revision: 0 }, { deploymentId: 'green' }, 'second'],
  ])('is sent %s, and keeps the right object', async (_, fields, origin, kept) => {
    const { address, values } = await newBucket();

    await write(address, 'first', { revision: 9 });
    const results = await write(address, 'second', fields, origin);

    expect(statusesOf(results)).toEqual(['delivered']);
    expect(await values()).toEqual([kept]);
  });
});

describe('the real bundles', () => {
  it.each([1, 2])('move four deployed outputs to destinations, with %d shards, and lose nothing', async (shards) => {
    const onMoto = ['SQS', 'S3', 'EVENTBRIDGE'].map((service) => [`AWS_ENDPOINT_URL_${service}`, moto.endpoint]);
    const job = await provision('four-outputs', { shards, environment: Object.fromEntries(onMoto) });
    const [table, queue] = [await newTable(job.region), await newQueue({ FifoQueue: 'true' })];
    const [bucket, bus] = [await newBucket(), await newBus()];
    const numbered = (from, to) => Array.from({ length: to - from }, (_, at) => ({ n: from + at }));
    const send = async (values) => {
      await job.send('orders', values, ({ n }) => `shop-${n % 3}`);
      await job.deployment.caughtUp();
    };
    await job.deploy();
    await send(numbered(0, 5));
    await job.deployment.flushOnce();

    await job.deploy('four-outputs', {
      table: table.address,
      queue: queue.address,
      bucket: bucket.address,
      bus: bus.address,
    });
    await send(numbered(5, 30));

    const inOrder = (values) => values.toSorted((a, b) => a.n - b.n);
    for (const output of ['table', 'queue', 'bucket'])
      expect(inOrder(await job.output(output))).toEqual(numbered(0, 5));
    expect(inOrder(await table.values())).toEqual(numbered(5, 30));
    expect(inOrder(bodiesOf(await queue.drain()))).toEqual(numbered(5, 30));
    expect(inOrder(await bucket.values())).toEqual(numbered(5, 30));
    const events = new Map((await bus.drain()).map(({ detail }) => [detail.id, detail.data]));
    expect(inOrder([...events.values()])).toEqual(numbered(5, 30));
  });
});
