import { dirname, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { BundlingOptions } from '../../shared/deploy/bundle.ts';
import { DefinitionError, show } from '../../shared/errors/errors.ts';
import { checkOptions } from '../../shared/graph/checks.ts';
import { importModule } from './import-module.ts';

const OPTIONS: readonly (keyof BundlingOptions)[] = ['external', 'define', 'loader', 'tsconfig'];

/** Reads the file of `--bundling`: a JSON file, or a module that a CDK app can import for `handler.bundling` too. */
export async function loadBundling(path: string): Promise<BundlingOptions> {
  const file = resolve(path);
  // The module runs from a temporary build, but a path that it makes, such as its tsconfig's, starts from its source.
  const define = {
    'import.meta.url': JSON.stringify(pathToFileURL(file).href),
    'import.meta.dirname': JSON.stringify(dirname(file)),
  };
  const module = { path, what: 'the bundling options', example: 'bundling.ts', bundling: { define } };
  return checked(await importModule(module, (options) => options), path);
}

/** esbuild checks the other values itself. */
function checked(options: unknown, path: string): BundlingOptions {
  if (options === undefined)
    throw new DefinitionError(`${path} has no default export. End it with "export default { … }".`);
  checkOptions(options, OPTIONS, `--bundling ${path}`);
  const { external = [] } = options as BundlingOptions;
  if (!Array.isArray(external))
    throw new DefinitionError(`${path}: external is ${show(external)}. Give an array of packages.`);
  return options as BundlingOptions;
}
