// A job with every kind of state. Each release builds it too, so it may use only what the oldest release offers.
import { appendFileSync, existsSync } from 'node:fs';
import { aggregator, allInOne, count, defineJob, first, last, max, mean, min, sum } from 'millrace';

export const START = Date.UTC(2025, 3, 3, 12);
export const PARTITIONS = 4;
export const BANDS = 5;
const HOUR = 3_600_000;

/** Enough to fill more than one page of a file. */
export const SHELF = Array.from({ length: 300 }, (_, n) => [`item-${1000 + n}`, `${n} `.padEnd(60, '.')]);

const SHAPES = {
  tumbling: { size: '1m' },
  sliding: { size: '50s', slide: '20s' },
  session: { gap: '30s' },
  count: { size: { count: 5 } },
  'count-by-count': { size: { count: 5 }, slide: { count: 3 } },
  'time-by-count': { size: '25s', slide: { count: 3 } },
  'count-by-time': { size: { count: 3 }, slide: '1m' },
};

const amountOf = ({ amount }) => amount;
const amountsIn = async (items) => (await items.toArray()).map(amountOf);

const AGGREGATE = {
  count: count(),
  sum: sum(amountOf),
  min: min(amountOf),
  max: max(amountOf),
  mean: mean(amountOf),
  first: first(),
  last: last(),
  squares: aggregator({ init: 0, add: (sofar, { amount }) => sofar + amount ** 2, merge: (a, b) => a + b }),
};

export interface Variant {
  /** Until it is, three handlers throw, which leaves dead letters to redrive. */
  readonly isFixed?: boolean;
  readonly isRegrouped?: boolean;
  /** More options for `defineJob`. */
  readonly options?: object;
}

/** Each result is a row that starts with the name of what made it. */
export function defineShop({ isFixed, isRegrouped, options }: Variant) {
  const job = defineJob('shop', { partitions: PARTITIONS, grouper: isRegrouped ? allInOne() : undefined, ...options });
  const rows = job.output('rows', { format: 'cloudevents' });
  const bug = (where) => {
    if (!isFixed) throw new Error(`The bug in ${where}.`);
  };
  // No lane goes idle, so the results do not depend on how long the test takes.
  const timed = (name, maxDelay) =>
    job.input(name, { key: (v) => v.key, time: (v) => v.time, maxDelay, idle: 'never' }).filter((v) => !v.isHeartbeat);

  const everySale = timed('sales', '15s');
  const sales = everySale.filter(({ onlyFor }) => onlyFor === undefined);
  const salesFor = (window) => everySale.filter(({ onlyFor = window }) => onlyFor === window);
  const shop = { job, rows, bug, sales, salesFor };

  const handles = addState(shop, timed('refunds', '0s'));
  addWindows(shop);
  addWindowOptions(shop);
  addJoins(shop);
  addShuffle(shop);
  // A day's delay keeps every session open until the heartbeats.
  addRawAndAggregated(rows, timed('visits', '1d'), 'visit', { gap: '10s' });
  return { job, ...handles };
}

