import { describe, expect, it } from 'vitest';
import { operate } from '../../cli/commands/operator.fixture.ts';
import { scratchFolder } from '../../cli/support/scratch.fixture.ts';
import { allInOne, defineJob } from '../api/index.ts';
import { HOUR, provision, range, START, start } from '../testing/scenario.fixture.ts';

const QUEUE = { kind: 'queue', resource: 'https://sqs/1/alerts' };
const FIFO = { kind: 'queue', resource: 'https://sqs/1/alerts.fifo' };
const SEEDS = [undefined, ...range(10)];

function relay({ factor = 1, output, ...options } = {}) {
  const job = defineJob('relay', { partitions: 2, ...options });
  job
    .input('in', { key: (value) => value % 3 })
    .map((value) => value * factor)
    .to(job.output('out', output));
  return job;
}

/**
 * Gives the next deploy's output a destination. Its client stores records in a stream of the simulator, so it meets
 * every fault that a stream does, partial batches included. `judge` may give a record another result.
 */
function giveDestination({ world }, address, judge = () => undefined) {
  const destination = { writes: [], origins: [], stored: [] };
  world.streams.create('destination', 1);
  const put = world.put.bind(world);
  world.put = (stream, records, stored, sender) => {
    if (stream === 'destination') destination.stored.push(...stored.map(({ record }) => record));
    return put(stream, records, stored, sender);
  };
  const clientOn = (streams) => ({
    async write(_address, origin, records) {
      destination.writes.push(records);
      destination.origins.push(origin);
      const results = records.map((record) => judge(JSON.parse(record.json)));
      const sent = records.filter((_, at) => results[at] === undefined);
      const outgoing = sent.map((record) => ({ partitionKey: 'k', data: Buffer.from('x'), record }));
      const isStored = sent.length > 0 ? await streams.put('destination', outgoing) : [];
      const failed = { status: 'failed', error: new Error('Throttled.') };
      return results.map((result) => result ?? (isStored.shift() ? { status: 'delivered' } : failed));
    },
  });
  const [provisioned, create] = [world.provision.bind(world), world.create.bind(world)];
  world.provision = (graph) => ({ ...provisioned(graph), streams: { in: 'in' }, destinations: { out: address } });
  world.create = (spec, graph, deployment, sandbox) => {
    sandbox.ports.destinations = { queue: clientOn(sandbox.ports.streams) };
    return create(spec, graph, deployment, sandbox);
  };
  return destination;
}

async function startWith(job, address, options, judge) {
  const run = provision(job, options);
  const destination = giveDestination(run, address, judge);
  await run.upgrade(job);
  return { run, ...destination };
}

const firstCopies = (records) => [...new Map(records.map(({ id, json }) => [id, JSON.parse(json)])).values()];
const sorted = (values) => values.toSorted((a, b) => a - b);

