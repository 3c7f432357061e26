import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { BUNDLE_FILE, type BundlingOptions, bundleRole } from '../../shared/deploy/bundle.ts';
import type { Role } from '../../shared/deploy/wiring.ts';
import type { Plan } from '../../shared/plan/plan.ts';
import type { DestinationKind } from '../../shared/ports/destinations.ts';
import { folderWithExternals } from './externals.ts';

/** Gives the file that a role's functions load. */
export type Bundles = (role: Role) => string;

export interface BundlesOptions {
  /** What the construct is given as `handler.bundling`. By default every import is bundled. */
  readonly bundling?: BundlingOptions;
  /** The folder of the snapshot that the job starts from. None by default. */
  readonly restoreFrom?: string;
  /** The kinds of destination whose clients the groups hold. None by default. */
  readonly destinations?: readonly DestinationKind[];
}

/** Builds each role's bundle when it is first asked for, in a new folder, so that older sandboxes keep their code. */
export function jobBundles(entry: string, plan: Plan, directory: string, options: BundlesOptions = {}): Bundles {
  const { bundling, restoreFrom, destinations } = options;
  const root = folderWithExternals(mkdtempSync(join(directory, 'bundles-')), entry, bundling);
  const built = new Set<Role>();
  return (role) => {
    const outDir = join(root, role);
    if (!built.has(role)) bundleRole({ role, entry, plan, outDir, options: bundling, restoreFrom, destinations });
    built.add(role);
    return join(outDir, BUNDLE_FILE);
  };
}
