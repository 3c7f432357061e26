import { createServer } from 'node:http';
import { fileURLToPath } from 'node:url';
import { testDeployment } from 'millrace/testing';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { serve } from '../shared/adapters/aws/loopback.fixture.ts';
import { range } from '../shared/testing/scenario.fixture.ts';
import job from './tally.fixture.ts';
import mended from './tally-mended.fixture.ts';

const entry = fileURLToPath(new URL('tally.fixture.ts', import.meta.url));
const sale = (n, at = '12:00:00') => ({ n, at: `2025-04-03T${at}Z` });

// Each test builds on the one before.
describe('a test deployment with two shards', () => {
  let run;

  beforeAll(async () => {
    const handler = { environment: { FACTOR: '10' }, bundling: { define: { 'globalThis.BONUS': '1' } } };
    run = await testDeployment(job, { entry, endpoint: '', shards: 2, handler });
  });
  afterAll(() => run.destroy());

  it("reads state only once all that was sent has crossed the shuffle, and applies the handler's options", async () => {
    await run.send(
      'sales',
      range(1200).map(() => sale(1)),
    );

    expect(await run.get('total', 'all')).toBe(1200 * 11);
  });

  it('says what a wait was held up by', async () => {
    await expect(run.waitForOutput('minutes', (rows) => rows.length > 0, { timeout: '1ms' })).rejects.toThrow(
      /"minutes" never had what the test waits for\. It has no values\..*\n"per-minute" waits for the watermark to reach 2025-04-03T12:0.*is at 2025-04-03T12:00:00/s,
    );
  });

  it.each([
    [() => run.send('sale', []), /no input named "sale"\. It has "sales"/],
    [() => run.send('sales', sale(1)), /one value, not a list/],
    [() => run.get('totals', 'all'), /no valueState or sharedStore named "totals"/],
    [() => run.waitForOutput('archive', () => true), /is a sink/],
    [() => run.waitForOutput('minutes', 3), /second argument of waitForOutput/],
  ])('names a mistake in a call (%#)', async (call, message) => {
    await expect(call()).rejects.toThrow(message);
  });

  it('can be read while the job is halted, says why, and goes on after an upgrade', async () => {
    await run.send('sales', [sale(-1)]);

    expect(await run.get('total', 'all')).toBe(1200 * 11);
    await expect(run.waitForOutput('minutes', () => false, { timeout: '1ms' })).rejects.toThrow(
      /is stuck.*No refunds/s,
    );

    await run.upgrade(mended, { entry: entry.replace(/\.fixture/, '-mended$&') });

    expect(await run.get('total', 'all')).toBe(1200 * 11 - 9);
    expect(await run.deadLetters()).toEqual([]);
  });

  it('lists what a slow sink has rejected', async () => {
    await run.send('notes', [{ n: 0 }]);

    expect(await run.deadLetters()).toMatchObject([{ input: 'archive', reason: 'sink' }]);
  });

  it('may be destroyed twice, and then takes no call', async () => {
    await Promise.all([run.destroy(), run.destroy()]);

    await expect(run.deadLetters()).rejects.toThrow(/has been destroyed/);
  });
});

describe('testDeployment', () => {
  it('says how to start LocalStack when none answers', async () => {
    const { config, stop } = await serve(createServer());
    await stop();

    await expect(testDeployment(job, { entry, endpoint: config.endpoint })).rejects.toThrow(
      /No LocalStack answers at http:\/\/127\.0\.0\.1:\d+: .*ECONNREFUSED.*docker compose up --wait/,
    );
  });

  it.each([
    [undefined, /entry is undefined/],
    [{ entry: 'missing.ts' }, /missing\.ts is not a file.*where the tests run/],
    [{ entry, endpoint: 'localhost:4566' }, /Give a URL such as http/],
    [{ entry, shards: 0 }, /shards is 0/],
    [{ entry, chaos: 1 }, /"chaos"/],
    [{ entry, handler: { memorySize: 1 } }, /"memorySize"/],
  ])('names a mistake in its options (%#)', async (options, message) => {
    await expect(testDeployment(job, options)).rejects.toThrow(message);
  });

  it('rejects a module that is not the job, and does not leave the test to time out', async () => {
    const other = fileURLToPath(new URL('../template/job.ts', import.meta.url));

    await expect(testDeployment(job, { entry: other })).rejects.toThrow(/Job "/);
  });
});
