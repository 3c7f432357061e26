// The job that wrote first-release.ndjson with the code of the first release. That dump is never written again.
import { count, defineJob } from '../../api/index.ts';

export const SPACED = Array.from({ length: 30 }, (_, n) => 1000 + n * 20);

/**
 * What it had been sent. The watermark stood at 500, the key "late" had a late firing booked in each window, and the
 * key "overlapping" had a closed session that overlapped an open one.
 */
export const SENT = [
  ['late', 470],
  ['overlapping', 435],
  ['boundary', 490],
  ...SPACED.map((time) => ['many', time]),
  ['next', 491],
  ['clock', 2500],
  ['overlapping', 443],
  ['late', 471],
].map(([key, time]) => ({ key, time }));

export function firstReleaseJob(onValue = (_event) => undefined, onFiring = (_result) => undefined) {
  const job = defineJob('sessions', { partitions: 1 });
  const rows = job.output('rows');
  const events = job.input('events', { key: (event) => event.key, time: (event) => event.time, maxDelay: '2s' });
  const windows = {
    raw: { gap: '10ms', changes: true },
    total: { gap: '10ms', aggregate: count() },
    tumbling: { size: '10ms', aggregate: count() },
  };
  events.on(onValue);
  for (const [name, options] of Object.entries(windows)) {
    events
      .window(name, { ...options, allowedLateness: '55ms', late: job.output(`late-for-${name}`) })
      .map(async (result) => {
        onFiring(result);
        const { key, firing, start, end, value, all } = result;
        return { name, key, text: `${firing} ${start}-${end}: ${value ?? (await all.toArray()).length}` };
      })
      .to(rows);
  }
  return job;
}
