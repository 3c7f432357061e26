import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { App, Stack } from 'aws-cdk-lib';
import { Queue } from 'aws-cdk-lib/aws-sqs';
import { Destination, type StreamJobProps } from 'millrace/cdk';
import { afterAll, describe, expect, it } from 'vitest';
import example from '../../functions/examples/delays.ts';
import { inSeveralGroups } from '../../functions/examples/groups.fixture.ts';
import { addJob, Synthesized } from './template.fixture.ts';

const delays = inSeveralGroups(example);
const folder = mkdtempSync(join(tmpdir(), 'millrace-bundles-'));
afterAll(() => rmSync(folder, { recursive: true, force: true }));

function build(props: Partial<StreamJobProps>): { stack: Stack; outdir: string } {
  const outdir = mkdtempSync(join(folder, 'cdk.out-'));
  const stack = new Stack(new App({ outdir }), 'Shop');
  addJob(stack, { name: 'shop', ...props });
  return { stack, outdir };
}

function moduleOf(name: string, source: string): string {
  writeFileSync(join(folder, name), source);
  return join(folder, name);
}

function bundleOf(synthesized: Synthesized, outdir: string, role: string): string {
  const { S3Key } = synthesized.lambda(`shop_${role}`).Properties.Code as { S3Key: string };
  return readFileSync(join(outdir, `asset.${S3Key.replace('.zip', '')}`, 'index.mjs'), 'utf8');
}

describe('bundling', () => {
  it('makes one asset for each role, and the same ones every time', () => {
    const assets = (): string[] =>
      readdirSync(build({ job: delays }).outdir).filter((name) => name.startsWith('asset.'));
    const first = assets();
    expect(first).toHaveLength(5);
    expect(assets()).toEqual(first);
  });

  it("applies the handler's options to the router and the groups", () => {
    const entry = moduleOf('options.ts', "import 'from-a-layer'; export default FLAVOUR;");
    const bundling = { external: ['from-a-layer'], define: { FLAVOUR: '"liquorice"' } };
    const { stack, outdir } = build({ entry, handler: { bundling } });

    const synthesized = new Synthesized(stack);
    const flavoured = ['router', 'group_p0', 'flush', 'coordinator'].filter((role) =>
      bundleOf(synthesized, outdir, role).includes('liquorice'),
    );
    expect(flavoured).toEqual(['router', 'group_p0']);
  });

  it('holds the S3 client only in the coordinator of a job that starts from a snapshot', () => {
    const withS3 = (props) => {
      const { stack, outdir } = build({ job: delays, ...props });
      const synthesized = new Synthesized(stack);
      return ['router', 'group_p0', 'materializer', 'flush', 'coordinator'].filter((role) =>
        bundleOf(synthesized, outdir, role).includes('S3Client'),
      );
    };

    expect(withS3({})).toEqual([]);
    expect(withS3({ restoreFrom: 's3://backups/delays' })).toEqual(['coordinator']);
  });

  it("holds a destination's client only where it is used", () => {
    const outdir = mkdtempSync(join(folder, 'cdk.out-'));
    const stack = new Stack(new App({ outdir }), 'Shop');
    addJob(stack, { name: 'shop', job: delays, destinations: { daily: Destination.queue(new Queue(stack, 'Queue')) } });
    const synthesized = new Synthesized(stack);

    const holding = (client) =>
      ['router', 'group_p0', 'materializer', 'flush', 'coordinator'].filter((role) =>
        bundleOf(synthesized, outdir, role).includes(client),
      );

    expect(holding('SQSClient')).toEqual(['group_p0']);
    for (const unused of ['S3Client', 'EventBridgeClient', '_millrace']) expect(holding(unused)).toEqual([]);
  });

  it('names the file, the line and the cause of a failure', () => {
    const entry = moduleOf('broken.ts', "\nimport 'not-installed';\nexport default 1;");
    expect(() => build({ entry })).toThrow(
      /^StreamJob "Shop\/Orders" cannot bundle .*\n .*broken.ts:2:8: Could not resolve "not-installed"\n.*external\.$/,
    );
  });

  it('says when the module has no default export', () => {
    const entry = moduleOf('named.ts', 'export const job = 1;');
    expect(() => build({ entry })).toThrow('End it with "export default job"');
  });
});
