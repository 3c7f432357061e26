import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { STATE_FILE } from '../../cli/commands/dev/state-file.ts';
import { scratchFile, scratchFolder } from '../../cli/support/scratch.fixture.ts';
import { EVENTUALLY, ROOT, readLines, start, toLines } from './command.fixture.ts';

const SOURCES = [
  'cdk',
  'cli',
  'functions',
  'scripts',
  'shared',
  'template',
  'package.json',
  'testing',
  'tsconfig.json',
  'tsconfig.build.json',
];
const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

const JOB = `
  import { defineJob, sum } from 'millrace';

  const job = defineJob('sales', { partitions: 1 });
  job
    .input<{ shop: string; units: number; at: string }>('sales', { key: (s) => s.shop, time: (s) => s.at })
    .window('per-day', { size: '1d', aggregate: sum((s) => s.units) })
    // @ts-expect-error The types came with the package, so the result is known to be a number.
    .filter(({ value }) => value.length === undefined)
    .map(({ key, value }) => ({ key, value }))
    .to(job.output('daily'));
  export default job;`;

const ENTRY_POINTS = `
  import { defineJob } from 'millrace';
  import { StreamJob } from 'millrace/cdk';
  import { readState } from 'millrace/client';
  import { testJob } from 'millrace/testing';

  console.log([defineJob, StreamJob, readState, testJob].map((exported) => typeof exported).join());`;

async function succeed(cwd: string, program: string, ...args: string[]): Promise<string> {
  const { code, stdout, stderr } = await start(program, args, { cwd }).ended;
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

/** Packs a copy, so that the checkout's own build is left alone. */
async function pack(): Promise<string> {
  const copy = scratchFolder();
  for (const name of SOURCES) cpSync(join(ROOT, name), join(copy, name), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));
  await succeed(copy, 'npm', 'pack', '--offline', '--no-update-notifier');
  return join(copy, `millrace-${manifest.version}.tgz`);
}

/** Installs with no registry. Only declared dependencies are linked, so one that is missing from the list shows. */
async function install(tarball: string, project: string): Promise<string> {
  const installed = join(project, 'node_modules/millrace');
  mkdirSync(installed, { recursive: true });
  await succeed(installed, 'tar', '-xzf', tarball, '--strip-components=1');
  for (const name of ['@types/node', ...Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies })]) {
    const link = join(project, 'node_modules', name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(ROOT, 'node_modules', name), link);
  }
  return installed;
}

describe('npm pack', () => {
  it('gives a package with types, the entry points and a command that runs a job', async () => {
    const project = scratchFolder();
    const sales = [2, 3].map((units) => ({ shop: 'north', units, at: '2025-04-03' }));
    const files = { 'package.json': '{"type":"module"}', 'job.ts': JOB, 'entries.ts': ENTRY_POINTS };
    for (const [name, content] of Object.entries(files)) scratchFile(name, content, project);

    const installed = await install(await pack(), project);

    const shipped = readdirSync(installed, { recursive: true, encoding: 'utf8' });
    expect(shipped.filter((path) => /\.(test|fixture|contract)\.|examples/.test(path)).sort()).toEqual([
      // The examples that --help prints.
      'dist/cli/program/examples.d.ts',
      'dist/cli/program/examples.js',
      'template/job.integration.test.ts',
      'template/job.test.ts',
    ]);

    const node = (...args: string[]): Promise<string> => succeed(project, process.execPath, ...args);
    const tsc = join(ROOT, 'node_modules/typescript/bin/tsc');
    await node(tsc, '--strict', '--skipLibCheck', '--module', 'nodenext', '--types', 'node', 'job.ts', 'entries.ts');
    expect(await node('entries.js')).toBe('function,function,function,function\n');

    const command = join(installed, manifest.bin.millrace);
    expect(readFileSync(command, 'utf8')).toMatch(/^#!\/usr\/bin\/env node\n/);
    await node(command, 'run', 'job.ts', '--input', `sales=${scratchFile('sales', toLines(sales))}`, '--out', 'out');
    expect(readLines(project, 'out/daily.ndjson')).toEqual([{ key: 'north', value: 5 }]);

    // The page comes built, since the libraries that it is made with are not installed.
    const devOptions = ['--port', '0', '--aws-port', '0', '--state-dir', 'state'];
    const dev = start(process.execPath, [command, 'dev', 'job.ts', ...devOptions], { cwd: project });
    await expect.poll(() => dev.printed.stdout + dev.printed.stderr, EVENTUALLY).toContain('Feed it');
    const [page] = dev.printed.stdout.match(/http:\S+/);
    expect(await (await fetch(`${page}/main.js`)).text()).toContain('/api/snapshot');
    // The emulators come built too, and must still give up their data.
    process.kill(dev.pid, 'SIGINT');
    expect((await dev.ended).code).toBe(130);
    const saved = gunzipSync(readFileSync(join(project, 'state', STATE_FILE))).toString();
    for (const name of ['local_state', 'local_sales']) expect(saved.slice(saved.indexOf('\n'))).toContain(name);
    expect(shipped.filter((path) => path.includes('console/page/'))).toEqual([]);
    const licences = readFileSync(join(installed, 'dist/THIRD-PARTY-LICENSES.txt'), 'utf8');
    for (const name of ['preact', 'dynalite', 'kinesalite', 'log-update']) expect(licences).toContain(`\n${name} `);
  });
});
