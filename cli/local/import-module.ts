import { statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type BuildFailure, build } from 'esbuild';
import { type BundlingOptions, moduleBuildOptions } from '../../shared/deploy/bundle.ts';
import { errorText, traceOf } from '../../shared/errors/describe-error.ts';
import { messageOf } from '../../shared/errors/errors.ts';
import { CommandError, reasonOf } from '../support/errors.ts';
import { temporaryDirectory } from '../support/temporary.ts';
import { folderWithExternals } from './externals.ts';

/** One of the user's modules, in TypeScript, JavaScript or JSON. */
export interface UsersModule {
  readonly path: string;
  /** What the module is, for messages. */
  readonly what: string;
  /** A usual name for its file. */
  readonly example: string;
  readonly bundling?: BundlingOptions;
  /** Follows a build error that bundling options could mend. */
  readonly bundlingAdvice?: string;
}

/** esbuild's messages about an import that it can neither find nor read. */
const UNBUNDLED_IMPORT = /^(Could not resolve "[^.]|No loader is configured)/;

/** Builds a module, runs it in this process, and hands its default export to `read`. Errors name the user's line. */
export async function importModule<T>(module: UsersModule, read: (defaultExport: unknown) => T): Promise<T> {
  const { path, bundling } = module;
  checkIsFile(module);
  const entry = resolve(path);
  const directory = temporaryDirectory();
  const folder = folderWithExternals(directory.path, entry, bundling);
  const outfile = join(folder, 'module.mjs');
  // Source maps let a throw be traced to the user's own line.
  process.setSourceMapsEnabled(true);
  try {
    const options = moduleBuildOptions(bundling);
    await build({ ...options, entryPoints: [entry], outfile, sourcemap: 'inline', sourcesContent: false });
    const loaded: { default?: unknown } = await import(pathToFileURL(outfile).href);
    return read(loaded.default);
  } catch (cause) {
    const problem = buildProblem(cause, module) ?? missingExternal(cause, path) ?? thrownProblem(cause, path);
    throw new CommandError(problem, { cause });
  } finally {
    // The module may import an external package later, so the links to those stay until the process exits.
    if (folder === directory.path) directory.remove();
  }
}

function checkIsFile({ path, what, example }: UsersModule): void {
  let isFile: boolean;
  try {
    isFile = statSync(path).isFile();
  } catch (cause) {
    throw new CommandError(`Cannot read ${what} ${path}: ${reasonOf(cause)}.`, { cause });
  }
  if (!isFile) throw new CommandError(`${path} is not a file. Give ${what}, such as ${example}.`);
}

function buildProblem(error: unknown, { path, bundlingAdvice }: UsersModule): string | undefined {
  const { errors, warnings } = Object(error) as Partial<BuildFailure>;
  const first = warnings && errors?.[0];
  if (first === undefined) return undefined;
  const { location, text } = first;
  const place = location ? `${location.file}:${location.line}:${location.column + 1}` : path;
  const advice = bundlingAdvice && UNBUNDLED_IMPORT.test(text) ? `. ${bundlingAdvice}` : '';
  return `${place}: ${text}${advice}`;
}

function missingExternal(error: unknown, path: string): string | undefined {
  const [, name] = /^Cannot find (?:package|module) '([^'./][^']*)'/.exec(messageOf(error)) ?? [];
  if (name === undefined) return undefined;
  return `${path} needs the package "${name}", which is not in its bundle. No layer supplies it here, so install it.`;
}

function thrownProblem(error: unknown, path: string): string {
  const { location = path, causes } = traceOf(error);
  return `${location}: ${errorText({ message: messageOf(error), causes })}`;
}
