import { execFile } from 'node:child_process';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { type LocalConfig, sandboxVariables } from '../../cli/local/services/environment.ts';

/** A refused deploy gives its reason near the end, after many lines of progress. */
const LINES_SHOWN = 30;
const MAX_OUTPUT_BYTES = 64 * 1024 * 1024;

/** The project's own CDK CLI, which can reach nothing but one endpoint. */
export class CdkCli {
  readonly #program = findProgram();
  readonly #config: LocalConfig;
  readonly #home: string;

  constructor(config: LocalConfig, home: string) {
    this.#config = config;
    this.#home = home;
  }

  /** `assembly` is the folder of an app that has been synthesized. */
  async deploy(assembly: string): Promise<void> {
    const flags = ['--require-approval=never', '--method=direct', '--no-previous-parameters', '--no-notices'];
    const args = [this.#program, 'deploy', '--app', assembly, ...flags];
    // Away from the project, the CLI reads no cdk.json, which might name a profile or a plug-in.
    const options = { cwd: this.#home, env: this.#environment(), maxBuffer: MAX_OUTPUT_BYTES };
    try {
      await promisify(execFile)(process.execPath, args, options);
    } catch (error) {
      const { stdout = '', stderr = '' } = error as { stdout?: string; stderr?: string };
      const ending = `${stdout}${stderr}`.trim().split('\n').slice(-LINES_SHOWN).join('\n');
      throw new Error(`cdk deploy to ${this.#config.endpoint} failed:\n${ending || String(error)}`);
    }
  }

  #environment(): NodeJS.ProcessEnv {
    const { endpoint } = this.#config;
    return {
      ...sandboxVariables(this.#config),
      HOME: this.#home,
      NO_COLOR: '1',
      AWS_ENDPOINT_URL_S3: endpoint,
      // Some emulators read a template's URL by its host, and take the start of a numeric one for a bucket.
      AWS_ENDPOINT_URL_S3_FOR_CLOUDFORMATION: endpoint.replace('127.0.0.1', 'localhost'),
      CDK_S3_FORCE_PATH_STYLE: '1',
      CDK_HOME: join(this.#home, '.cdk'),
      CDK_DISABLE_CLI_TELEMETRY: 'true',
      CDK_DISABLE_VERSION_CHECK: '1',
    };
  }
}

function findProgram(): string {
  try {
    return createRequire(join(process.cwd(), 'package.json')).resolve('aws-cdk/bin/cdk');
  } catch (cause) {
    throw new Error(
      'testDeployment() deploys to an endpoint with the CDK, and this project has no aws-cdk. Run ' +
        '"npm install --save-dev aws-cdk aws-cdk-lib constructs".',
      { cause },
    );
  }
}
