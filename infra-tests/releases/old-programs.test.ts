import { cpSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it, vi } from 'vitest';
import * as today from './internals.fixture.ts';
import { installToday } from './project.fixture.ts';
import { checkOut, RELEASES, typesOfEntryPoints } from './releases.fixture.ts';
import { node } from './run.fixture.ts';
import { commandLines, exportedNames, requirements } from './surface.fixture.ts';

/** These are paths in a release. If a later one keeps its examples elsewhere, give it a list of its own. */
const EXAMPLES = ['functions/examples', 'cdk/examples', 'cdk/app.ts'];
const EXAMPLE_APPS = ['cdk/app.ts', 'cdk/examples/regional-app.ts'];

/**
 * These two import private modules, so no user could have written them. The first is this repository's `npm start`.
 * The second drives the local host to test `readState`, which old-data.test.ts tries on the release's tables.
 */
const NOT_PROGRAMS = ['functions/examples/start.ts', 'functions/examples/metering-api.test.ts'];

const home = installToday();
const installed = join(home, 'node_modules/millrace');
const tool = (path) => join(home, 'node_modules', path);
const readJson = (...path) => JSON.parse(readFileSync(join(...path), 'utf8'));
const filesIn = (folder) => readdirSync(folder, { recursive: true, encoding: 'utf8' });
const missingFrom = (have, wanted) => wanted.filter((name) => !have.includes(name));

function copyExamples(root, project) {
  for (const path of EXAMPLES) cpSync(join(root, path), join(project, path), { recursive: true });
  for (const path of NOT_PROGRAMS) rmSync(join(project, path));
  // Without its paths, the release's own configuration finds "millrace" in node_modules.
  const { compilerOptions, exclude } = readJson(root, 'tsconfig.json');
  const tsconfig = { compilerOptions: { ...compilerOptions, paths: undefined }, exclude };
  writeFileSync(join(project, 'tsconfig.json'), JSON.stringify(tsconfig));
  // The CDK's NodejsFunction looks for a lock file, to find the project's root.
  writeFileSync(join(project, 'package-lock.json'), '{}');
}

function copyTemplate(root, project) {
  cpSync(join(root, 'template'), project, { recursive: true });
  renameSync(join(project, 'tsconfig.json.template'), join(project, 'tsconfig.json'));
}

describe.each(RELEASES)("against today's package, release $version", ({ commit }) => {
  const release = checkOut(commit);

  describe.each([
    // Bundling is most of a synth's time, and the template's is enough to show that it works.
    { name: 'examples', copy: copyExamples, apps: EXAMPLE_APPS, context: { 'aws:cdk:bundling-stacks': [] } },
    { name: 'template', copy: copyTemplate, apps: ['app.ts'], context: {} },
  ])('in its $name', ({ name, copy, apps, context }) => {
    const project = join(home, commit, name);
    beforeAll(() => {
      mkdirSync(project, { recursive: true });
      writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
      copy(release.root, project);
    });

    it('compiles', async () => {
      const compiled = (await node(project, tool('typescript/bin/tsc'), '--strict', '--listFiles')).split('\n');

      expect(compiled).toEqual(expect.arrayContaining(apps.map((app) => join(project, app))));
      expect(compiled).toContain(typesOfEntryPoints(installed).millrace);
    });

    it('passes its tests', async () => {
      const tests = filesIn(project).filter((path) => path.endsWith('.test.ts'));
      const options = ['--no-isolate', '--maxWorkers=1', '--testTimeout=120000'];
      const reporters = ['--reporter=dot', '--reporter=json', '--outputFile=report.json'];

      await node(project, tool('vitest/vitest.mjs'), 'run', ...options, ...reporters);

      const { testResults, numPassedTests, numTotalTests } = readJson(project, 'report.json');
      expect(testResults).toHaveLength(tests.length);
      expect(numPassedTests).toBe(numTotalTests);
    });

    it.each(apps)('synthesizes %s', async (app) => {
      const out = join(project, 'cdk.out', app);
      vi.stubEnv('CDK_OUTDIR', out);
      vi.stubEnv('CDK_CONTEXT_JSON', JSON.stringify(context));

      await node(project, '--import', 'tsx', app);

      const templates = readdirSync(out).filter((file) => file.endsWith('.template.json'));
      const resources = templates.flatMap((file) => Object.values(readJson(out, file).Resources));
      expect(resources.map(({ Type }) => Type)).toContain('AWS::DynamoDB::Table');
    });
  });

  it('finds every name that it exported, and every member of its types', async () => {
    const released = exportedNames(release.entryPoints());
    const entries = typesOfEntryPoints(installed);
    // The declarations could promise a value that the JavaScript lacks.
    const script = `for (const entry of ${JSON.stringify(Object.keys(entries))})
      for (const name of Object.keys(await import(entry))) console.log(entry + ': value ' + name);`;
    const loaded = (await node(home, '--input-type=module', '--eval', script)).split('\n');

    expect(released).toEqual(
      expect.arrayContaining([
        'millrace: type Source',
        'millrace/cdk: member StreamJobProps.regions',
        'millrace/client: value readState',
        'millrace/testing: member TestRun.send',
      ]),
    );
    expect(missingFrom(exportedNames(entries), released), 'missing from the declarations').toEqual([]);
    const values = released.filter((name) => name.includes(': value '));
    expect(missingFrom(loaded, values), 'missing from the JavaScript').toEqual([]);
  });

  it('finds every command and flag that it had, and nothing newly required', async () => {
    // Building the commands runs none, so they need no terminal.
    const [before, after] = [await release.internals(), today].map(({ createProgram }) => createProgram());

    expect(commandLines(before)).toContain('millrace dead-letters --reason late');
    expect(missingFrom(commandLines(after), commandLines(before))).toEqual([]);
    for (const command of before.commands) {
      const same = after.commands.find((each) => [each.name(), ...each.aliases()].includes(command.name()));
      expect(missingFrom(requirements(command), requirements(same)), `newly required by ${command.name()}`).toEqual([]);
    }
  });
});
