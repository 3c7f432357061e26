export const MAX_PAYLOAD_BYTES = 6 * 1024 * 1024;

/** The function did not run: Lambda answered 429, or a deploy has not finished creating or updating it. */
export class UnavailableError extends Error {
  override readonly name = 'UnavailableError';
}

/** Lambda answered 429 because the whole account is at its concurrency quota. */
export class ConcurrencyQuotaError extends UnavailableError {}

/** The function ran and threw, crashed or timed out. */
export class FunctionError extends Error {
  override readonly name = 'FunctionError';
}

/** The function's sandbox ended in mid-call, so it could not say what it had been doing. */
export class SandboxDiedError extends FunctionError {
  /** An exit, as on running out of memory, is the code's own doing. A time-out may be a slow service's. */
  readonly death: 'exit' | 'timeout';

  constructor(message: string, death: 'exit' | 'timeout') {
    super(message);
    this.death = death;
  }
}

/** Lambda functions, by name. */
export interface Functions {
  /** Calls with JSON each way. It repeats a call only if a kept socket has died, and leaves other retries to the caller. */
  invoke(name: string, payload: object): Promise<unknown>;
}

/** The time left to the current invocation. */
export interface Deadline {
  remainingMs(): number;
}

/**
 * Lambda's context object, with whatever the job's middleware has set on it. To give those fields types, declare them in
 * `declare module 'millrace' { interface LambdaContext { … } }`.
 */
export interface LambdaContext {
  /** Lambda's id for this invocation. */
  readonly awsRequestId: string;
  /** The function that is running. It is the router's if the job has no hop. */
  readonly functionName: string;
  /** How long the invocation may still take. */
  getRemainingTimeInMillis(): number;
  [field: string]: unknown;
}
