import { describe, expect, it } from 'vitest';
import { defineJob } from '../../shared/api/index.ts';
import { JobReader } from '../../shared/client/job-reader.ts';
import { range, start } from '../../shared/testing/scenario.fixture.ts';
import { newestLetters } from './dead-letters.ts';

describe('the newest dead letters', () => {
  it.each([{ batches: [3] }, { batches: [700, 1, 30] }, { batches: [400, 400, 400, 2] }])(
    'are found across tasks, in batches of $batches',
    async ({ batches }) => {
      const job = defineJob('failing', { partitions: 2 });
      job.input('numbers', { key: (n) => `k${n % 7}` }).on(() => {
        throw new Error('No.');
      });
      const run = await start(job);
      for (const size of batches) {
        await run.send('numbers', range(size));
        run.world.time += 200_000;
        await run.flush();
      }
      const reader = new JobReader(run.world, 'test');
      const all = [];
      for await (const held of reader.heldLetters()) all.push(held);
      const expected = all.sort((a, b) => (a.ref < b.ref ? 1 : -1)).slice(0, 50);

      const shown = await newestLetters(reader);

      expect(all).toHaveLength(batches.reduce((sum, size) => sum + size));
      expect(shown.map(({ id }) => id)).toEqual(expected.map(({ letter }) => letter.id));
    },
  );
});
