import { App, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { Stream } from 'aws-cdk-lib/aws-kinesis';
import { Key } from 'aws-cdk-lib/aws-kms';
import * as api from 'millrace';
import * as cdk from 'millrace/cdk';
import { describe, expect, it } from 'vitest';
import { checkOut, RELEASES } from './releases.fixture.ts';

const REGIONS = { primary: 'eu-west-1', peers: ['eu-central-1'] };

/** The properties that CloudFormation cannot always change in place. */
const REPLACING = {
  'AWS::DynamoDB::Table': [
    'TableName',
    'KeySchema',
    'AttributeDefinitions',
    'LocalSecondaryIndexes',
    'ImportSourceSpecification',
  ],
  'AWS::Kinesis::Stream': ['Name'],
};

/** `streams` counts those that the stack creates. */
const STACKS = [
  { what: 'the defaults', streams: 4, propsFor: () => ({}) },
  {
    what: 'a name, a key and a stream of its own',
    streams: 4,
    propsFor: (stack) => ({
      name: 'shop',
      encryptionKey: new Key(stack, 'Key'),
      removalPolicy: RemovalPolicy.DESTROY,
      streams: { orders: new Stream(stack, 'Orders') },
      inputs: { orders: { startAt: 'latest', fanOut: true } },
    }),
  },
  {
    what: 'regions, in the primary',
    streams: 6,
    region: REGIONS.primary,
    propsFor: () => ({ name: 'shop', regions: REGIONS }),
  },
  {
    what: 'regions, in a peer',
    streams: 6,
    region: REGIONS.peers[0],
    propsFor: () => ({ name: 'shop', regions: REGIONS }),
  },
];

function shopJob(defineJob) {
  const job = defineJob('shop', { partitions: 2 });
  job.input('prices', { bootstrap: true }).to(job.sink('catalogue', () => undefined));
  job.input('orders').keyBy('by-customer', String).to(job.output('totals'));
  return job;
}

/** Each table and stream by its logical id, with all that decides whether a deploy replaces it. */
function storageOf({ defineJob, StreamJob }, { region, propsFor }) {
  // Nothing is bundled, so the entry need only exist.
  const app = new App({ context: { 'aws:cdk:bundling-stacks': [] } });
  const stack = new Stack(app, 'Shop', { env: { region } });
  new StreamJob(stack, 'Job', { job: shopJob(defineJob), entry: import.meta.filename, ...propsFor(stack) });

  const storage = {};
  for (const [type, names] of Object.entries(REPLACING)) {
    for (const [id, { Properties, Condition }] of Object.entries(Template.fromStack(stack).findResources(type))) {
      // A table's stream is replaced when its view type changes.
      const kept = [...names, 'StreamSpecification'].map((name) => [name, Properties[name]]);
      storage[id] = { type, Condition, ...Object.fromEntries(kept) };
    }
  }
  return storage;
}

describe.each(RELEASES)('a stack that release $version deployed', ({ commit }) => {
  const release = checkOut(commit);

  it.each(STACKS)('keeps every table and stream, with $what', async (stack) => {
    const entries = release.entryPoints();
    const old = { ...(await import(entries.millrace)), ...(await import(entries['millrace/cdk'])) };

    const before = storageOf(old, stack);
    const after = storageOf({ ...api, ...cdk }, stack);

    expect(old.StreamJob).not.toBe(cdk.StreamJob);
    expect(Object.keys(before)).toHaveLength(2 + stack.streams);
    for (const [id, resource] of Object.entries(before)) expect(after[id], id).toEqual(resource);
  });
});
