import type { LocalConfig } from '../cli/local/services/environment.ts';
import type { TestDeploymentOptions } from './types.ts';
import type { Version } from './version.ts';

export interface TargetOptions extends Required<Pick<TestDeploymentOptions, 'shards' | 'handler'>> {
  readonly name: string;
}

/**
 * Where a test deploys. All else is done through AWS's APIs, and so in the same way for each.
 *
 * A target keeps each group to one sandbox, in its own function. Rival sandboxes would repeat outputs far more often than
 * a test could allow for.
 */
export interface Target {
  readonly config: LocalConfig;
  /** How long a test waits for the job by default. */
  readonly patienceMs: number;
  /** If it rejects, the version before is running. */
  deploy(version: Version): Promise<void>;
  destroy(): Promise<void>;
}

/** Timers fire, and quiet shards go idle, with no wait for the next minute. */
export const FLUSH_EVERY_MS = 1000;
