import { onTestFinished } from 'vitest';
import { jobBundles } from '../../cli/local/bundles.ts';
import { LocalDeployment, type LocalDeploymentOptions } from '../../cli/local/deployment.ts';
import type { Failure } from '../../cli/local/mappings/retry.ts';
import { LocalRegion, type RegionOptions } from '../../cli/local/region.ts';
import { readPages } from '../../cli/local/services/pages.ts';
import { graphOf } from '../../shared/graph/graph.ts';
import { makePlan } from '../../shared/plan/make-plan.ts';
import type { DestinationAddress } from '../../shared/ports/destinations.ts';
import { MAX_PUT_RECORDS } from '../../shared/ports/streams.ts';
import { jobPath } from './command.fixture.ts';

type Options = Omit<LocalDeploymentOptions, 'name' | 'onFailure'> & Partial<RegionOptions>;

export interface LocalJob {
  readonly region: LocalRegion;
  readonly deployment: LocalDeployment;
  readonly failures: readonly Failure[];
  /** Deploys this job, or another version of it in `jobs/`. */
  deploy(version?: string, destinations?: Record<string, DestinationAddress>): Promise<void>;
  /** Creates another deployment in the same region. */
  provisionBeside(job: string, options: Omit<LocalDeploymentOptions, 'onFailure'>): Promise<LocalJob>;
  send<T>(input: string, values: readonly T[], partitionKey: (value: T) => string): Promise<void>;
  output<T>(name: string): Promise<T[]>;
}

/** Creates the streams and tables of a job in `jobs/`, in a region that lasts as long as the current test. */
export async function provision(name: string, options: Options = {}): Promise<LocalJob> {
  const region = await LocalRegion.start({ onLine: () => {}, ...options });
  onTestFinished(() => region.stop());
  return provisionIn(region, name, { ...options, name: 'test' });
}

async function planOf(job: string) {
  return makePlan(graphOf((await import(jobPath(job))).default));
}

async function provisionIn(region: LocalRegion, job: string, options): Promise<LocalJob> {
  const failures: Failure[] = [];
  const onFailure = (failure: Failure): void => void failures.push(failure);
  const deployment = new LocalDeployment(region, { ...options, onFailure });
  onTestFinished(() => deployment.stop());
  await deployment.provision(await planOf(job));

  return {
    region,
    deployment,
    failures,
    async deploy(version = job, destinations = undefined) {
      const plan = await planOf(version);
      const kinds = Object.values(destinations ?? {}).map(({ kind }) => kind);
      const bundles = jobBundles(jobPath(version), plan, region.directory, { ...options, destinations: kinds });
      await deployment.deploy(plan, bundles, destinations);
    },
    provisionBeside: (other, otherOptions) => provisionIn(region, other, otherOptions),
    async send(input, values, keyOf) {
      const records = values.map((value) => ({ partitionKey: keyOf(value), data: Buffer.from(JSON.stringify(value)) }));
      while (records.length > 0) {
        const stored = await deployment.streams.put(deployment.streamOf(input), records.splice(0, MAX_PUT_RECORDS));
        if (stored.includes(false)) throw new Error(`Kinesis refused some records of "${input}".`);
      }
    },
    async output(output) {
      const values = [];
      for await (const page of readPages(deployment.streams, deployment.streamOf(output))) {
        values.push(...page.map(({ data }) => JSON.parse(Buffer.from(data).toString())));
      }
      return values;
    },
  };
}
