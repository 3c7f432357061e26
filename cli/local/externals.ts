import { existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import type { BundlingOptions } from '../../shared/deploy/bundle.ts';

/**
 * Gives a folder under `directory` to build `entry` into, from which Node finds the packages that the build leaves out.
 * On AWS a layer or the runtime supplies them. Here they are the ones installed for `entry`, or else for Millrace.
 */
export function folderWithExternals(directory: string, entry: string, { external = [] }: BundlingOptions = {}): string {
  if (external.length === 0) return directory;
  const nearestFirst = new Set([entry, import.meta.url].flatMap(packageFoldersOf));
  // Node searches each parent folder in turn, so the folders are nested with the nearest one innermost.
  let folder = directory;
  for (const packages of [...nearestFirst].reverse()) {
    folder = join(folder, 'in');
    mkdirSync(folder);
    symlinkSync(packages, join(folder, 'node_modules'), 'junction');
  }
  return folder;
}

function packageFoldersOf(module: string): string[] {
  const searched = createRequire(module).resolve.paths('any-package') ?? [];
  return searched.filter((folder) => existsSync(folder));
}
