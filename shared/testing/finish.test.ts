import { expect, it } from 'vitest';
import { count, defineJob, sum } from '../api/index.ts';
import { START, start, strike } from './scenario.fixture.ts';

// Found by the simulator: the retried tick sent no frame, so flush did not say that the job was busy.
it('finish() runs another round while frames are still crossing a second keyBy', async () => {
  const job = defineJob('totals', { partitions: 2 });
  job
    .input('in', { key: () => 'a', time: () => START })
    .window('per-key', { size: '1m', aggregate: count() })
    .keyBy('first', () => 'b')
    .keyBy('second', () => 'all')
    .window('overall', { size: '1m', aggregate: sum(({ value }) => value) })
    .map(({ value }) => value)
    .to(job.output('out'));
  const run = await start(job);
  await run.send('in', [1, 2]);
  // The first keyBy's frame is routed at once, and those after it are held up.
  let routed = 0;
  run.world.faults.script = (call) => {
    const isRouting = call.function === 'test_router' && call.method === 'functions.invoke';
    return isRouting && [2, 3, 4].includes(++routed) ? 'freeze-before' : undefined;
  };
  strike(run, { fault: 'crash-after', method: 'streams.put' });

  await run.finish();

  expect(run.output('out')).toEqual([2]);
});
