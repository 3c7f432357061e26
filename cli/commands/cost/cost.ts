import type { BundlingOptions } from '../../../shared/deploy/bundle.ts';
import type { Assignment } from '../../input/input-file.ts';
import { ownS3Config } from '../../input/open-folder.ts';
import { loadJob } from '../../local/load-job.ts';
import { LocalRegion } from '../../local/region.ts';
import { confineProcess } from '../../local/services/environment.ts';
import { abortable } from '../../support/abortable.ts';
import type { Terminal } from '../../terminal/terminal.ts';
import { capacityWarnings, checkInputsFit } from './capacity.ts';
import { Estimator, type EstimatorOptions } from './estimator.ts';
import { deadLetterWarnings, notesOn } from './notes.ts';
import { type CostReport, describeReport, reportOf } from './report.ts';
import { readSample } from './sample.ts';
import { findSavings } from './savings.ts';

export interface CostOptions {
  readonly input: readonly Assignment[];
  /** Events a second. */
  readonly rate: number;
  /** On demand if absent. */
  readonly shards?: number;
  /** In seconds. */
  readonly batchWindow?: number;
  readonly env?: readonly Assignment[];
  readonly bundling?: BundlingOptions;
  readonly json?: boolean;
}

type Loaded = Pick<EstimatorOptions, 'job' | 'sample' | 'environment' | 'bundling'>;

/** Once `signal` is aborted, or the job keeps failing, the command cleans up and throws the reason. */
export async function costCommand(
  path: string,
  options: CostOptions,
  terminal: Terminal,
  signal: AbortSignal,
): Promise<void> {
  // Each measurement has a region of its own. This one is all of AWS that the module can reach while it loads.
  const region = await LocalRegion.start({ onLine: () => {} });
  let report: CostReport;
  try {
    const loaded = await abortable(load(path, options, region, terminal), signal);
    const estimator = new Estimator({ ...loaded, rate: options.rate, directory: region.directory, signal });
    report = await measure(estimator, loaded, options, terminal);
  } finally {
    terminal.endProgress();
    await region.stop();
  }
  if (options.json) terminal.print(...JSON.stringify(report, undefined, 2).split('\n'));
  else terminal.print(...describeReport(report));
}

async function load(path: string, options: CostOptions, region: LocalRegion, terminal: Terminal): Promise<Loaded> {
  const { input, env = [], bundling } = options;
  const s3 = await ownS3Config(input.map(({ value }) => value));
  // The module gets the same variables here as in its sandboxes, so that it declares the same job in both.
  const environment = Object.fromEntries(env.map(({ name, value }) => [name, value]));
  Object.assign(process.env, environment);
  confineProcess(region.config);

  const job = await loadJob(path, bundling);
  const sample = await readSample(job.graph, input, { s3, warn: (message) => terminal.warn(message) });
  for (const name of job.graph.inputs.keys()) {
    if (!input.some((given) => given.name === name)) terminal.warn(`Input "${name}" has no file, so it is empty.`);
  }
  return { job, sample, environment, bundling };
}

async function measure(
  estimator: Estimator,
  { job: { graph }, sample }: Loaded,
  { rate, shards, batchWindow = 0 }: CostOptions,
  terminal: Terminal,
): Promise<CostReport> {
  checkInputsFit(estimator.flows, shards);
  const shape = { shards, batchWindowSeconds: batchWindow, grouper: graph.grouper };
  terminal.progress('Measuring the job on local Kinesis, Lambda and DynamoDB');
  const estimate = await estimator.estimate(shape);

  const overloads = capacityWarnings(estimate, estimator.flows, estimator.shardsIn(shape));
  const warnings = [...overloads, ...deadLetterWarnings(estimate)];
  for (const warning of warnings) terminal.warn(warning);

  const savings = await findSavings(estimate, (changed, setting) => {
    terminal.progress(`Measuring it with ${setting}`);
    return estimator.estimate(changed);
  });
  const notes = notesOn(estimate, graph, sample, rate);
  return reportOf(estimate, { job: graph.name, rate, savings, warnings, notes });
}
