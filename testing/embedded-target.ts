import { LocalDeployment } from '../cli/local/deployment.ts';
import { describeFailure, type Failure } from '../cli/local/mappings/retry.ts';
import { LocalRegion } from '../cli/local/region.ts';
import { HOST_KEY } from '../cli/local/services/shard-limits.ts';
import { readableLogLine } from '../cli/terminal/log-line.ts';
import { printable } from '../cli/terminal/text.ts';
import { FLUSH_EVERY_MS, type Target, type TargetOptions } from './target.ts';

const PATIENCE_MS = 30_000;

/** The emulators and the Lambda host of `millrace dev`, in this process. */
export async function embeddedTarget({ name, shards, handler }: TargetOptions): Promise<Target> {
  const region = await LocalRegion.start({ onLine: showLine });
  const settings = { name, shards, ...handler, flushEveryMs: FLUSH_EVERY_MS, keepsHop: true };
  const deployment = new LocalDeployment(region, { ...settings, onFailure: showFirstFailure });
  let isScheduled = false;
  return {
    // The test's own reads and writes count against no shard's limits.
    config: { ...region.config, credentials: { ...region.config.credentials, accessKeyId: HOST_KEY } },
    patienceMs: PATIENCE_MS,
    async deploy({ entry, plan }): Promise<void> {
      await deployment.deployModule(entry, plan);
      if (!isScheduled) deployment.startSchedule();
      isScheduled = true;
    },
    async destroy(): Promise<void> {
      deployment.stop();
      await region.stop();
    },
  };
}

function showLine(label: string, line: string): void {
  const readable = readableLogLine(line);
  if (readable !== undefined) console.log(printable(`[${label}] ${readable}`));
}

function showFirstFailure(failure: Failure): void {
  if (failure.attempts === 1) console.warn(printable(describeFailure(failure)));
}
