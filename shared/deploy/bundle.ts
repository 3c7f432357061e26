import { hash } from 'node:crypto';
import { dirname, extname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type BuildOptions, buildSync } from 'esbuild';
import type { Plan } from '../plan/plan.ts';
import type { DestinationKind } from '../ports/destinations.ts';
import { isS3Url } from '../ports/folder.ts';
import { keepUsersSources } from './source-map.ts';
import { canColocate, type Role, runsModule } from './wiring.ts';

/** How a handler module is bundled, beyond what Millrace sets. */
export interface BundlingOptions {
  /** Packages to leave out because a layer or the runtime supplies them. None by default. */
  readonly external?: readonly string[];
  /** Global names to replace with constants, as esbuild's `define`. */
  readonly define?: Readonly<Record<string, string>>;
  /** esbuild loaders by file extension, such as `{ '.sql': 'text' }`. */
  readonly loader?: Readonly<Record<string, 'text' | 'json' | 'base64' | 'binary'>>;
  /** By default the nearest `tsconfig.json` above each file. */
  readonly tsconfig?: string;
}

export const BUNDLE_FILE = 'index.mjs';
export const BUNDLE_HANDLER = 'index.handler';

/** CommonJS dependencies call `require`, which an ES module lacks. */
export const REQUIRE_BANNER =
  "import{createRequire as millraceRequire}from'node:module';const require=millraceRequire(import.meta.url);";

/** A module of this installation: `.ts` in a checkout, `.js` in the package. */
export function ownModule(path: string): string {
  return fileURLToPath(new URL(`../../${path}${extname(import.meta.url)}`, import.meta.url));
}

/** What every build of a handler module shares. The module gets this installation of Millrace, and no other. */
export function moduleBuildOptions(options: BundlingOptions = {}): BuildOptions {
  return {
    bundle: true,
    platform: 'node',
    format: 'esm',
    target: 'node20',
    mainFields: ['module', 'main'],
    alias: { millrace: ownModule('shared/api/index'), 'millrace/client': ownModule('shared/client/index') },
    banner: { js: REQUIRE_BANNER },
    external: [...(options.external ?? [])],
    define: { ...options.define },
    loader: { ...options.loader },
    tsconfig: options.tsconfig,
    logLevel: 'silent',
  };
}

export interface BundleRequest {
  readonly role: Role;
  /** The handler module. */
  readonly entry: string;
  readonly plan: Plan;
  readonly outDir: string;
  readonly options?: BundlingOptions;
  /** Where the job's snapshot is, if it starts from one. Only then does the coordinator hold a client for that. */
  readonly restoreFrom?: string;
  /** The kinds of destination that the job has. The groups hold a client for each, and no other. */
  readonly destinations?: readonly DestinationKind[];
}

/** Writes one role's Lambda bundle into `outDir`. All of a job's groups run the same one. */
export function bundleRole(request: BundleRequest): void {
  const { role, entry, outDir, options } = request;
  const outfile = join(outDir, BUNDLE_FILE);
  const hasUsersCode = runsModule(role);
  buildSync({
    ...moduleBuildOptions(options),
    stdin: { contents: entryPoint(request), resolveDir: dirname(resolve(entry)) },
    minify: true,
    sourcemap: hasUsersCode,
    sourcesContent: false,
    outfile,
  });
  if (hasUsersCode) keepUsersSources(`${outfile}.map`, entry);
}

/**
 * The build id is in the bundle, and not in a variable, since a deploy replaces a function's code and variables in two
 * steps.
 */
function buildIdOf({ entry, options }: BundleRequest): string {
  const { outputFiles } = buildSync({
    ...moduleBuildOptions(options),
    entryPoints: [entry],
    minify: true,
    write: false,
  });
  return hash('sha256', outputFiles.map(({ text }) => text).join()).slice(0, 12);
}

function entryPoint(request: BundleRequest): string {
  const { role, entry, plan } = request;
  const importRole = `import { createHandler } from ${JSON.stringify(ownModule(`functions/${role}`))};`;
  const planLiteral = `JSON.parse(${JSON.stringify(JSON.stringify(plan))})`;
  switch (role) {
    case 'router':
    case 'group': {
      const importJob = `import job from ${JSON.stringify(resolve(entry))};`;
      const importGroup = importCreateGroup(request);
      const settings = [planLiteral, 'job', `"${buildIdOf(request)}"`, 'createGroup'];
      return `${importRole} ${importJob} ${importGroup} export const handler = createHandler(${settings.join()});`;
    }
    case 'flush':
    case 'replicator':
      return `${importRole} export const handler = createHandler(${planLiteral});`;
    case 'coordinator':
      return `${importRole} ${importOpenFolder(request.restoreFrom)} export const handler = createHandler(openFolder);`;
    default:
      return `${importRole} export const handler = createHandler();`;
  }
}

const CLIENT_MODULES = { table: 'table', queue: 'queue', bucket: 'bucket', eventBus: 'event-bus' } as const;

/** A router's bundle holds the group's code only if it may run it. */
function importCreateGroup({ role, plan, destinations = [] }: BundleRequest): string {
  if (role === 'router' && !canColocate(plan)) return 'const createGroup = undefined;';
  const kinds = [...new Set(destinations)].sort();
  const moduleOf = (kind: DestinationKind): string =>
    ownModule(`shared/adapters/aws/destinations/${CLIENT_MODULES[kind]}`);
  return [
    `import { groupFactory } from ${JSON.stringify(ownModule('functions/group'))};`,
    ...kinds.map((kind) => `import { createClient as ${kind} } from ${JSON.stringify(moduleOf(kind))};`),
    `const createGroup = groupFactory({ ${kinds.map((kind) => `${kind}: ${kind}()`).join()} });`,
  ].join(' ');
}

function importOpenFolder(location: string | undefined): string {
  if (location === undefined) return 'const openFolder = undefined;';
  const [name, module] = isS3Url(location) ? ['s3Folder', 'aws/s3-folder'] : ['diskFolder', 'disk-folder'];
  return `import { ${name} as openFolder } from ${JSON.stringify(ownModule(`shared/adapters/${module}`))};`;
}
