import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll } from 'vitest';
import { temporaryDirectory } from './internals.fixture.ts';
import { ROOT, succeed } from './run.fixture.ts';

/** What the examples and the template need, beyond the package's own dependencies. */
const USERS_PACKAGES = [
  '@aws-sdk/client-s3',
  '@types/aws-lambda',
  '@types/node',
  'csv-parse',
  'tsx',
  'typescript',
  'vega-datasets',
  'vitest',
  'zod',
];

const PACK_TIMEOUT_MS = 600_000;

/** Packs a copy of the working tree, so that the checkout's own build is left alone. */
async function pack(copy: string): Promise<void> {
  const listed = await succeed(ROOT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  const paths = listed.split('\0').filter((path) => path !== '' && existsSync(join(ROOT, path)));
  for (const path of paths) cpSync(join(ROOT, path), join(copy, path));
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));
  await succeed(copy, 'npm', 'pack', '--offline', '--no-update-notifier');
}

/**
 * Gives a folder whose node_modules has today's package as npm would install it, for as long as the current suite
 * lasts. Projects in folders below it find the package, and none of its source.
 */
export function installToday(): string {
  const [copy, home] = [temporaryDirectory(), temporaryDirectory()];
  afterAll(home.remove);
  beforeAll(async () => {
    const { version, dependencies, peerDependencies } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
    const installed = join(home.path, 'node_modules/millrace');
    await pack(copy.path);
    mkdirSync(installed, { recursive: true });
    await succeed(installed, 'tar', '-xzf', join(copy.path, `millrace-${version}.tgz`), '--strip-components=1');
    copy.remove();
    for (const name of new Set([...USERS_PACKAGES, ...Object.keys({ ...dependencies, ...peerDependencies })])) {
      const link = join(home.path, 'node_modules', name);
      mkdirSync(dirname(link), { recursive: true });
      symlinkSync(join(ROOT, 'node_modules', name), link);
    }
  }, PACK_TIMEOUT_MS);
  return home.path;
}
