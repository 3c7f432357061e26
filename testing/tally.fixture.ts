import { setTimeout } from 'node:timers/promises';
import { allInOne, count, defineJob } from 'millrace';

export function tally({ takesRefunds }) {
  const job = defineJob('tally', { partitions: 2, grouper: allInOne(), strict: true, onError: 'halt' });
  const total = job.valueState('total');
  const sales = job.input('sales', { time: ({ at }) => at });
  sales.window('per-minute', { size: '1m', aggregate: count() }).to(job.output('minutes'));
  const archive = job.sink('archive', async (batch) => {
    const rejected = batch.filter(({ value }) => value.n === 0).map(({ id }) => ({ id, message: 'Empty.' }));
    if (rejected.length > 0) await setTimeout(1500);
    return { rejected };
  });
  job.input('notes').to(archive);
  sales
    .keyBy('together', () => 'all')
    .on(async ({ n }, ctx) => {
      if (n < 0 && !takesRefunds) throw new Error('No refunds.');
      const sum = (await ctx.state(total).get()) ?? 0;
      ctx.state(total).set(sum + n * Number(process.env.FACTOR) + globalThis.BONUS);
    });
  return job;
}

export default tally({ takesRefunds: false });
