import { readdirSync, readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { describe, expect, it, onTestFinished } from 'vitest';
import { defineJob } from '../../../shared/api/index.ts';
import { graphOf } from '../../../shared/graph/graph.ts';
import { makePlan } from '../../../shared/plan/make-plan.ts';
import { LocalDeployment } from '../../local/deployment.ts';
import { LocalRegion } from '../../local/region.ts';
import { scratchFile, scratchFolder } from '../../support/scratch.fixture.ts';
import { STATE_FILE } from './state-file.ts';
import { StateFolder } from './state-folder.ts';

const STREAM = 'local_orders';
const SHARD = 'shardId-000000000000';
const KEY = { pk: 'kept', sk: 'kept' };

function planOf(name: string) {
  const job = defineJob(name, { partitions: 1 });
  job.input('orders').to(job.output('echoes'));
  return makePlan(graphOf(job));
}

async function open(path: string) {
  const folder = await StateFolder.open(path, 1);
  const region = await LocalRegion.start({ ...folder.regionOptions, onLine: () => {} });
  const deployment = new LocalDeployment(region, { name: 'local', onFailure: ({ message }) => expect.fail(message) });
  onTestFinished(async () => {
    deployment.stop();
    await region.stop();
  });
  const put = (text: string) => deployment.streams.put(STREAM, [{ partitionKey: 'a', data: Buffer.from(text) }]);
  const read = async () => (await deployment.streams.read(STREAM, SHARD, 'oldest', 10)).records;
  return { folder, deployment, put, read };
}

/** Saves a job that has one record and one item. */
async function filledFolder() {
  const path = scratchFolder();
  const { folder, deployment, put, read } = await open(path);
  await deployment.provision(planOf('sales'));
  await put('Zürich');
  await deployment.tables.state.put({ ...KEY, format: 1, body: Buffer.from([0, 255]) });
  const records = await read();
  await folder.save('sales', () => []);
  folder.close();
  return { path, records };
}

describe('a state folder', () => {
  it('gives back its records under their sequence numbers, and its items, and takes later records', async () => {
    const { path, records } = await filledFolder();

    const { deployment, put, read } = await open(path);
    await put('later');

    expect(await read()).toEqual([...records, expect.objectContaining({ partitionKey: 'a' })]);
    expect([...(await deployment.tables.state.get(KEY)).body]).toEqual([0, 255]);
  });

  it('opens as format 1 wrote it, and no record has expired however long ago that was', async () => {
    const path = scratchFolder();
    const golden = readFileSync(new URL('golden/format-1.ndjson', import.meta.url));
    scratchFile(STATE_FILE, gzipSync(golden), path);

    const { deployment, read } = await open(path);

    expect((await read()).map(({ data }) => Buffer.from(data).toString())).toEqual(['Zürich']);
    expect([...(await deployment.tables.state.get(KEY)).body]).toEqual([0, 255]);
  });

  it('is refused to another job, and with other shards', async () => {
    const { path } = await filledFolder();
    await expect(StateFolder.open(path, 2)).rejects.toThrow(`The streams in ${path} were made with --shards 1.`);
    const { folder, deployment } = await open(path);

    const refusal = `${path} holds the state of job "sales", and this is "billing".`;
    await expect(folder.checkSuits(planOf('billing'), deployment)).rejects.toThrow(refusal);
  });

  it('is refused while a process that is running has it', async () => {
    const path = scratchFolder();
    scratchFile('millrace-dev.pid', String(process.ppid), path);

    await expect(StateFolder.open(path, 1)).rejects.toThrow(`${path} is in use by process ${process.ppid}.`);
    expect(readdirSync(path)).toEqual(['millrace-dev.pid']);
  });

  const header = '{"version":1,"job":"sales","shards":1,"savedAt":0,"mappings":[]}\n';
  it.each([
    ['cut short', STATE_FILE, gzipSync(header).subarray(0, -4), /is damaged: .*unexpected end of file/],
    ['altered', STATE_FILE, Buffer.concat([gzipSync(header).subarray(0, -8), Buffer.alloc(8)]), /is damaged/],
    ['emptied', STATE_FILE, '', /is damaged/],
    ['newer', STATE_FILE, gzipSync('{"version":2}\n'), /has format 2, and this Millrace reads up to 1/],
    ['a snapshot', 'manifest.json', '{}', /holds a snapshot\. Give it as --restore-from/],
  ])('is refused, and left as it is, if it is %s', async (_, name, content, message) => {
    const path = scratchFolder();
    scratchFile(name, content, path);

    await expect(StateFolder.open(path, 1)).rejects.toThrow(message);
    expect(readdirSync(path)).toEqual([name]);
  });

  it('is refused if it is a file', async () => {
    await expect(StateFolder.open(scratchFile('state', ''), 1)).rejects.toThrow(/state: it is a file\.$/);
  });
});
