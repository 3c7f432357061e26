// The emulators and the terminal's libraries would bring a user some eighty packages, of which little is used. None of them
// is in a Lambda bundle, or meets a request from outside the machine, so the package holds what it needs of them.

import { readFileSync } from 'node:fs';
import { type BuildOptions, build, type Plugin } from 'esbuild';
import { REQUIRE_BANNER } from '../../shared/deploy/bundle.ts';

const EMULATORS = ['dynalite', 'kinesalite'];
const SERVICES = 'dist/cli/local/services';
const MODULES = [
  `${SERVICES}/emulators.js`,
  `${SERVICES}/emulator-data.js`,
  'dist/cli/terminal/terminal.js',
  'dist/cli/terminal/text.js',
];

/** `dev --state-dir` needs the very module with which an emulator creates its store, so each bundle exports that too. */
const STORES_MODULE = /^(dyna|kinesa)lite\/db\/index\.js$/;
const EXPORT_STORES = "\nmodule.exports.stores = require('./db');";

const PACKAGE_FOLDER = /^.*node_modules\/(@[^/]+\/)?[^/]+/;

/** The emulators keep their data in memory, so they can do without LevelDB's native builds. */
const inMemory: Plugin = {
  name: 'in-memory',
  setup(bundler): void {
    bundler.onResolve({ filter: /^level(down)?$/ }, ({ path }) => ({ path, namespace: 'left-out' }));
    bundler.onLoad({ filter: /./, namespace: 'left-out' }, () => ({ contents: 'module.exports = {};' }));
    // Each loads an action by a computed path, which esbuild can follow only if it has an extension.
    bundler.onLoad({ filter: /[\\/](dyna|kinesa)lite[\\/]index\.js$/ }, ({ path }) => ({
      contents: readFileSync(path, 'utf8').replaceAll("/' + action)", "/' + action + '.js')") + EXPORT_STORES,
    }));
  },
};

/** Millrace's own modules stay as they are, since a second copy of one would have its own classes. */
const onlyLibraries: Plugin = {
  name: 'only-libraries',
  setup(bundler): void {
    bundler.onResolve({ filter: STORES_MODULE }, ({ path }) => ({ path: path.split('/')[0], namespace: 'stores' }));
    bundler.onLoad({ filter: /./, namespace: 'stores' }, ({ path }) => ({
      contents: `import emulator from '${path}'; export default emulator.stores;`,
    }));
    bundler.onResolve({ filter: /./ }, ({ kind, path, importer }) => {
      if (kind === 'entry-point' || PACKAGE_FOLDER.test(importer)) return undefined;
      if (EMULATORS.includes(path)) return { path: `./${path}.cjs`, external: true };
      return path.startsWith('.') ? { external: true } : undefined;
    });
  },
};

/** Returns the folders of the packages that were copied from. */
export async function inlineLibraries(): Promise<string[]> {
  // The emulators assign to variables that they never declare, which an ES module or "use strict" would refuse.
  const inEmulators = await bundle({
    entryPoints: Object.fromEntries(EMULATORS.map((name) => [name, name])),
    outdir: SERVICES,
    outExtension: { '.js': '.cjs' },
    format: 'cjs',
    tsconfigRaw: {},
    plugins: [inMemory],
  });
  const inModules = await bundle({
    entryPoints: MODULES,
    outdir: 'dist',
    outbase: 'dist',
    allowOverwrite: true,
    format: 'esm',
    banner: { js: REQUIRE_BANNER },
    plugins: [onlyLibraries],
  });
  return [...inEmulators, ...inModules];
}

async function bundle(options: BuildOptions): Promise<string[]> {
  const { metafile } = await build({ ...options, bundle: true, platform: 'node', metafile: true, logLevel: 'error' });
  return Object.keys(metafile.inputs).flatMap((file) => PACKAGE_FOLDER.exec(file)?.[0] ?? []);
}
