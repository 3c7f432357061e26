export interface Call {
  readonly service: keyof typeof RESOURCE_KINDS;
  /** The action's name in IAM. */
  readonly action: string;
  /** The name of the table, stream, function or other resource. */
  readonly resource: string;
}

const RESOURCE_KINDS = {
  dynamodb: 'table',
  events: 'event bus',
  kinesis: 'stream',
  lambda: 'function',
  logs: 'log group',
  s3: 'bucket',
  sqs: 'queue',
} as const;

/** A request that failed after the SDK's retries. The message gives the resource, the cause and any remedy. */
export class AwsError extends Error {
  override readonly name = 'AwsError';
  /** AWS's name for the failure, such as `ResourceNotFoundException`. */
  readonly code: string;

  constructor(call: Call, cause: unknown) {
    const error: NodeJS.ErrnoException = cause instanceof Error ? cause : new Error(String(cause));
    const { message } = error;
    // The SDK calls a lost connection a TimeoutError.
    const name = isConnectionLost(error) ? String(error.code) : error.name;
    const what = `${call.action} failed on the ${RESOURCE_KINDS[call.service]} "${call.resource}"`;
    super(`${what} (${name}: ${message}).${remedy(call, name)}`, { cause });
    this.code = name;
  }
}

export async function explained<Result>(call: Call, request: Promise<Result>): Promise<Result> {
  try {
    return await request;
  } catch (cause) {
    throw new AwsError(call, cause);
  }
}

export function isConnectionLost(error: unknown): boolean {
  const { code } = Object(error) as NodeJS.ErrnoException;
  return code === 'ECONNRESET' || code === 'EPIPE';
}

export function failedWith(error: unknown, code: string): boolean {
  return error instanceof AwsError && error.code === code;
}

function remedy({ service, action }: Call, code: string): string {
  switch (code) {
    case 'ResourceNotFoundException':
      return ' Check the name, the region and the account, and that the job is deployed.';
    case 'QueueDoesNotExist':
      return " Check the queue's name, region and account.";
    case 'NoSuchBucket':
      return " Check the bucket's name.";
    case 'AccessDenied':
    case 'AccessDeniedException':
      return ` Allow the caller ${service}:${action} on it.`;
    case 'KmsAccessDenied':
    case 'KMSAccessDeniedException':
      return ' Allow the caller to use the KMS key that encrypts it.';
    case 'CredentialsProviderError':
    case 'ExpiredTokenException':
    case 'UnrecognizedClientException':
      return ' Sign in to AWS, or choose a profile with AWS_PROFILE.';
    case 'ProvisionedThroughputExceededException':
      return service === 'kinesis' ? ' Add shards, or move other readers to enhanced fan-out.' : '';
    case 'ECONNRESET':
    case 'EPIPE':
      return ' The connection was closed before a reply came. If that lasts, check the network and any proxy.';
    case 'TimeoutError':
      // Only groups can be in a VPC, and they call neither of these two.
      if (service === 'lambda' || service === 'logs') return ' No reply came in time. Check the network.';
      return ` A function in a VPC needs a NAT gateway or a VPC endpoint for ${service}.`;
    default:
      return '';
  }
}

/** The SDK types every field of a reply as optional, even those that AWS always sends. */
export function present<Value>(value: Value | undefined, field: string): Value {
  if (value === undefined) throw new Error(`AWS's reply has no ${field}.`);
  return value;
}
