import { describe, expect, it } from 'vitest';
import { allInOne, defineJob, RetryableError } from '../../api/index.ts';
import { range, start } from '../../testing/scenario.fixture.ts';

const RECORDS = range(1000).map((n) => ({ n, user: `user-${n % 37}` }));
const BY_USER = { partitionKey: ({ user }) => user };
const CHANGED = 'A deploy has changed the keys of records in a batch that only some partitions had committed';

function tagging({ key = (user) => user, stopAt, error = new Error('A bug.'), grouper }) {
  const job = defineJob('tagging', { partitions: 4, onError: 'halt', grouper });
  job
    .input('records', { key: ({ user }) => key(user) })
    .map(({ n }) => {
      if (n === stopAt) throw error;
      return n;
    })
    .to(job.output('handled'));
  return job;
}

const upper = (user) => user.toUpperCase();
const handled = (run) => run.output('handled').sort((a, b) => a - b);

describe.each([
  ['a halt', { stopAt: 10 }],
  ['a halt in a job of one group', { stopAt: 500, grouper: allInOne() }],
  ['a value that is retried', { stopAt: 10, error: new RetryableError('Busy.') }],
])('a batch is left half committed by %s', (_name, broken) => {
  const { grouper } = broken;

  it.each([undefined, 1, 2, 3])('a fix that changes the key stops the job, with chaos %s', async (chaos) => {
    const run = await start(tagging(broken), { chaos });
    await run.send('records', RECORDS, BY_USER);
    const before = handled(run);

    await run.upgrade(tagging({ key: upper, grouper }));

    // Under chaos the batch may have been cut so that no record is affected.
    if (chaos === undefined || run.failure()) {
      await expect(run.finish()).rejects.toThrow(CHANGED);
      expect(handled(run)).toEqual(before);
    }
    await run.upgrade(tagging({ grouper }));
    await run.finish();
    expect(handled(run)).toEqual(range(1000));
  });

  it('a fix that keeps the key goes on', async () => {
    const run = await start(tagging(broken));
    await run.send('records', RECORDS, BY_USER);

    await run.upgrade(tagging({ grouper }));

    expect(handled(run)).toEqual(range(1000));
  });
});

it.each(range(10))('a key may change once the job has caught up, with chaos %i', async (chaos) => {
  const run = await start(tagging({}), { chaos, shards: 2 });

  for (const round of range(5)) {
    await run.send('records', RECORDS.slice(round * 40, (round + 1) * 40), BY_USER);
    await run.upgrade(tagging({ key: (user) => `${round}${user}` }));
  }
  await run.finish();

  expect(handled(run)).toEqual(range(200));
});

it('a key that threw can be mended', async () => {
  const run = await start(tagging({ key: (user) => (user === 'user-20' ? user.no.such : user) }));
  await run.send('records', RECORDS, BY_USER);

  await run.upgrade(tagging({}));

  expect(handled(run)).toEqual(range(1000));
});
