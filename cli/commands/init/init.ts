import { lstatSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { CommandError, reasonOf } from '../../support/errors.ts';
import { manifest, PACKAGE_ROOT } from '../../support/manifest.ts';
import type { Terminal } from '../../terminal/terminal.ts';
import { shellQuoted } from '../../terminal/text.ts';
import { installSourceOf } from './install-source.ts';

const TEMPLATE = join(PACKAGE_ROOT, 'template');

const TOOLS = [
  '@biomejs/biome',
  '@types/node',
  'aws-cdk',
  'aws-cdk-lib',
  'constructs',
  'oxlint',
  'oxlint-tsgolint',
  'tsx',
  'typescript',
  'vitest',
];

/** A new repository often has these files, and the project works without the template's versions. */
const DISPENSABLE = ['README.md', '.gitignore', 'compose.yaml', join('.github', 'workflows', 'test.yml')];

/** If a file that the project needs is there already, nothing is written. */
export function initCommand(directory: string, terminal: Terminal): void {
  const files = projectFiles(basename(resolve(directory)));
  try {
    const existing = [...files.keys()].filter((name) => lstatSync(join(directory, name), { throwIfNoEntry: false }));
    const clashes = existing.filter((name) => !DISPENSABLE.includes(name));
    if (clashes.length > 0) {
      throw new CommandError(
        `${directory} already has ${clashes.join(', ')}, so nothing was written. Give a new folder.`,
      );
    }
    for (const [name, content] of files) {
      if (existing.includes(name)) terminal.warn(`Your ${name} is left as it was.`);
      else writeNew(join(directory, name), content);
    }
  } catch (cause) {
    if (cause instanceof CommandError) throw cause;
    throw new CommandError(`Cannot write to the folder ${directory}: ${reasonOf(cause)}.`, { cause });
  }
  const enter = resolve(directory) === resolve() ? [] : [`  cd ${shellQuoted(directory)}`];
  terminal.print(`Wrote a project to ${directory}. Next:`, '', ...enter, '  npm install', '  npm start');
}

/** Some names would mean something to npm, git or the linter where the template is kept, so they have a suffix there. */
function projectFiles(name: string): Map<string, string> {
  const all = readdirSync(TEMPLATE, { recursive: true, encoding: 'utf8' });
  const paths = all.filter((path) => statSync(join(TEMPLATE, path)).isFile());
  const files = new Map(
    paths.map((path) => [path.replace(/\.template$/, ''), readFileSync(join(TEMPLATE, path), 'utf8')]),
  );
  const { specifier, isFolder } = installSourceOf(PACKAGE_ROOT);
  files.set('package.json', `${JSON.stringify(projectManifest(name, specifier), undefined, 2)}\n`);
  if (isFolder) {
    files.set(
      '.npmrc',
      "# Copies Millrace from its folder. A link would not find this project's aws-cdk-lib.\ninstall-links=true\n",
    );
  }
  return files;
}

function writeNew(path: string, content: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content, { flag: 'wx' });
}

/** A new project's package.json. Its packages have the versions that Millrace is tested with. */
function projectManifest(folder: string, millrace: string): object {
  const words = folder.toLowerCase().match(/[a-z0-9]+/g);
  const versions = manifest.devDependencies;
  return {
    name: words?.join('-') ?? 'job',
    private: true,
    type: 'module',
    engines: manifest.engines,
    scripts: {
      start: 'millrace run job.ts --input orders=data/orders.ndjson --out out',
      dev: 'millrace dev job.ts',
      test: 'vitest run',
      'test:integration': 'vitest run integration',
      // Biome can't see into Millrace's types, so Oxlint is what finds a forgotten `await` on state.
      lint: 'oxlint && tsc && biome check',
      format: 'biome check --write',
    },
    dependencies: { millrace, zod: versions.zod },
    devDependencies: Object.fromEntries(TOOLS.map((name) => [name, versions[name]])),
  };
}
