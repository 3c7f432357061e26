import { readFileSync } from 'node:fs';
import { build, type Plugin } from 'esbuild';
import { REQUIRE_BANNER } from '../../shared/deploy/bundle.ts';

/**
 * The libraries that these modules import would bring a user some eighty packages, of which little is used. None is in a
 * Lambda bundle, or meets a request from outside the machine.
 */
const MODULES = ['dist/cli/local/services/emulators.js', 'dist/cli/terminal/terminal.js', 'dist/cli/terminal/text.js'];

const PACKAGE_FOLDER = /^.*node_modules\/(@[^/]+\/)?[^/]+/;

/** Millrace's own modules stay as they are, since a second copy of one would have its own classes. */
const onlyLibraries: Plugin = {
  name: 'only-libraries',
  setup(bundler): void {
    bundler.onResolve({ filter: /^\./ }, ({ kind, importer }) =>
      kind === 'entry-point' || PACKAGE_FOLDER.test(importer) ? undefined : { external: true },
    );
  },
};

/** The emulators keep their data in memory, so they can do without LevelDB's native builds. */
const emulatorsInMemory: Plugin = {
  name: 'emulators-in-memory',
  setup(bundler): void {
    bundler.onResolve({ filter: /^level(down)?$/ }, ({ path }) => ({ path, namespace: 'left-out' }));
    bundler.onLoad({ filter: /./, namespace: 'left-out' }, () => ({ contents: 'module.exports = {};' }));
    // Each loads an action by a computed path, which esbuild can follow only if it has an extension.
    bundler.onLoad({ filter: /[\\/](dyna|kinesa)lite[\\/]index\.js$/ }, ({ path }) => ({
      contents: readFileSync(path, 'utf8').replaceAll("/' + action)", "/' + action + '.js')"),
    }));
  },
};

/** Copies into each module what it uses of its libraries. Returns the folders of the packages that were copied from. */
export async function inlineLibraries(): Promise<string[]> {
  const { metafile } = await build({
    entryPoints: MODULES,
    outdir: 'dist',
    outbase: 'dist',
    allowOverwrite: true,
    bundle: true,
    platform: 'node',
    format: 'esm',
    target: 'node20',
    banner: { js: REQUIRE_BANNER },
    plugins: [onlyLibraries, emulatorsInMemory],
    metafile: true,
    logLevel: 'error',
  });
  return Object.keys(metafile.inputs).flatMap((file) => PACKAGE_FOLDER.exec(file)?.[0] ?? []);
}
