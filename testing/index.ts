import type { Job } from '../shared/api/job.ts';
import type { TestDeployment, TestDeploymentOptions } from './types.ts';

export * from '../shared/testing/index.ts';
export type { TestDeployment, TestDeploymentOptions, WaitOptions } from './types.ts';

/**
 * Bundles a job as `cdk deploy` would, and runs it in real time: on LocalStack if there is an `endpoint`, and otherwise on
 * the emulators that Millrace embeds. Call `destroy` when the test is over.
 */
export async function testDeployment(job: Job, options: TestDeploymentOptions): Promise<TestDeployment> {
  // A test that needs only `testJob` is spared loading esbuild and the AWS SDK.
  const { startDeployment } = await import('./start-deployment.ts');
  return startDeployment(job, options);
}
