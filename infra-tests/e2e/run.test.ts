import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, it, vi } from 'vitest';
import { scratchFile, scratchFolder } from '../../cli/support/scratch.fixture.ts';
import { EVENTUALLY, jobPath, millrace, readLines, toLines } from './command.fixture.ts';

const ECHO = jobPath('echo');
const FROM_STDIN = ['run', ECHO, '--input', 'messages=-', '--out', 'out'];
const at = '2025-04-03T12:00:00Z';

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

describe('millrace run', () => {
  it('makes a dead letter of each bad record, and processes its neighbours', async () => {
    const cwd = scratchFolder();
    const messages = [{ say: 1 }, { say: 'when', at: 1_743_681_600 }, { say: 'throw', at }, { say: '\x1b[2J', at }];
    const stdin = gzipSync(`${toLines([{ say: 'first', at }])}{"say":\n${toLines(messages)}`);
    const env = { AWS_PROFILE: 'production', GREETING: 'hello' };

    const { code, stdout, stderr } = await millrace([...FROM_STDIN, '--env', 'GREETING'], { cwd, stdin, env }).ended;

    expect(code, stderr).toBe(0);
    expect(readLines(cwd, 'out/echoes.ndjson')).toEqual([
      { say: 'first', greeting: 'hello' },
      { say: '\x1b[2J', greeting: 'hello' },
    ]);
    const letters = readLines(cwd, 'out/dead-letters.ndjson').map(({ input, reason }) => `${input} ${reason}`);
    expect(letters.sort()).toEqual(['messages decode', 'messages handler', 'messages schema', 'messages time']);
    expect(JSON.parse(readFileSync(join(cwd, 'out/stats.json'), 'utf8'))).toMatchObject({
      inputs: { messages: 6 },
      outputs: { echoes: 2 },
      deadLetters: { decode: 1, schema: 1, time: 1, handler: 1 },
    });
    expect(stdout).toContain('Job "echo" ran 6 records through 1 group');
    expect(stdout).toMatch(/would cost about \$[\d.]+ per million events.*\nThat is a model/);
    expect(stderr).toContain('warning: standard input, line 2: not JSON');
    expect(stderr).toContain('[group p0] \\u001b[2J');
    expect(stdout + stderr).not.toContain('\x1b');
  });

  it("gives up on a job that has halted, with the handler's error", async () => {
    const stdin = toLines([{ say: 'throw', at }]);

    const { code, stderr } = await millrace([...FROM_STDIN, '--env', 'HALT=1'], { stdin }).ended;

    expect(code).toBe(1);
    expect(stderr).toMatch(/^error: Stopped after .*asked to throw/m);
  });

  it.each([
    ['Ctrl-C', (pid: number) => process.kill(-pid, 'SIGINT'), 130],
    ['SIGTERM', (pid: number) => process.kill(pid, 'SIGTERM'), 143],
  ])('runs onStop and leaves no process or temporary file after %s', async (_, interrupt, exitCode) => {
    const TMPDIR = scratchFolder();
    const leftovers = (): string[] => readdirSync(TMPDIR).filter((name) => name.startsWith('millrace-'));
    const run = millrace(FROM_STDIN, { stdin: toLines([{ say: 'hang', at }]), env: { TMPDIR } });
    await vi.waitFor(() => expect(run.printed.stderr).toMatch(/hanging \d+/), EVENTUALLY);
    const sandbox = Number(/hanging (\d+)/.exec(run.printed.stderr)?.[1]);
    expect(leftovers()).toHaveLength(1);

    interrupt(run.pid);

    const { code, stderr } = await run.ended;
    expect(code).toBe(exitCode);
    expect(stderr).toContain('[group p0] stopped\n');
    expect(stderr).toMatch(/\nInterrupted\.\n$/);
    expect(leftovers()).toEqual([]);
    expect(isRunning(sandbox)).toBe(false);
  });
});

describe('bad input to the command', () => {
  const DEFINE = "import { defineJob } from 'millrace';\n";
  const FILES = {
    'good.ndjson': '{}\n',
    'echoes.ndjson': '{}\n',
    'table.csv': 'say,say\nhello,1\n',
    'syntax.ts': '\nconst job = ;',
    'import.ts': "import 'not-installed';",
    'mistake.ts': `${DEFINE}export default defineJob('a', { partitions: 0 });`,
    'nothing.ts': 'export const job = 1;',
  };
  const run = (job: string, input: string, out = 'out'): string[] => ['run', job, '--input', input, '--out', out];

  it.each([
    ['a missing file', run(ECHO, 'messages=none.json'), 1, /Cannot read none\.json: no such file/],
    ['a bad CSV header', run(ECHO, 'messages=table.csv'), 1, /table\.csv as a table: .* two columns "say"/],
    ['an unknown input', run(ECHO, 'massages=good.ndjson'), 2, /no input "massages"\. Use one of: messages/],
    ['results over an input', run(ECHO, 'messages=echoes.ndjson', '.'), 2, /would overwrite the input/],
    ['a module with a syntax error', run('syntax.ts', 'a=good.ndjson'), 1, /syntax\.ts:2:13: Unexpected ";"/],
    ['a missing module', ['plan', 'none.ts'], 1, /Cannot read the handler module none\.ts/],
    ['a missing import', ['plan', 'import.ts'], 1, /import\.ts:1:8: Could not resolve "not-installed"/],
    ['a mistake in the job', ['plan', 'mistake.ts'], 1, /mistake\.ts:2: .*partitions/],
    ['a module with no job', ['plan', 'nothing.ts'], 1, /nothing\.ts: .*export default job/],
    ['a missing option', ['run', ECHO, '--out', 'out'], 2, /required option .*--input/],
  ])('gets one line for %s', async (_, args, exitCode, message) => {
    const cwd = scratchFolder();
    for (const [name, content] of Object.entries(FILES)) scratchFile(name, content, cwd);

    const { code, stdout, stderr } = await millrace(args, { cwd }).ended;

    expect(stderr).toMatch(/^error: .*\n$/);
    expect(stderr).toMatch(message);
    expect({ code, stdout }).toEqual({ code: exitCode, stdout: '' });
  });
});

describe('millrace plan', () => {
  it('prints JSON alone with --json', async () => {
    const { code, stdout } = await millrace(['plan', jobPath('ledger'), '--json']).ended;

    expect(code).toBe(0);
    expect(JSON.parse(stdout).groups).toMatchObject([
      { name: 'p0', slices: [{ input: 'entries', partition: 0 }] },
      { name: 'p1', slices: [{ input: 'entries', partition: 1 }] },
    ]);
  });
});
