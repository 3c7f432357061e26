import { testDeployment } from 'millrace/testing';
import { expect, onTestFinished, test } from 'vitest';
import job from './job.ts';

// The real bundles run on LocalStack if LOCALSTACK_URL is set, and otherwise on emulators that need no Docker.
const options = { entry: `${import.meta.dirname}/job.ts`, endpoint: process.env.LOCALSTACK_URL };

// A first deploy to LocalStack also pulls Lambda's image.
const TIMEOUT_MS = 600_000;

test('totals a minute once a later order has closed it', { timeout: TIMEOUT_MS }, async () => {
  const run = await testDeployment(job, options);
  onTestFinished(run.destroy, TIMEOUT_MS);

  await run.send('orders', [
    { shop: 'north', cents: 450, placed: '2025-04-03T12:00:05Z' },
    { shop: 'north', cents: 300, placed: '2025-04-03T12:01:30Z' },
  ]);
  const [minute] = await run.waitForOutput('minutes', (rows) => rows.length >= 1);

  expect(minute).toEqual({ shop: 'north', minute: '2025-04-03T12:00:00.000Z', orders: 1, cents: 450 });
  expect(await run.get('takings', 'north')).toBe(750);
});
