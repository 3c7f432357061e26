// The job's right answer, worked out from the records by the manual's definitions. It uses nothing of the engine.
import { hash } from 'node:crypto';
import { BANDS, PARTITIONS, SHELF, START } from './job.fixture.ts';
import { from, KEYS, LAST_SALE, NAMES, RATES, REFUNDS, SECOND, STRAGGLER, sales, VISITS } from './records.fixture.ts';

const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const SALES = sales(1, LAST_SALE);

const amounts = (values) => values.map(({ amount }) => amount);
const total = (values) => values.reduce((sofar, { amount }) => sofar + amount, 0);
const ofKey = (values, key) => values.filter((value) => value.key === key).sort((a, b) => a.time - b.time);

const partitionOf = (key) => Math.floor((hash('md5', key, 'buffer')[0] / 256) * PARTITIONS);

function timeWindows(values, size, slide = size) {
  // START is a multiple of every slide, and no window is longer than ten slides.
  const starts = from(-10, HOUR / slide).map((n) => START + n * slide);
  return starts
    .map((start) => ({
      start,
      end: start + size,
      all: values.filter(({ time }) => time >= start && time < start + size),
    }))
    .filter(({ all }) => all.length > 0);
}

export function sessions(values, gap) {
  const found = [];
  for (const value of values) {
    if (found.length === 0 || value.time > found.at(-1).end) found.push({ start: value.time, all: [] });
    found.at(-1).all.push(value);
    found.at(-1).end = value.time + gap;
  }
  return found;
}

const spanning = (all) => ({ start: all[0].time, end: all.at(-1).time + 1, all });

/** The values so far, at every `slide`th value. */
const atEvery = (values, slide) => from(1, Math.floor(values.length / slide)).map((n) => values.slice(0, n * slide));

const WINDOWS = {
  tumbling: (values) => timeWindows(values, MINUTE),
  sliding: (values) => timeWindows(values, 50 * SECOND, 20 * SECOND),
  session: (values) => sessions(values, 30 * SECOND),
  count: (values) => atEvery(values, 5).map((sofar) => spanning(sofar.slice(-5))),
  'count-by-count': (values) => atEvery(values, 3).map((sofar) => spanning(sofar.slice(-5))),
  'time-by-count': (values) =>
    atEvery(values, 3).map((sofar) => spanning(sofar.filter(({ time }) => time > sofar.at(-1).time - 25 * SECOND))),
  'count-by-time': (values) =>
    timeWindows(values, MINUTE).map(({ end }) => spanning(values.filter(({ time }) => time < end).slice(-3))),
};

function rawAndAggregated(name, key, windows) {
  return windows.flatMap(({ start, end, all }) => {
    const aggregate = {
      count: all.length,
      sum: total(all),
      min: Math.min(...amounts(all)),
      max: Math.max(...amounts(all)),
      mean: total(all) / all.length,
      first: all[0],
      last: all.at(-1),
      squares: all.reduce((sofar, { amount }) => sofar + amount ** 2, 0),
    };
    return [
      [name, key, start, end, amounts(all)],
      [`${name}-aggregated`, key, start, end, aggregate],
    ];
  });
}

function changeRows(key, values) {
  // No pause empties the window, so it is empty only after the last sale.
  const contents = [...timeWindows(values, MINUTE, 30 * SECOND).map(({ all }) => amounts(all)), []];
  const without = (these, those) => these.filter((amount) => !those.includes(amount));
  return contents.map((all, at) => {
    const previous = contents[at - 1] ?? [];
    return ['changes', key, all, without(all, previous), without(previous, all)];
  });
}

function windowRows(key, values) {
  const minutes = timeWindows(values, MINUTE);
  const lateFiring = ['lenient', key, START, 'late', total([...minutes[0].all, STRAGGLER])];
  return [
    ...Object.entries(WINDOWS).flatMap(([name, windowsOf]) => rawAndAggregated(name, key, windowsOf(values))),
    ...changeRows(key, values),
    ...sessions(values, 30 * SECOND).map(({ start, all }) => ['early', key, start, total(all)]),
    ...minutes.map(({ start, all }) => ['audit', key, start, total(all)]),
    ...minutes.map(({ start, all }) => ['lenient', key, start, 'on-time', total(all)]),
    ...(key === STRAGGLER.key ? [lateFiring] : []),
  ];
}

function joinRows(values) {
  const matches = (left, step, least, most) =>
    amounts(values.filter(({ n, time }) => n % step === 0 && time - left.time >= least && time - left.time <= most));
  return values
    .filter(({ n }) => n % 2 === 1)
    .flatMap((left) => {
      const outer = matches(left, 6, 0, 70 * SECOND);
      return [
        ...matches(left, 3, -MINUTE, 90 * SECOND).map((right) => ['inner', left.amount, right]),
        ...(outer.length > 0 ? outer : [null]).map((right) => ['outer', left.amount, right]),
      ];
    });
}

function stateRows(key, values) {
  const amountOfSale = (n) => values[n - 1].amount;
  const recent = amounts(values.filter(({ n }) => n >= 7));
  const odd = [1, 3, 5, 7, 9, 11, 13, 15];
  const shelf = SHELF.filter(([item]) => !['item-1008', 'item-1012', 'item-1020'].includes(item));
  const state = {
    names: NAMES.map((named) => [named.key, named.name]),
    landmarks: [amountOfSale(3), amountOfSale(12)],
    rates: Object.values(RATES).map(({ currency, rate }) => [currency, rate]),
    handled: SALES.filter((sale) => partitionOf(sale.key) === partitionOf(key)).length,
    total: total(values) - total(ofKey(Object.values(REFUNDS), key)),
    recent,
    odd,
    item: SHELF.at(-1)[1],
    shelf,
    sizes: [recent.length, odd.length, shelf.length],
  };
  const offers = [12, 3].map((n) => [`offer-${n}`, amountOfSale(n)]);
  return [
    ['state', key, state],
    ['ttl', key, START + HOUR, { coupon: amountOfSale(1), offers }],
    ['ttl', key, START + 3 * HOUR, { coupon: null, offers: [] }],
    ['timer', key, values.at(-1).time + HOUR],
  ];
}

function keyRows(key) {
  const values = ofKey(SALES, key);
  return [...windowRows(key, values), ...joinRows(values), ...stateRows(key, values)];
}

function visitRows(key) {
  return rawAndAggregated('visit', key, sessions(ofKey(Object.values(VISITS).flat(), key), 10 * SECOND));
}

function taskRows(partition) {
  const values = SALES.filter(({ key }) => partitionOf(key) === partition);
  return timeWindows(values, 2 * MINUTE).map(({ start, all }) => ['per-task', start, total(all)]);
}

function bandRows(band) {
  const values = SALES.filter(({ n }) => n % BANDS === band);
  return timeWindows(values, 2 * MINUTE).map(({ start, all }) => [
    'band',
    `band-${band}`,
    start,
    { count: all.length, sum: total(all) },
  ]);
}

export const EXPECTED_ROWS = [
  ...KEYS.flatMap(keyRows),
  ...[...KEYS, 'busy'].flatMap(visitRows),
  ...from(0, PARTITIONS - 1).flatMap(taskRows),
  ...from(0, BANDS - 1).flatMap(bandRows),
  ['review', ofKey(SALES, 'a')[1].amount],
];

export const receiptsOf = (values) => values.map(({ key, amount }) => [key.toUpperCase(), amount]);