describe('an output with a destination', () => {
  it.each(SEEDS)('delivers every value under one id, at most 100 at a time, with chaos %s', async (chaos) => {
    const { run, stored, writes } = await startWith(relay(), QUEUE, { chaos, shards: 2 });

    for (const first of [0, 300]) await run.send('in', range(300, first));

    expect(sorted(firstCopies(stored))).toEqual(range(600));
    expect(Math.max(...writes.map(({ length }) => length))).toBeLessThanOrEqual(100);
    expect(run.output('out')).toEqual([]);
  });

  describe.each([
    ['a FIFO queue', FIFO, {}],
    ['an ordered output', QUEUE, { ordered: true }],
  ])('that is %s', (_, address, output) => {
    it.each(SEEDS)("gets the first copies of a key's values in order, with chaos %s", async (chaos) => {
      const { run, stored } = await startWith(relay({ output }), address, { chaos });

      for (const first of [0, 30]) await run.send('in', range(30, first));

      const ofKey = (values, key) => values.filter((value) => value % 3 === key);
      for (const key of range(3)) expect(ofKey(firstCopies(stored), key)).toEqual(ofKey(range(60), key));
    });
  });

  it('sends again only what failed, so that a slow destination is caught up with', async () => {
    let room = 0;
    const full = { status: 'failed', error: new Error('Throttled.') };
    const judge = () => (room++ % 10 === 0 ? undefined : full);
    const { run, stored } = await startWith(relay({ grouper: allInOne() }), QUEUE, {}, judge);

    await run.send('in', range(150));

    expect(sorted(stored.map(({ json }) => Number(json)))).toEqual(range(150));
  });

  it.each(SEEDS)('makes a dead letter of a rejected value, for a redrive to send, with chaos %s', async (chaos) => {
    let isPicky = true;
    const judge = (value) => (isPicky && value === 4 ? { status: 'rejected', reason: 'Too long.' } : undefined);
    const { run, stored } = await startWith(relay({ onError: 'halt' }), QUEUE, { chaos }, judge);

    await run.send('in', range(6));

    const message = 'Output "out" could not put it in the queue "https://sqs/1/alerts": Too long.';
    expect(run.deadLetters()).toMatchObject([{ input: 'out', reason: 'sink', text: '4', message }]);
    expect(sorted(firstCopies(stored))).toEqual([0, 1, 2, 3, 5]);

    isPicky = false;
    await run.redrive();

    expect(run.deadLetters()).toEqual([]);
    expect(sorted(firstCopies(stored))).toEqual(range(6));
  });

  it('holds the job up while it fails, and a skip sets aside only what is unsent', async () => {
    const judge = (value) =>
      ({ 1: { status: 'failed', error: new Error('Denied.') }, 2: { status: 'rejected', reason: 'No.' } })[value];
    const { run, stored } = await startWith(relay({ grouper: allInOne() }), QUEUE, {}, judge);

    await run.send('in', range(4));
    expect(run.failure().message).toContain('Denied.');
    expect(run.deadLetters()).toEqual([]);
    await operate(run).skip();
    await run.send('in', [9]);

    expect(sorted(firstCopies(stored))).toEqual([0, 3, 9]);
    expect(sorted(run.deadLetters().map(({ text }) => Number(text)))).toEqual([1, 2]);
  });

  it.each(SEEDS)('loses nothing that the stream was still owed when it got one, with chaos %s', async (chaos) => {
    const run = await start(relay(), { chaos });
    await run.send('in', range(10));
    const put = run.world.put.bind(run.world);
    run.world.put = (stream, ...rest) =>
      stream === 'out' ? Promise.reject(new Error('Denied.')) : put(stream, ...rest);
    await run.send('in', range(10, 10));
    expect(run.failure()).toBeDefined();

    const { stored } = giveDestination(run, QUEUE);
    await run.upgrade(relay());
    await run.send('in', range(10, 20));

    expect(sorted(run.output('out'))).toEqual(range(10));
    expect(sorted(firstCopies(stored).filter((value) => value >= 10))).toEqual(range(20, 10));
  });

  it("waits for the deploy's code if the function's variables have changed first", async () => {
    const { run } = await startWith(relay(), { kind: 'table', resource: 'totals' });

    await run.send('in', [1]);

    expect(run.failure().message).toContain('goes to the table "totals", but this function was built without a client');
    expect(run.deadLetters()).toEqual([]);
  });

  it('is sent the same ids with a later revision after a rewind, by the same deployment', async () => {
    const { run, stored, origins } = await startWith(relay({ factor: 100 }), QUEUE);
    await run.advance('1m');
    await run.send('in', [1]);

    await run.upgrade(relay({ factor: 10 }));
    await run.rewind(START);

    const [bad, mended] = [stored[0], stored.at(-1)];
    expect([bad, mended]).toMatchObject([
      { json: '100', revision: 0 },
      { json: '10', revision: 1, id: bad.id },
    ]);
    expect(origins.at(-1).deploymentId).toBe(origins[0].deploymentId);
    expect(origins.at(-1).epoch).toBeGreaterThan(origins[0].epoch);
  });

  it('has another deployment id once its job has been made anew, or restored, under the same name', async () => {
    const idAt = async (now, restoreFrom) => {
      const { run, origins } = await startWith(relay(), QUEUE, { now, restoreFrom });
      await run.send('in', [1]);
      return { run, id: origins.at(-1).deploymentId };
    };
    const first = await idAt(START);
    const folder = scratchFolder();
    await first.run.snapshot(folder);

    const later = [await idAt(START + HOUR), await idAt(START + 2 * HOUR, folder)];

    expect(new Set([first, ...later].map(({ id }) => id)).size).toBe(3);
  });
});
