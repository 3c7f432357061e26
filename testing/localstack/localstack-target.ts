import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { previewDeploy } from '../../cli/commands/plan/preview.ts';
import { type LocalConfig, localConfig } from '../../cli/local/services/environment.ts';
import { type TemporaryDirectory, temporaryDirectory } from '../../cli/support/temporary.ts';
import { dynamoTables } from '../../shared/adapters/aws/dynamodb.ts';
import { lambdaFunctions } from '../../shared/adapters/aws/lambda.ts';
import { JobReader } from '../../shared/client/job-reader.ts';
import { deploymentFrom } from '../../shared/deploy/environment.ts';
import { functionName } from '../../shared/deploy/wiring.ts';
import type { Plan } from '../../shared/plan/plan.ts';
import type { Target, TargetOptions } from '../target.ts';
import type { Version } from '../version.ts';
import { CdkCli } from './cdk-cli.ts';
import { Emulator } from './emulator.ts';
import { openEpochIfSkipped } from './skipped-resource.ts';

/** A stack of its own at an endpoint, deployed by the CDK from the `StreamJob` construct. */
export class LocalStackTarget implements Target {
  readonly config: LocalConfig;
  /** Each function starts a container, and the schedule may take a minute to fire first. */
  readonly patienceMs = 180_000;
  readonly #options: TargetOptions;
  readonly #emulator: Emulator;
  readonly #home: TemporaryDirectory = temporaryDirectory();
  #hasBucket = false;
  /** The assembly of the version that is running. */
  #running: string | undefined;

  static async open(endpoint: string, options: TargetOptions): Promise<Target> {
    const config = localConfig(endpoint);
    const emulator = new Emulator(config);
    await emulator.checkAnswers();
    return new LocalStackTarget(config, emulator, options);
  }

  private constructor(config: LocalConfig, emulator: Emulator, options: TargetOptions) {
    this.config = config;
    this.#emulator = emulator;
    this.#options = options;
  }

  async deploy(version: Version): Promise<void> {
    await this.#checkUpgrade(version.plan);
    const cdk = new CdkCli(this.config, this.#home.path);
    const assembly = mkdtempSync(join(this.#home.path, 'cdk.out-'));
    // aws-cdk-lib is an optional peer, so it is loaded only once the CLI has been found.
    const { synthesize } = await import('./synthesize.ts');
    synthesize(version, this.#options, assembly);
    if (!this.#hasBucket) await this.#emulator.createBucket(this.#options.name);
    this.#hasBucket = true;

    await cdk.deploy(assembly);
    try {
      await this.#openEpoch(version.plan);
    } catch (error) {
      // CloudFormation knows nothing of this refusal, so it has rolled nothing back.
      if (this.#running) await cdk.deploy(this.#running);
      throw error;
    }
    this.#running = assembly;
  }

  async destroy(): Promise<void> {
    this.#home.remove();
    if (!this.#hasBucket) return;
    await this.#emulator.deleteStack(this.#options.name);
    await this.#emulator.deleteBucket(this.#options.name);
  }

  /** An emulator's rollback may delete the job, so a deploy that the coordinator is sure to refuse is not begun. */
  async #checkUpgrade(plan: Plan): Promise<void> {
    if (this.#running === undefined) return;
    const { name } = this.#options;
    const reader = new JobReader(dynamoTables(name, this.config), name);
    const [refusal] = (await previewDeploy((await reader.progress()).control, reader, plan)).refusals;
    if (refusal) throw new Error(`The deploy was refused: ${refusal}`);
  }

  async #openEpoch(plan: Plan): Promise<void> {
    const { name } = this.#options;
    const variables = await this.#emulator.variablesOf(functionName(name, 'router'));
    const ports = { ...dynamoTables(name, this.config), functions: lambdaFunctions(this.config) };
    await openEpochIfSkipped(ports, deploymentFrom(variables, plan));
  }
}
