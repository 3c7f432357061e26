import { count, defineJob, max, sum } from 'millrace';
import type { Flight } from '../../../functions/examples/flight-data.ts';

const job = defineJob('late', { partitions: 4, strict: true });

job
  .input<Flight>('flights', { key: (f) => f.origin, time: (f) => f.departed, maxDelay: '30m' })
  .window('per-hour', {
    size: '1h',
    aggregate: { count: count(), sum: sum((f) => f.delay), max: max((f) => f.delay) },
  })
  .map(({ key, start, end, value }) => ({ key, start, end, ...value }))
  .to(job.output('hourly'));

export default job;
