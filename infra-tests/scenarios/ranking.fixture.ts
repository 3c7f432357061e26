import { count, defineJob, top } from 'millrace';
import { z } from 'zod';

/** Ranks pages across a shuffle. Time runs on after a quiet second, so that a test need not wait for a minute. */
export function rankingJob(options = {}, size = '5m') {
  const job = defineJob('top-pages', { partitions: 4, ...options });
  const schema = z.object({ page: z.string(), at: z.string() });
  const total = job.valueState('total');
  const views = job.input('views', { schema, key: (v) => v.page, time: (v) => v.at, maxDelay: '10s', idle: '1s' });
  views.on(async (_, ctx) => ctx.state(total).set(((await ctx.state(total).get()) ?? 0) + 1));
  views
    .window('per-page', { size, aggregate: count() })
    .map(({ key: page, value: views }) => ({ page, views }))
    .keyBy('all-pages', () => 'all')
    .window('ranking', { size: '5m', aggregate: top(10, ({ views }) => views) })
    .map(({ start, value: pages }) => ({ from: new Date(start).toISOString(), pages }))
    .to(job.output('top'));
  return job;
}
