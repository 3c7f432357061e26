// A job that is hard to draw: long names, a long chain, a timer, a sink, and outputs that only ctx.emit writes.
import { setTimeout } from 'node:timers/promises';
import { allInOne, count, defineJob, RetryableError, sum } from 'millrace';

export function awkward(grouper) {
  const job = defineJob('awkward', { partitions: 2, grouper });

  // With no key function, a record's partition key is its key.
  const readings = job.input('readings', { time: (reading) => reading.at, idle: 'never' });

  readings
    .filter((reading) => reading.units !== undefined)
    .map((reading) => reading)
    .window('usage-per-meter-and-minute-for-the-monthly-invoices', {
      size: '1m',
      aggregate: { readings: count(), units: sum((reading) => reading.units) },
    })
    .filter(({ value }) => value.readings > 0)
    .map((result) => result)
    .to(job.output('usage-per-meter-and-minute-as-sent-to-the-billing-system'));

  const total = job.valueState('units-that-each-meter-has-used-since-it-was-first-installed');
  const copies = job.output('copies');
  const audit = job.sink('audit', () => {});
  const silent = job.timer('silent', (ctx) => ctx.emit(audit, ctx.key));

  readings.on(async (reading, ctx) => {
    if (reading.waitMs) await setTimeout(reading.waitMs);
    if (reading.outage) throw new RetryableError(reading.outage);
    if (reading.copy) ctx.emit(copies, reading.copy);
    ctx.state(total).set(((await ctx.state(total).get()) ?? 0) + (reading.units ?? 0));
    ctx.setTimer(silent, ctx.time + 3_600_000);
  });
  return job;
}

export default awkward(allInOne());
