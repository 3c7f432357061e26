import { randomBytes } from 'node:crypto';
import type { Job } from '../shared/api/job.ts';
import { DefinitionError, show } from '../shared/errors/errors.ts';
import { checkOptions } from '../shared/graph/checks.ts';
import { DeployedJob } from './deployed-job.ts';
import { embeddedTarget } from './embedded-target.ts';
import { LocalStackTarget } from './localstack/localstack-target.ts';
import type { TestDeployment, TestDeploymentOptions } from './types.ts';
import { versionOf } from './version.ts';

const OWNER = 'testDeployment()';

export async function startDeployment(job: Job, options: TestDeploymentOptions): Promise<TestDeployment> {
  checkOptions(options ?? {}, ['entry', 'endpoint', 'shards', 'handler'], OWNER);
  const version = versionOf(job, options?.entry, OWNER);
  const { endpoint, shards = 1, handler = {} } = options;
  checkOptions(handler, ['environment', 'bundling'], `${OWNER}: handler`);
  if (!Number.isSafeInteger(shards) || shards < 1) {
    throw new DefinitionError(`${OWNER}: shards is ${show(shards)}. Give a whole number above zero.`);
  }

  // Tests may share an endpoint, which may also hold what an interrupted run has left.
  const settings = { name: `millrace-test-${randomBytes(4).toString('hex')}`, shards, handler };
  const target = await (endpoint ? LocalStackTarget.open(originOf(endpoint), settings) : embeddedTarget(settings));
  const deployed = new DeployedJob(settings.name, target, version);
  try {
    await deployed.start();
  } catch (error) {
    // The deploy's error is the one that the test needs.
    await deployed.destroy().catch(() => undefined);
    throw error;
  }
  return deployed;
}

function originOf(endpoint: string): string {
  const url = URL.canParse(endpoint) ? new URL(endpoint) : undefined;
  if (url?.protocol === 'http:' || url?.protocol === 'https:') return url.origin;
  throw new DefinitionError(`${OWNER}: endpoint is ${show(endpoint)}. Give a URL such as http://127.0.0.1:4566.`);
}
