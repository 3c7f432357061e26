import { expect, it } from 'vitest';
import { JobReader } from '../../shared/client/job-reader.ts';
import { provision } from './deployment.fixture.ts';

// The loop comes after a death. As the first, it would cost this test Lambda's whole minute.
const CAUSES = {
  hang: 'timed out',
  exit: 'ended its sandbox',
  loop: 'ended its sandbox',
  'out of memory': 'ended its sandbox',
  'unhandled rejection': 'Nothing awaits this.',
};

it('on the real bundles, each value that hangs or ends its sandbox is named, and the others are committed', async () => {
  const job = await provision('poison');
  const values = Object.keys(CAUSES).flatMap((poison) => [poison, `after ${poison}`]);
  await job.deploy();

  await job.send('values', ['first', ...values], () => 'k');
  await job.deployment.caughtUp();
  await job.send('values', ['missing await', 'last'], () => 'k');
  await job.deployment.caughtUp();

  const letters = [];
  for await (const { reason, text, message } of new JobReader(job.deployment.tables, 'test').deadLetters()) {
    letters.push([JSON.parse(text), reason, message]);
  }
  const causes = Object.entries({ ...CAUSES, 'missing await': 'An await is missing' });
  expect(letters).toEqual(causes.map(([poison, cause]) => [poison, 'handler', expect.stringContaining(cause)]));
  // A sandbox that dies leaves the next to send its last commit's outputs again.
  expect([...new Set(await job.output('echoed'))]).toEqual([
    'first',
    ...values.filter((value) => value.startsWith('after')),
    'last',
  ]);
}, 300_000);
