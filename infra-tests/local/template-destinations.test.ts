import { Stack } from 'aws-cdk-lib';
import { AttributeType, Table, TableEncryption, TableV2 } from 'aws-cdk-lib/aws-dynamodb';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Tracing } from 'aws-cdk-lib/aws-lambda';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { Queue } from 'aws-cdk-lib/aws-sqs';
import { AwsSolutionsChecks } from 'cdk-nag';
import { Destination } from 'millrace/cdk';
import { describe, expect, it } from 'vitest';
import { addJob, ENV, importedStream, quickStack, Synthesized, synthesize, textOf } from './template.fixture.ts';

const partitionKey = { name: 'id', type: AttributeType.STRING };
const table = (stack) => Destination.table(new Table(stack, 'Target', { partitionKey }));
const bucket = (stack, options) => Destination.bucket(new Bucket(stack, 'Target'), options);
const toTotals = (destinationIn) => synthesize((stack) => ({ destinations: { totals: destinationIn(stack) } }));

/** What a function may do to the resources that the test has made. */
function grantsOf(synthesized, role) {
  const entries = Object.entries(synthesized.permissions(`shop_${role}`));
  return Object.fromEntries(
    entries
      .filter(([on]) => /^(Target|Secret)/.test(on))
      .map(([on, actions]) => [on.replace(/[0-9A-F]{8}/, ''), actions]),
  );
}

function findingsIn(stack) {
  const { violations } = new AwsSolutionsChecks().validateScope(stack);
  const paths = violations.flatMap(({ violatingResources }) =>
    violatingResources.map(({ constructPath }) => constructPath),
  );
  return paths.filter((path) => path.includes('Orders'));
}