function addState({ job, rows, bug, sales }, refunds) {
  const names = job.sharedStore('names');
  const landmarks = job.sharedStore('landmarks');
  const rates = job.mapState('rates', { per: 'task' });
  const handled = job.valueState('handled', { per: 'task' });
  const total = job.valueState('total');
  const coupon = job.valueState('coupon', { ttl: '2h' });
  const offers = job.mapState('offers', { ttl: '2h' });
  const recent = job.listState('recent');
  const shelf = job.mapState('shelf');
  const odd = job.setState('odd');
  const add = async (state, amount) => state.set(((await state.get()) ?? 0) + amount);

  const receipts = job.sink('receipts', (batch) => {
    if (existsSync(process.env.SINK_DOWN_FILE)) throw new Error('The sink is down.');
    appendFileSync(process.env.SINK_FILE, batch.map(({ id, value }) => `${JSON.stringify({ id, value })}\n`).join(''));
  });

  job
    .input('names', { key: ({ key }) => key, bootstrap: true })
    .on(({ name }, ctx) => (name ? ctx.state(names).set(ctx.key, name) : ctx.state(names).delete(ctx.key)));
  job.input('rates', { broadcast: true }).on(({ currency, rate }, ctx) => ctx.state(rates).set(currency, rate));

  refunds.on(async ({ amount }, ctx) => {
    await add(ctx.state(total), -amount);
    bug('refunds');
  });

  const expiring = async (ctx) => ({
    coupon: (await ctx.state(coupon).get()) ?? null,
    offers: await ctx.state(offers).entries().toArray(),
  });
  const beforeExpiry = job.timer('before-expiry', async (ctx) =>
    ctx.emit(rows, ['ttl', ctx.key, ctx.time, await expiring(ctx)]),
  );
  const afterExpiry = job.timer('after-expiry', async (ctx) =>
    ctx.emit(rows, ['ttl', ctx.key, ctx.time, await expiring(ctx)]),
  );
  const moved = job.timer('moved', (ctx) => ctx.emit(rows, ['timer', ctx.key, ctx.time]));
  const cleared = job.timer('cleared', (ctx) => ctx.emit(rows, ['timer', ctx.key, ctx.time]));
  const report = job.timer('report', async (ctx) => {
    const state = {
      names: [...ctx.state(names).entries()].sort(),
      landmarks: [3, 12].map((n) => ctx.state(landmarks).get(`${ctx.key}/${n}`)),
      rates: await ctx.state(rates).entries().toArray(),
      handled: await ctx.state(handled).get(),
      total: await ctx.state(total).get(),
      recent: await ctx.state(recent).values().toArray(),
      odd: (await ctx.state(odd).values().toArray()).sort((a, b) => a - b),
      // A look-up goes by a file's index and filter, which a scan does not.
      item: await ctx.state(shelf).get('item-1299'),
      shelf: await ctx.state(shelf).entries().toArray(),
      sizes: [await ctx.state(recent).size(), await ctx.state(odd).size(), await ctx.state(shelf).size()],
    };
    ctx.emit(rows, ['state', ctx.key, state]);
  });

  sales.on(async ({ n, amount }, ctx) => {
    if (n === 1) {
      for (const [item, label] of SHELF) ctx.state(shelf).set(item, label);
      ctx.state(coupon).set(amount);
      ctx.setTimer(beforeExpiry, START + HOUR);
      ctx.setTimer(afterExpiry, START + 3 * HOUR);
      ctx.setTimer(report, START + 4 * HOUR);
      ctx.setTimer(cleared, START + HOUR);
    }
    if (n === 3 || n === 12) {
      ctx.state(landmarks).set(`${ctx.key}/${n}`, amount);
      ctx.state(offers).set(`offer-${n}`, amount);
    }
    if (n === 7) ctx.state(recent).clear();
    // These remove entries that are in files: from a later file, from the tail, and after the upgrade.
    if (n === 8 || n === 12 || n === 20) ctx.state(shelf).delete(`item-${1000 + n}`);
    if (n === 20) ctx.clearTimer(cleared);
    if (n % 2 === 1) ctx.state(odd).add(n % 16);
    ctx.state(recent).append(amount);
    await add(ctx.state(total), amount);
    await add(ctx.state(handled), 1);
    ctx.setTimer(moved, ctx.time + HOUR);
    ctx.emit(receipts, [ctx.state(names).get(ctx.key), amount]);
  });
  return { total, recent, shelf, odd, names };
}

function addRawAndAggregated(rows, source, name, shape) {
  source
    .window(name, shape)
    .map(async ({ key, start, end, all }) => [name, key, start, end, await amountsIn(all)])
    .to(rows);
  source
    .window(`${name}-aggregated`, { ...shape, aggregate: AGGREGATE })
    .map(({ key, start, end, value }) => [`${name}-aggregated`, key, start, end, value])
    .to(rows);
}

function addWindows({ rows, sales }) {
  for (const [name, shape] of Object.entries(SHAPES)) addRawAndAggregated(rows, sales, name, shape);
}

function addWindowOptions({ rows, bug, sales, salesFor }) {
  const aggregate = sum(amountOf);
  sales
    .window('changes', { size: '1m', slide: '30s', changes: true })
    .map(async ({ key, all, added, expired }) => [
      'changes',
      key,
      await amountsIn(all),
      await amountsIn(added),
      await amountsIn(expired),
    ])
    .to(rows);
  sales
    .window('per-task', { size: '2m', per: 'task', aggregate })
    .map(({ start, value }) => ['per-task', start, value])
    .to(rows);
  // What an early firing holds depends on how the shards interleave.
  sales
    .window('early', { gap: '30s', early: '20s', aggregate })
    .filter(({ firing }) => firing !== 'early')
    .map(({ key, start, value }) => ['early', key, start, value])
    .to(rows);
  salesFor('lenient')
    .window('lenient', { size: '1m', allowedLateness: '1h', aggregate })
    .map(({ key, start, firing, value }) => ['lenient', key, start, firing, value])
    .to(rows);
  salesFor('audit')
    .window('audit', { size: '1m', aggregate })
    .map(({ key, start, value }) => {
      if (key === 'a' && start === START) bug('a window');
      return ['audit', key, start, value];
    })
    .to(rows);
}

function addJoins({ rows, sales }) {
  const odd = sales.filter(({ n }) => n % 2 === 1);
  const multiplesOf = (step) => sales.filter(({ n }) => n % step === 0);
  odd
    .join('inner', multiplesOf(3), { from: '-1m', to: '90s' })
    .map(({ left, right }) => ['inner', left.amount, right.amount])
    .to(rows);
  odd
    .join('outer', multiplesOf(6), { from: '0s', to: '70s', outer: 'left' })
    .map(({ left, right }) => ['outer', left.amount, right?.amount ?? null])
    .to(rows);
}

function addShuffle({ rows, bug, sales }) {
  const byBand = sales.keyBy('by-band', ({ n }) => `band-${n % BANDS}`);
  byBand
    .window('band', { size: '2m', aggregate: { count: count(), sum: sum(amountOf) } })
    .map(({ key, start, value }) => ['band', key, start, value])
    .to(rows);
  sales
    .filter(({ key, n }) => key === 'a' && n === 2)
    .keyBy('to-review', () => 'review')
    .map(({ amount }) => {
      bug('a keyBy');
      return ['review', amount];
    })
    .to(rows);
}
