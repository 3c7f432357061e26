import { App, CliCredentialsStackSynthesizer, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { StreamJob } from '../../cdk/index.ts';
import { streamOutputs } from '../../shared/deploy/wiring.ts';
import { FLUSH_EVERY_MS, type TargetOptions } from '../target.ts';
import type { Version } from '../version.ts';

/**
 * Writes the app of one version into `outdir`. Its assets go to a bucket that has the stack's name, so the emulator needs
 * no bootstrap, for which tests that run side by side would race.
 */
export function synthesize(
  { job, plan, entry }: Version,
  { name, shards, handler }: TargetOptions,
  outdir: string,
): void {
  const app = new App({ outdir, analyticsReporting: false, autoSynth: false });
  const synthesizer = new CliCredentialsStackSynthesizer({ fileAssetsBucketName: name });
  const counts = [
    ...plan.inputs.map((input) => [input.name, shards]),
    ...streamOutputs(plan).map((output) => [output, 1]),
  ];
  new StreamJob(new Stack(app, name, { synthesizer }), 'Job', {
    job,
    entry,
    name,
    handler,
    shards: Object.fromEntries(counts),
    flushEvery: `${FLUSH_EVERY_MS}ms`,
    reserveConcurrency: true,
    removalPolicy: RemovalPolicy.DESTROY,
  });
  app.synth();
}
