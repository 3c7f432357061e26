import type { WriteResult } from '../../../ports/destinations.ts';
import { AwsError, type Call } from '../errors.ts';

/** DynamoDB and EventBridge call these `ValidationException` too, though they would refuse every value alike. */
const RESOURCE_FAULT = /^KMS |'tableName'|^TableName must|eventBusName'|^Cross-region/;

/**
 * Tells a bad value from a failing service. Only the codes that blame the value are listed, so an unknown error
 * holds the job up, and can't turn every value into a dead letter.
 */
export function resultOfError(call: Call, cause: unknown, valueFaults: readonly string[]): WriteResult {
  if (cause instanceof Error && valueFaults.includes(cause.name) && !RESOURCE_FAULT.test(cause.message)) {
    return { status: 'rejected', reason: `${cause.name}: ${cause.message}` };
  }
  return { status: 'failed', error: new AwsError(call, cause) };
}

/** One entry's failure within a batch, in the form that the SDK gives a whole request's. */
export function entryError(code = 'NoResult', message = 'The reply says nothing of this entry'): Error {
  return Object.assign(new Error(message), { name: code });
}

/** A table's item and an event's detail are each a JSON object. */
export function rejectionUnlessObject(json: string): WriteResult | undefined {
  if (json.startsWith('{')) return undefined;
  return { status: 'rejected', reason: 'It is not a JSON object. Map it to one, such as { value }.' };
}
