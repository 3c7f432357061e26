import type { AwsConfig } from '../../shared/adapters/aws/client.ts';
import { dynamoTables } from '../../shared/adapters/aws/dynamodb.ts';
import { AwsError } from '../../shared/adapters/aws/errors.ts';
import { kinesisStreams } from '../../shared/adapters/aws/kinesis.ts';
import { lambdaFunctions } from '../../shared/adapters/aws/lambda.ts';
import { systemClock, systemRandom } from '../../shared/adapters/system.ts';
import { JobReader } from '../../shared/client/job-reader.ts';
import { readControl } from '../../shared/control/control.ts';
import { type Control, isRestoring, isStandby } from '../../shared/formats/control.ts';
import { RESTORED_PARTS } from '../../shared/formats/item-keys.ts';
import type { Ports } from '../../shared/ports/index.ts';
import type { Table } from '../../shared/ports/table.ts';
import { confineProcess, DEV_AWS_PORT, LOCAL_NAME, LOOPBACK, localConfig } from '../local/services/environment.ts';
import { CommandError, UsageError } from '../support/errors.ts';
import { counted } from '../terminal/text.ts';

/** An omitted profile, region or endpoint is found as by any AWS SDK: in the environment, then the shared files. */
export interface JobAddress {
  /** The deployment. Only a local job needs none. */
  readonly name?: string;
  readonly profile?: string;
  readonly region?: string;
  readonly endpointUrl?: string;
  /** The job that `millrace dev` is running. */
  readonly local?: boolean;
}

export interface OperatorOptions extends JobAddress {
  readonly json?: boolean;
  /** Skips the question, in the commands that ask one. */
  readonly yes?: boolean;
}

/** A deployed job, with all that a command needs to operate it. */
export interface FoundJob extends Pick<Ports, 'changelog' | 'state' | 'streams' | 'functions' | 'clock' | 'random'> {
  readonly name: string;
  /** The control record as it was when the job was found. Its `deployment` has the plan and the streams. */
  readonly control: Control;
  readonly reader: JobReader;
  /** For the clients that only some commands need. */
  readonly config: AwsConfig;
}

interface FindOptions {
  /** The option that errors tell the user to check. `--region` by default. */
  readonly regionOption?: string;
  /** The time-out of each request to the tables. The adapter's by default. */
  readonly timeoutMs?: number;
}

/** The job's tables exist, and hold no plan yet. */
export class FirstDeployError extends CommandError {}

export async function findJob(
  address: JobAddress,
  { regionOption = '--region', timeoutMs }: FindOptions = {},
): Promise<FoundJob> {
  const { name, config } = locate(address);
  // The notice is about future releases of the SDK, and would come before every command's output.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  const tables = dynamoTables(name, { ...config, timeoutMs });
  const control = await readDeployedControl(tables.state, { ...address, name }, regionOption);
  const clients = { ...tables, streams: kinesisStreams(config), functions: lambdaFunctions(config) };
  const ports = { ...clients, clock: systemClock, random: systemRandom };
  return { ...ports, name, config, control, reader: new JobReader(tables, name) };
}

/** Finds the job and refuses a standby, which has no state for a command to read. */
export async function findActiveJob(address: JobAddress): Promise<FoundJob> {
  return unlessStandby(await findJob(address));
}

/** The same job and clients with its current control record, for a command that outlasts deploys and failovers. */
export async function refreshActiveJob(job: FoundJob, address: JobAddress): Promise<FoundJob> {
  const control = await readDeployedControl(job.state, { ...address, name: job.name }, '--region');
  return unlessStandby({ ...job, control });
}

async function readDeployedControl(state: Table, address: JobAddress, regionOption: string): Promise<Control> {
  const { name } = address;
  const stored = await readControl(state).catch((error: unknown) => {
    throw explain(address, regionOption, error);
  });
  if (stored && isRestoring(stored.control)) {
    const parts = counted((await state.keys({ pk: RESTORED_PARTS })).length, 'part');
    throw new FirstDeployError(
      `"${name}" is still being restored from ${stored.control.restoredFrom}, with ${parts} done. It starts by itself. If that number stands still, see the coordinator's log.`,
    );
  }
  // A standby has no epoch until it first takes over.
  if (stored === undefined || (stored.control.epoch === 0 && !isStandby(stored.control))) {
    throw new FirstDeployError(`The first deploy of "${name}" has not finished. Wait for it, or deploy again.`);
  }
  return stored.control;
}

function unlessStandby(job: FoundJob): FoundJob {
  if (!isStandby(job.control)) return job;
  const active = job.control.leader?.region;
  throw new CommandError(`Job "${job.name}" is a standby in this region. Give --region ${active}, which runs it.`);
}

export function locate({ name, profile, region, endpointUrl, local }: JobAddress): { name: string; config: AwsConfig } {
  if (local) {
    const config = localConfig(endpointUrl ?? `http://${LOOPBACK}:${DEV_AWS_PORT}`);
    confineProcess(config);
    return { name: name ?? LOCAL_NAME, config };
  }
  if (name !== undefined) return { name, config: { profile, region, endpoint: endpointUrl } };
  throw new UsageError('Give --name, which the stack outputs, or --local for the job that "millrace dev" is running.');
}

/** Rewords the first request's error to name the option to check. The adapters' advice is meant for a function. */
function explain({ name, region, local }: JobAddress, regionOption: string, error: unknown): unknown {
  if (!(error instanceof AwsError)) return error;
  const { message, code = error.code } = Object(error.cause) as NodeJS.ErrnoException;
  const where = region === undefined ? '' : ` in ${region}`;
  const failure = (text: string): CommandError => new CommandError(text, { cause: error });
  if (error.code === 'ResourceNotFoundException') {
    return failure(
      `No job is deployed as "${name}"${where || ' here'}. Check --name against the stack's outputs, then ${regionOption} and --profile.`,
    );
  }
  if (local && code === 'ECONNREFUSED') {
    return failure('No local job is running. Start "millrace dev", or give the --endpoint-url that it printed.');
  }
  if (message === 'Region is missing') return failure('No AWS region is set. Give --region, or set AWS_REGION.');
  if (['ECONNREFUSED', 'ECONNRESET', 'ENOTFOUND', 'EAI_AGAIN', 'TimeoutError'].includes(code)) {
    return failure(
      `Cannot reach DynamoDB${where} (${message || code}). Check the network, ${regionOption} and --endpoint-url.`,
    );
  }
  return error;
}
