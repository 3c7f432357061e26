import { describe, expect, it, vi } from 'vitest';
import { allInOne, count, defineJob, onePerSlice } from '../api/index.ts';
import { readControl } from '../control/control.ts';
import { readPointIndex } from '../control/restore-points.ts';
import { kinesisEvent } from '../ports/mapping-events.ts';
import { billing, usage } from '../testing/billing.fixture.ts';
import {
  filesIn,
  HOUR,
  ledger,
  MINUTE,
  pay,
  provision,
  SILENT,
  START,
  start,
  startRegions,
} from '../testing/scenario.fixture.ts';

const totalsOf = (run, customer) =>
  run
    .output('running')
    .filter((row) => row.customer === customer)
    .map(({ total }) => total);
const tablesOf = (run) => structuredClone([run.world.state.items(), run.world.changelog.items()]);

/** A bug doubles every unit from minute 10 until it is fixed at minute 80. */
async function afterBadDeploy(options = {}, { bad = {}, fixed = {}, ...both } = {}) {
  const run = await start(billing(both), options);
  await run.send('usage', [usage('a', 0, 1), usage('b', 0, 2)]);
  await run.advance('10m');
  await run.upgrade(billing({ ...both, ...bad, factor: 2 }));
  await run.send('usage', [usage('a', 10, 10), usage('b', 10, 20)]);
  await run.advance('70m');
  await run.send('usage', [usage('a', 80, 100), usage('b', 80, -1)]);
  await run.upgrade(billing({ ...both, ...fixed }));
  return run;
}

async function expectMended(run) {
  await run.send('usage', [usage('a', 80, 1000)]);
  await run.finish();
  expect(totalsOf(run, 'a')).toEqual([1, 11, 111, 1111]);
  expect(totalsOf(run, 'b')).toEqual([2, 22]);
  expect(run.output('hours')).toEqual([
    { hour: 0, count: 4, units: 33 },
    { hour: 1, count: 2, units: 1100 },
  ]);
  expect(await run.read({ name: 'history' }, 'a').values().toArray()).toEqual([1, 10, 100, 1000]);
  expect(await run.get('last-seen', 'total')).toBe(1111);
  expect(run.output('reminders').sort()).toEqual(['a', 'b']);
  expect(run.deadLetters().map(({ message }) => message)).toEqual(['Negative.']);
}

