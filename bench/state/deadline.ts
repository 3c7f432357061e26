import type { Deadline, LambdaContext } from '../../shared/ports/functions.ts';

export function deadlineIn(ms: number): Deadline {
  const endsAt = performance.now() + ms;
  return { remainingMs: () => endsAt - performance.now() };
}

/** The benchmark's handlers read nothing from this. */
export const CONTEXT: LambdaContext = { awsRequestId: '', functionName: '', getRemainingTimeInMillis: () => 0 };