describe('a destination', () => {
  it.each([
    ['table', table, { Target: ['dynamodb:PutItem'] }],
    [
      'table',
      (stack) => Destination.table(new TableV2(stack, 'Target', { partitionKey })),
      { Target: ['dynamodb:PutItem'] },
    ],
    [
      'queue',
      (stack) => Destination.queue(new Queue(stack, 'Target', { fifo: true })),
      { Target: ['sqs:SendMessage'] },
    ],
    ['bucket', bucket, { 'Target/totals/*': ['s3:GetObject', 's3:PutObject'] }],
    ['bucket', (stack) => bucket(stack, { prefix: 'a/b-' }), { 'Target/a/b-*': ['s3:GetObject', 's3:PutObject'] }],
    ['eventBus', (stack) => Destination.eventBus(new EventBus(stack, 'Target')), { Target: ['events:PutEvents'] }],
  ])('that is a %s is granted to the groups alone, and named to them', (kind, destinationIn, grants) => {
    const synthesized = toTotals(destinationIn);

    expect(grantsOf(synthesized, 'group_p0')).toEqual(grants);
    for (const role of ['router', 'flush', 'materializer', 'coordinator'])
      expect(grantsOf(synthesized, role)).toEqual({});
    const { totals } = JSON.parse(textOf(synthesized.variables('shop_group_p0').MILLRACE_OUTPUTS));
    expect(totals).toMatchObject({ kind, resource: expect.stringMatching(/^Target/) });
  });

  it.each([
    [
      (stack, encryptionKey) =>
        Destination.table(
          new Table(stack, 'Target', { partitionKey, encryption: TableEncryption.CUSTOMER_MANAGED, encryptionKey }),
        ),
      ['kms:Decrypt'],
    ],
    [
      (stack, encryptionMasterKey) => Destination.queue(new Queue(stack, 'Target', { encryptionMasterKey })),
      ['kms:Decrypt', 'kms:GenerateDataKey'],
    ],
    [
      (stack, encryptionKey) => Destination.bucket(new Bucket(stack, 'Target', { encryptionKey })),
      ['kms:Decrypt', 'kms:GenerateDataKey'],
    ],
  ])('brings the use of its own key (%#)', (destinationIn, actions) => {
    const synthesized = toTotals((stack) => destinationIn(stack, new Key(stack, 'Secret')));

    expect(grantsOf(synthesized, 'group_p0').Secret).toEqual(actions);
  });

  it("takes the place of the output's stream, which a deploy retains, and changes no other", () => {
    const streamsOf = (synthesized) => synthesized.all('AWS::Kinesis::Stream');
    const before = streamsOf(synthesize());

    const after = streamsOf(toTotals(table));

    const gone = before.filter(({ id }) => !after.some((kept) => kept.id === id));
    expect(gone).toMatchObject([{ id: expect.stringContaining('totals'), DeletionPolicy: 'RetainExceptOnCreate' }]);
    expect(after).toHaveLength(before.length - 1);
  });

  it('is allowed to a group before the group is told of it', () => {
    const synthesized = toTotals(table);

    const policy = synthesized.policies('shop_group_p0').find(({ id }) => id.includes('totalstable'));

    expect(synthesized.lambda('shop_group_p0').DependsOn).toContain(policy.id);
  });

  it('has a policy of another id than the one that it replaces, which so lasts until the deploy is over', () => {
    const policyFor = (destinationIn) =>
      toTotals(destinationIn)
        .policies('shop_group_p0')
        .find(({ id }) => id.includes('totals')).id;
    const other = (stack) => Destination.bucket(new Bucket(stack, 'Other'));

    const ids = [bucket, bucket, other, (stack) => bucket(stack, { prefix: 'new/' })].map(policyFor);

    expect(new Set(ids).size).toBe(3);
  });

  it('may be in another stack, and is left out of streams and of a number of shards', () => {
    const stack = quickStack({ env: ENV });
    const other = new Stack(stack.node.root, 'Data', { env: ENV });

    const { streams } = addJob(stack, { shards: 1, destinations: { totals: table(other) } });

    expect(Object.keys(streams).sort()).toEqual(['by-customer', 'paid', 'placed']);
    expect(new Synthesized(stack).all('AWS::Kinesis::Stream')).toHaveLength(3);
  });

  it('gives cdk-nag nothing to find in the job, and nor does tracing', () => {
    const stack = quickStack();

    addJob(stack, { destinations: { totals: bucket(stack) }, handler: { tracing: true } });

    expect(findingsIn(stack)).toEqual([]);
  });

  const far = 'arn:aws:dynamodb:us-west-2:111111111111:table/totals';
  it.each([
    [
      (stack) => ({ destinations: { total: table(stack) } }),
      /has "total", but job "orders" has no output.*Use one of totals\./,
    ],
    [(stack) => ({ destinations: { placed: table(stack) } }), /has no output with that name/],
    [(stack) => ({ destinations: { ledger: table(stack) } }), /is a sink.*job\.output\(\)/],
    [(stack) => ({ destinations: table(stack) }), /must be a record by output/],
    [(stack) => ({ destinations: { totals: new Queue(stack, 'Q') } }), /not a Destination\. Wrap it/],
    [
      (stack) => ({ destinations: { totals: Destination.table(new Queue(stack, 'Q')) } }),
      /Give the construct of a DynamoDB table/,
    ],
    [() => ({ destinations: { totals: Destination.bucket('reports') } }), /was given "reports"/],
    [(stack) => ({ destinations: { totals: bucket(stack, { prefix: 'a*' }) } }), /prefix is "a\*"/],
    [
      (stack) => ({ destinations: { totals: table(stack) }, shards: { totals: 1 } }),
      /has a destination and so no stream/,
    ],
    [
      (stack) => ({ destinations: { totals: table(stack) }, streams: { totals: importedStream(stack, 's') } }),
      /goes to one place/,
    ],
    [
      (stack) => ({ destinations: { totals: Destination.table(Table.fromTableArn(stack, 'T', far)) } }),
      /is in region us-west-2 and the job in eu-west-1/,
    ],
  ])('that is given wrongly fails the synth by name (%#)', (propsFor, message) => {
    expect(() => synthesize(propsFor)).toThrow(message);
  });
});

describe('handler.tracing', () => {
  const ROLES = ['router', 'group_p0', 'group_p1', 'flush', 'materializer', 'coordinator'];

  it.each([
    [true, 'Active'],
    [Tracing.ACTIVE, 'Active'],
    [Tracing.PASS_THROUGH, 'PassThrough'],
  ])('of %s traces the functions that run the module, and lets them send segments', (tracing, Mode) => {
    const synthesized = synthesize(() => ({ handler: { tracing } }));

    const modes = ROLES.map((role) => synthesized.lambda(`shop_${role}`).Properties.TracingConfig);
    expect(modes).toEqual([{ Mode }, { Mode }, { Mode }, undefined, undefined, undefined]);
    for (const role of ['router', 'group_p0']) {
      expect(synthesized.permissions(`shop_${role}`)['*']).toEqual([
        'xray:PutTelemetryRecords',
        'xray:PutTraceSegments',
      ]);
    }
  });

  it.each([undefined, false, Tracing.DISABLED])('of %s adds nothing', (tracing) => {
    const template = JSON.stringify(synthesize(() => ({ handler: { tracing } })).template.toJSON());

    expect(template).not.toMatch(/xray|TracingConfig/);
  });

  it('refuses anything else', () => {
    expect(() => synthesize(() => ({ handler: { tracing: 'yes' } }))).toThrow(/handler\.tracing is "yes"/);
  });
});