describe('a rewind', () => {
  it.each([undefined, 1, 2, 3])(
    'undoes a bad deploy in state, windows, timers and outputs (chaos %s)',
    async (chaos) => {
      const run = await afterBadDeploy({ chaos, shards: 2 });
      expect(await run.get('totals', 'a')).toBe(221);

      await run.rewind(START + 10 * MINUTE);

      expect(await run.get('totals', 'a')).toBe(111);
      await expectMended(run);
    },
  );

  it('goes back to the first deploy', async () => {
    const run = await afterBadDeploy();
    await run.rewind(new Date(START).toISOString());
    await expectMended(run);
  });

  it('keeps ids across epochs that were grouped otherwise', async () => {
    const run = await afterBadDeploy(
      {},
      { bad: { grouper: allInOne() }, fixed: { grouper: (slices) => ({ other: slices }) } },
    );
    await run.rewind(START + 15 * MINUTE);
    await expectMended(run);
  });

  it('reads through a reshard that has happened since the point', async () => {
    const run = await start(billing());
    await run.send('usage', [usage('a', 0, 1)]);
    await run.advance('1m');
    await run.upgrade(billing({ factor: 2 }));
    for (const shards of [3, 2]) {
      await run.send('usage', [usage('a', 1, 10)]);
      await run.reshard('usage', shards);
    }
    await run.advance('5m');
    await run.upgrade(billing());

    await run.rewind(START + MINUTE);

    expect(totalsOf(run, 'a')).toEqual([1, 11, 21]);
  });

  it.each([1, 2])('reads a broadcast again in every task, with %i groups', async (groups) => {
    const job = defineJob('rules', { partitions: 2, grouper: groups === 1 ? allInOne() : onePerSlice() });
    const heard = job.valueState('heard', { per: 'task' });
    job.input('events').on(() => {});
    job
      .input('rules', { broadcast: true })
      .map(async (rule, ctx) => {
        ctx.state(heard).set(((await ctx.state(heard).get()) ?? 0) + rule);
        return `${ctx.task}: ${await ctx.state(heard).get()}`;
      })
      .to(job.output('sums'));
    const run = await start(job);
    await run.advance('1m');
    await run.send('rules', [1]);

    await run.rewind(START);
    await run.send('rules', [10]);

    expect(run.output('sums').sort()).toEqual(['p0: 1', 'p0: 11', 'p1: 1', 'p1: 11']);
  });

  describe.each(['bootstrap', 'broadcast'])('with a %s input that was resharded since the point', (kind) => {
    it.each([0, 65])('lets records find all that they had found in it, from minute %i', async (minute) => {
      const job = defineJob('prices', { partitions: 2, strict: true });
      const prices = job.mapState('prices', { per: 'task' });
      const key = ({ item }) => item;
      job.input('prices', { key, [kind]: true }).on(({ item, price }, ctx) => ctx.state(prices).set(item, price));
      job
        .input('orders', { key })
        .map(async ({ item }, ctx) => (await ctx.state(prices).get(item)) ?? null)
        .to(job.output('priced'));
      const run = await start(job);
      await run.advance('1m');
      await run.send('prices', [{ item: 'a', price: 1 }]);
      await run.advance('70m');
      await run.reshard('prices', 2);
      await run.send(
        'prices',
        [...'bcd'].map((item) => ({ item, price: 3 })),
      );
      await run.advance('10m');
      await run.send(
        'orders',
        [...'bcd'].map((item) => ({ item })),
      );

      await run.rewind(START + minute * MINUTE);

      expect(run.output('priced')).toEqual([3, 3, 3]);
    });
  });

  it("holds a mapping's batch until a bootstrap input has been read again, beyond its keyBy too", async () => {
    const job = defineJob('prices', { partitions: 2, strict: true });
    const prices = job.sharedStore('prices');
    job
      .input('prices', { bootstrap: true })
      .keyBy('by-item', ({ item }) => item)
      .on(({ item, price }, ctx) => ctx.state(prices).set(item, price));
    job
      .input('orders')
      .map((item, ctx) => ctx.state(prices).get(item) ?? null)
      .to(job.output('priced'));
    const run = await start(job);
    await run.advance('5m');
    await run.upgrade(job);
    await run.advance('5m');
    await run.send('prices', [{ item: 'a', price: 3 }]);
    await run.advance('5m');
    await run.send('orders', ['a']);
    const { id } = (await readPointIndex(run.world.state)).points.at(-1);
    const admin = { kind: 'rewind', point: id, revision: 0 };
    await run.world.settle(() => run.world.functions.invoke('test_coordinator', { admin }));

    await run.send('orders', ['a']);
    await run.advance('2m');

    expect(run.output('priced')).toEqual([3, 3]);
  });

  it.each([Number.NaN, 'soon', -9e15])('names its argument if that is %s', async (time) => {
    await expect((await start(billing())).rewind(time)).rejects.toThrow('The argument of rewind() is');
  });

  it('takes frames that were in flight at the point from their stream, exactly once', async () => {
    const run = await start(billing({ grouper: onePerSlice() }));
    run.world.mappings.get('everyone').isEnabled = false;
    await run.send('usage', [usage('a', 0, 1)]);
    await run.advance('1h');
    run.world.mappings.get('everyone').isEnabled = true;
    await run.send('usage', [usage('a', 1, 10)]);

    await run.rewind(START + HOUR);
    await run.finish();

    expect(run.output('hours')).toEqual([{ hour: 0, count: 2, units: 11 }]);
  });

  it('sends values again with their ids and a revision that rises each time', async () => {
    const seen = [];
    const run = await start(billing({ sink: (batch) => void seen.push(...batch) }));
    await run.advance('1m');
    await run.send('usage', [usage('a', 0)]);

    await run.rewind(START);
    await run.rewind(START + MINUTE);

    expect(seen.map(({ revision }) => revision)).toEqual([0, 1, 2]);
    expect(new Set(seen.map(({ id }) => id)).size).toBe(1);
    expect(run.output('running')).toHaveLength(1);
  });

  it('gives a CloudEvent its revision', async () => {
    const job = defineJob('echo', { partitions: 1 });
    job.input('in').to(job.output('out', { format: 'cloudevents' }));
    const run = await start(job);
    await run.send('in', [1]);
    const [first] = run.output('out');

    await run.rewind(START);

    expect([first.revision, run.output('out')]).toEqual([0, [{ ...first, revision: 1 }]]);
  });

  it("keeps a sink's rejection of a value that the point had yet to hear of", async () => {
    const sink = (batch) => ({ rejected: batch.map(({ id }) => ({ id, message: 'No.' })) });
    let isDown = true;
    const flaky = (batch) => (isDown ? Promise.reject(new Error('Down.')) : sink(batch));
    const run = await start(billing({ sink: flaky }));
    await run.advance('1m');
    await run.send('usage', [usage('a', 0)]);
    await run.upgrade(billing({ sink: flaky }));
    isDown = false;
    await run.advance('1m');

    await run.rewind(START + MINUTE);

    expect(run.deadLetters().map(({ reason }) => reason)).toEqual(['sink']);
  });

  it('does not land on a point that an earlier rewind has undone', async () => {
    const run = await afterBadDeploy();
    await run.advance('1m');
    await run.rewind(START + 10 * MINUTE);
    await run.advance('10m');

    await run.rewind(START + 85 * MINUTE);

    await expectMended(run);
  });

  it('makes a window whole that was added after the point', async () => {
    const jobWith = (hasWindow) => {
      const job = defineJob('growing', { partitions: 1 });
      const input = job.input('in', { key: () => 'k', time: (time) => time });
      const out = job.output('out');
      if (hasWindow) input.window('hours', { size: '1h', aggregate: count() }).to(out);
      return job;
    };
    const run = await start(jobWith(false));
    await run.send('in', [START]);
    await run.advance('1m');
    await run.upgrade(jobWith(true));

    await run.rewind(START);
    await run.finish();

    expect(run.output('out').map(({ value, partial }) => [value, partial])).toEqual([[1, undefined]]);
  });

  it('loses nothing to a late call of an old batch, which makes a sandbox trust its lane', async () => {
    const run = await start(billing({ partitions: 1 }));
    const { world } = run;
    for (const units of [1, 10, 100]) await run.send('usage', [usage('a', 0, units)]);
    const [{ id }] = (await readPointIndex(world.state)).points;
    await world.settle(() =>
      world.functions.invoke('test_coordinator', { admin: { kind: 'rewind', point: id, revision: 0 } }),
    );
    const [first] = world.streams.records('usage');
    await world.settle(() => world.functions.invoke('test_router', kinesisEvent('usage', first.shard, [first])));

    await run.send('usage', [usage('a', 0, 1000)]);

    expect(await run.get('totals', 'a')).toBe(1111);
  });

  it.each(['state.putIf', 'changelog.putIf', 'state.putMany'])(
    'can be run again after a crash at any %s',
    async (method) => {
      for (let survived = 0, hasCrashed = true; hasCrashed; survived++) {
        const run = await start(billing());
        await run.send('usage', [usage('a', 0, 1)]);
        await run.upgrade(billing({ factor: 2 }));
        await run.advance('1m');
        await run.send('usage', [usage('a', 0, 10)]);
        await run.upgrade(billing());
        let calls = 0;
        run.world.faults.script = (call) =>
          call.method === method && call.function.includes('coordinator') && calls++ === survived
            ? 'crash-after'
            : undefined;

        await run.rewind(START);

        hasCrashed = calls > survived;
        expect([await run.get('totals', 'a'), (await readControl(run.world.state)).control.revision]).toEqual([11, 1]);
      }
    },
  );
});

