import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Stack } from 'aws-cdk-lib';
import { AttributeType, Table } from 'aws-cdk-lib/aws-dynamodb';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { Key } from 'aws-cdk-lib/aws-kms';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { Queue } from 'aws-cdk-lib/aws-sqs';
import { defineJob } from 'millrace';
import { Destination } from 'millrace/cdk';
import { afterAll, describe, expect, it } from 'vitest';
import { ENV, importedStream, REGIONS, synthesize } from '../local/template.fixture.ts';
import { cdk, type Finished, python, run, sealedEnvironment } from './tools.fixture.ts';

const home = mkdtempSync(join(tmpdir(), 'millrace-lint-'));
const environment = sealedEnvironment(home, 'http://127.0.0.1:1');
afterAll(() => rmSync(home, { recursive: true, force: true }));

function cfnLint(template: string, region = ENV.region): Promise<Finished> {
  // conda-forge's launcher is broken. W3005 is a DependsOn that a reference implies, which the CDK writes freely.
  const main = 'import sys; from cfnlint.runner import main; sys.exit(main())';
  return run(
    python(),
    ['-c', main, '--ignore-checks', 'W3005', '--regions', region, '--template', template],
    environment,
  );
}

describe('cfn-lint', () => {
  it("passes the examples' template, which synthesizes with no warning", async () => {
    const synth = await cdk(['synth', '--quiet', '--strict', '--output', join(home, 'cdk.out')], environment);
    expect(synth.code, synth.output).toBe(0);
    expect(await cfnLint(join(home, 'cdk.out/MillraceExamples.template.json'))).toEqual({ code: 0, output: '' });
  });

  it('passes each template of the example with regions, which synthesizes with no warning', async () => {
    const output = join(home, 'regional.out');
    const app = 'node --import tsx cdk/examples/regional-app.ts';
    const synth = await cdk(['synth', '--app', app, '--quiet', '--strict', '--output', output], environment);
    expect(synth.code, synth.output).toBe(0);
    for (const region of ['eu-west-1', 'eu-central-1']) {
      const template = join(output, `MillraceMetering-${region}.template.json`);
      expect(await cfnLint(template, region)).toEqual({ code: 0, output: '' });
    }
  });

  it('passes a job with regions, a shuffle, a start and fan-out', async () => {
    const { template } = synthesize(() => ({
      regions: REGIONS,
      inputs: { placed: { startAt: 'latest', fanOut: true } },
    }));
    writeFileSync(join(home, 'regions.json'), JSON.stringify(template.toJSON()));
    expect(await cfnLint(join(home, 'regions.json'))).toEqual({ code: 0, output: '' });
  });

  it('passes a traced job with every kind of destination, under one key', async () => {
    const job = defineJob('orders', { partitions: 1 });
    const orders = job.input('orders');
    for (const name of ['table', 'queue', 'bucket', 'bus']) orders.to(job.output(name));
    const { template } = synthesize((stack) => {
      const encryptionKey = new Key(stack, 'Key');
      const partitionKey = { name: 'id', type: AttributeType.STRING };
      const destinations = {
        table: Destination.table(new Table(stack, 'Table', { partitionKey, encryptionKey })),
        queue: Destination.queue(new Queue(stack, 'Queue', { fifo: true, encryptionMasterKey: encryptionKey })),
        bucket: Destination.bucket(new Bucket(stack, 'Bucket', { encryptionKey })),
        bus: Destination.eventBus(new EventBus(stack, 'Bus')),
      };
      return { job, destinations, encryptionKey, shards: 1, handler: { tracing: true } };
    });
    writeFileSync(join(home, 'destinations.json'), JSON.stringify(template.toJSON()));
    expect(await cfnLint(join(home, 'destinations.json'))).toEqual({ code: 0, output: '' });
  });

  it('passes a job that uses the other props', async () => {
    const { template } = synthesize((stack) => ({
      streams: { paid: importedStream(stack, 'legacy') },
      inputs: { placed: { startAt: 'latest', fanOut: true } },
      handler: {
        vpc: new Vpc(new Stack(stack.node.root, 'Network', { env: ENV }), 'Vpc'),
        environment: { TIER: 'gold' },
      },
      encryptionKey: new Key(stack, 'Key'),
      batchWindow: '5s',
      flushEvery: '10m',
      reserveConcurrency: true,
      dashboard: true,
    }));
    writeFileSync(join(home, 'props.json'), JSON.stringify(template.toJSON()));
    expect(await cfnLint(join(home, 'props.json'))).toEqual({ code: 0, output: '' });
  });
});
