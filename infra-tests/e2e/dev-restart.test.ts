import { appendFileSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, vi } from 'vitest';
import { STATE_FILE } from '../../cli/commands/dev/state-file.ts';
import { scratchFile, scratchFolder } from '../../cli/support/scratch.fixture.ts';
import { EVENTUALLY, jobPath, millrace, toLines } from './command.fixture.ts';

const ACCOUNTS = ['a', 'b', 'c', 'd'];
const entries = (number: number, more = {}): string =>
  toLines(ACCOUNTS.map((account) => ({ account, number, ...(account === 'c' && more) })));

it('counts each record once across a stop in mid-batch, a changed job and a kill', async () => {
  const cwd = scratchFolder();
  const keyed = readFileSync(jobPath('ledger'), 'utf8').replace("'entries'", "'entries', { key: (e) => e.account }");
  const file = scratchFile('entries.ndjson', entries(1), cwd);
  const launch = (source: string) => {
    scratchFile('job.ts', source, cwd);
    const options = ['--state-dir', 'state', '--input', `entries=${file}`, '--env', `MARKS=${cwd}`];
    return millrace(['dev', 'job.ts', '--port', '0', '--aws-port', '0', ...options], { cwd });
  };
  const start = async (source: string) => {
    const dev = launch(source);
    await vi.waitFor(() => expect(dev.printed.stdout, dev.printed.stderr).toContain('Feed it'), EVENTUALLY);
    const [page, endpoint = ''] = dev.printed.stdout.match(/http:\/\/[\d.:]+/g) ?? [];
    const numbersOf = async (account: string) =>
      JSON.parse((await (await fetch(`${page}/api/state?state=numbers&key=${account}`)).json()).text);
    return {
      ...dev,
      send: (stdin: string) =>
        millrace(['send', '--local', '--endpoint-url', endpoint, '--input', 'entries=-'], { stdin }).ended,
      expectNumbers: (numbers: number[]) =>
        expect.poll(() => Promise.all(ACCOUNTS.map(numbersOf)), EVENTUALLY).toEqual(ACCOUNTS.map(() => numbers)),
    };
  };

  // One group commits its part of a batch while the other hangs, and more records wait behind them.
  const first = await start(keyed);
  await first.expectNumbers([1]);
  await first.send(entries(2, { pause: 'before-commit' }));
  await expect.poll(() => first.printed.stderr, EVENTUALLY).toContain('paused');
  await first.send(entries(3));
  process.kill(-first.pid, 'SIGINT');
  expect((await first.ended).code).toBe(130);

  const refused = await launch(keyed.replace('valueState', 'listState')).ended;
  expect(refused).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/can't use the state in state\. .*"numbers"/),
  });

  appendFileSync(file, entries(4));
  const regrouped = keyed
    .replace('{ defineJob }', '{ allInOne, defineJob }')
    .replace(': 2 }', ': 2, grouper: allInOne() }');
  const second = await start(regrouped);
  await second.expectNumbers([1, 2, 3, 4]);
  const savedAt = (): number => statSync(join(cwd, 'state', STATE_FILE)).mtimeMs;
  const before = savedAt();
  await expect.poll(savedAt, EVENTUALLY).toBeGreaterThan(before);
  process.kill(-second.pid, 'SIGKILL');
  await second.ended;

  const third = await start(regrouped);
  await third.send(entries(5));
  await third.expectNumbers([1, 2, 3, 4, 5]);
});
