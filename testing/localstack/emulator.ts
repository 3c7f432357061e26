import { setTimeout } from 'node:timers/promises';
import { GetFunctionConfigurationCommand, LambdaClient } from '@aws-sdk/client-lambda';
import {
  CreateBucketCommand,
  DeleteBucketCommand,
  DeleteObjectCommand,
  paginateListObjectsV2,
  type S3Client,
} from '@aws-sdk/client-s3';
import type { LocalConfig, Variables } from '../../cli/local/services/environment.ts';
import { clientOptions, DATA_LIMITS } from '../../shared/adapters/aws/client.ts';
import { s3Client } from '../../shared/adapters/aws/s3-folder.ts';
import { describeError, errorText } from '../../shared/errors/describe-error.ts';

const REQUEST_TIMEOUT_MS = 60_000;
const HEALTH_TIMEOUT_MS = 10_000;
const DELETE_TIMEOUT_MS = 300_000;
const POLL_MS = 250;

/** The few calls that a test makes to LocalStack itself, rather than to the job. */
export class Emulator {
  readonly #config: LocalConfig;
  readonly #s3: S3Client;

  constructor(config: LocalConfig) {
    this.#config = config;
    this.#s3 = s3Client(config);
  }

  /** Any answer will do, since other emulators have no such path. */
  async checkAnswers(): Promise<void> {
    const { endpoint } = this.#config;
    try {
      const response = await fetch(`${endpoint}/_localstack/health`, {
        signal: AbortSignal.timeout(HEALTH_TIMEOUT_MS),
      });
      await response.arrayBuffer();
    } catch (cause) {
      throw new Error(
        `No LocalStack answers at ${endpoint}: ${errorText(describeError(cause))}. Start it with ` +
          '"docker compose up --wait", from the compose.yaml that "millrace init" writes. Or give no endpoint, and the ' +
          'test runs on the embedded stack, which needs no Docker.',
        { cause },
      );
    }
  }

  async createBucket(Bucket: string): Promise<void> {
    await this.#s3.send(new CreateBucketCommand({ Bucket }));
  }

  async deleteBucket(Bucket: string): Promise<void> {
    for await (const { Contents = [] } of paginateListObjectsV2({ client: this.#s3 }, { Bucket })) {
      for (const { Key } of Contents) await this.#s3.send(new DeleteObjectCommand({ Bucket, Key }));
    }
    await this.#s3.send(new DeleteBucketCommand({ Bucket }));
  }

  async variablesOf(FunctionName: string): Promise<Variables> {
    const lambda = new LambdaClient(clientOptions(this.#config, DATA_LIMITS));
    const { Environment } = await lambda.send(new GetFunctionConfigurationCommand({ FunctionName }));
    return Environment?.Variables ?? {};
  }

  /** `cdk destroy` deletes a stack by its id, and MiniStack then deletes nothing. */
  async deleteStack(name: string): Promise<void> {
    await this.#cloudFormation('DeleteStack', name);
    const giveUpAt = Date.now() + DELETE_TIMEOUT_MS;
    for (;;) {
      const description = await this.#cloudFormation('DescribeStacks', name);
      if (/does not exist|DELETE_COMPLETE/.test(description)) return;
      if (description.includes('DELETE_FAILED') || Date.now() > giveUpAt) {
        throw new Error(
          `${this.#config.endpoint} could not delete the stack "${name}". Restart it to be rid of the stack.`,
        );
      }
      await setTimeout(POLL_MS);
    }
  }

  /** An emulator checks no signature and routes by its scope, so these two calls need no client for users to install. */
  async #cloudFormation(Action: string, StackName: string): Promise<string> {
    const { endpoint, region, credentials } = this.#config;
    const scope = `${credentials.accessKeyId}/20250101/${region}/cloudformation/aws4_request`;
    const response = await fetch(endpoint, {
      method: 'POST',
      headers: { authorization: `AWS4-HMAC-SHA256 Credential=${scope}, SignedHeaders=host, Signature=0` },
      body: new URLSearchParams({ Action, StackName, Version: '2010-05-15' }),
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    });
    return response.text();
  }
}