describe('a rewind is refused, and changes nothing,', () => {
  async function expectRefused(run, time, reason) {
    const before = tablesOf(run);
    await expect(run.rewind(time)).rejects.toThrow(reason);
    expect(tablesOf(run)).toEqual(before);
  }

  it('before the first point, or further back than points are kept', async () => {
    const run = await start(billing());
    await expectRefused(run, START - 1, 'The earliest time that it can go back to is 2030-01-01T00:00:00.000Z');
    await run.advance('30h');
    await expectRefused(run, START + HOUR, 'keeps no restore point for');
  });

  it("past the stream's retention", async () => {
    const run = provision(billing(), { retentionMs: 24 * HOUR });
    run.world.restorePoints = { everyMs: HOUR, keepMs: 72 * HOUR };
    await run.upgrade(billing());
    for (const hours of [0, 12, 24]) {
      await run.send('usage', [usage('a', hours * 60)]);
      await run.advance('12h');
    }

    await expectRefused(run, START + 2 * HOUR, 'the retention of stream "usage"');
    await run.rewind(START + 23 * HOUR);
    expect(await run.get('totals', 'a')).toBe(3);
  });

  it('to the start, once records that were older than the job have expired', async () => {
    const run = provision(billing(), { retentionMs: 24 * HOUR });
    await run.put('usage', [usage('a', 0)]);
    run.world.time += 20 * HOUR;
    await run.upgrade(billing());
    await run.advance('5h');

    await expectRefused(run, START + 20 * HOUR, 'It needs "usage" from 2030-01-01T00:00:00.000Z');
  });

  it("if a file of the point's is missing", async () => {
    const run = await start(billing());
    await run.send('usage', [usage('a', 0)]);
    await run.advance('1h');
    const old = filesIn(run).map(({ pk }) => pk);
    await run.send('usage', [usage('a', 60)]);
    await run.advance('10m');
    await run.world.state.deleteMany(filesIn(run).filter(({ pk }) => old.includes(pk)));

    await expectRefused(run, START + HOUR, 'of its state is missing');
  });

  it('if the code that is deployed now would misread its state', async () => {
    const jobWith = (declare) => {
      const job = defineJob('changing', { partitions: 1 });
      job.input('in');
      declare?.(job);
      return job;
    };
    const run = await start(jobWith((job) => job.valueState('thing')));
    await run.advance('1m');
    await run.upgrade(jobWith());
    await run.world.settle(() =>
      run.world.functions.invoke('test_coordinator', { admin: { kind: 'purge', state: 'thing' } }),
    );
    await run.upgrade(jobWith((job) => job.listState('thing')));

    await expectRefused(run, START, 'The stored value "thing"');
  });

  it('for a job that keeps no points, or has regions', async () => {
    const run = provision(billing());
    run.world.restorePoints = false;
    await run.upgrade(billing());
    await expectRefused(run, START, 'keeps no restore points');

    const regional = await startRegions(billing(), { regions: ['east', 'west'], now: START });
    await expect(regional.harnessOf('east').rewind(START)).rejects.toThrow('has regions');
  });
});

describe('a rewind in a test', () => {
  it.each([
    ['0s', 1],
    ['1m', 0],
  ])('whose clock moves by %s between the bad deploy and the fix gives %d warnings', async (pause, warnings) => {
    const warn = vi.fn();
    const run = await start(ledger(), { log: { ...SILENT, warn } });
    await run.upgrade(ledger());
    await run.send('payments', pay(1));
    await run.advance(pause);
    await run.upgrade(ledger());

    await run.rewind(START);

    expect(warn.mock.calls.filter(([message]) => message.includes('call advance()'))).toHaveLength(warnings);
  });
});
