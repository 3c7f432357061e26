import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll } from 'vitest';
import type * as today from './internals.fixture.ts';
import { temporaryDirectory } from './internals.fixture.ts';
import { ROOT, succeed } from './run.fixture.ts';

/** Every release, oldest first. To hold later work to a new one, add its line. */
export const RELEASES = [
  // The ids are whole, since an abbreviation can become ambiguous.
  { version: '0.1.0', commit: 'c182bbd3af0537cb12466c2415617c67dc46d1f1' },
];

export type Internals = typeof today;

const INTERNALS = 'infra-tests/releases/internals.fixture.ts';

/** The first release has no internals.fixture.ts. These are paths in its commit, so they never change. */
const FIRST_RELEASE = {
  GOLDEN_FOLDER: 'shared/formats/golden',
  modules: [
    'cli/load-job.ts',
    'cli/local/bundles.ts',
    'cli/local/deployment.ts',
    'cli/local/pages.ts',
    'cli/program/program.ts',
    'shared/client/job-reader.ts',
    'shared/log/checkpoints.ts',
  ],
};

/** A release's source. It runs on today's node_modules, so that no test needs a registry. */
export class Release {
  readonly root: string;

  constructor(root: string) {
    this.root = root;
  }

  async internals(): Promise<Internals> {
    if (existsSync(join(this.root, INTERNALS))) return import(join(this.root, INTERNALS));
    const { modules, ...constants } = FIRST_RELEASE;
    const loaded = await Promise.all(modules.map((path) => import(join(this.root, path))));
    return Object.assign(constants, ...loaded);
  }

  /** The source file of each entry point, by the name that a program imports. */
  entryPoints(): Record<string, string> {
    const built = Object.entries(typesOfEntryPoints(this.root));
    const sourceOf = (types: string): string =>
      types.replace(join(this.root, 'dist'), this.root).replace(/d\.ts$/, 'ts');
    return Object.fromEntries(built.map(([name, types]) => [name, sourceOf(types)]));
  }
}

/** The declaration file of each entry point of a package, by the name that a program imports. */
export function typesOfEntryPoints(root: string): Record<string, string> {
  const { name, exports } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const typed = Object.keys(exports).filter((subpath) => exports[subpath].types);
  return Object.fromEntries(typed.map((subpath) => [name + subpath.slice(1), join(root, exports[subpath].types)]));
}

/** Takes a commit's source out of Git, for as long as the current suite lasts. */
export function checkOut(commit: string): Release {
  const { path, remove } = temporaryDirectory();
  afterAll(remove);
  beforeAll(async () => {
    if (spawnSync('git', ['cat-file', '-e', `${commit}^{commit}`], { cwd: ROOT }).status !== 0) {
      throw new Error(
        `Git cannot find the release's commit ${commit} here, as happens in a shallow clone. ` +
          'Run "git fetch --unshallow", or give actions/checkout "fetch-depth: 0".',
      );
    }
    await succeed(ROOT, 'git', 'archive', '--output', join(path, 'source.tar'), commit);
    await succeed(path, 'tar', '-xf', 'source.tar');
    symlinkSync(join(ROOT, 'node_modules'), join(path, 'node_modules'));
  });
  return new Release(path);
}
