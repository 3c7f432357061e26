import middy from '@middy/core';
import { powertools } from '../shared/adapters/aws/telemetry.ts';
import { systemClock, systemRandom } from '../shared/adapters/system.ts';
import { lambdaWatchdog } from '../shared/adapters/watchdog.ts';
import { messageOf } from '../shared/api/errors.ts';
import { nameFrom } from '../shared/deploy/environment.ts';
import type { Deadline } from '../shared/ports/functions.ts';
import type { Ports } from '../shared/ports/index.ts';
import { INVOCATION_FAILED } from '../shared/ports/telemetry.ts';

interface LambdaContext {
  readonly awsRequestId: string;
  readonly functionName: string;
  getRemainingTimeInMillis(): number;
}

export type LambdaHandler<Event> = (event: Event, context: LambdaContext) => Promise<unknown>;

export const deploymentName = nameFrom(process.env);

const telemetry = powertools(deploymentName);

/** The ports that every role has. Each function adds the AWS clients it needs, so its bundle holds no others. */
export const basePorts: Pick<Ports, 'clock' | 'random' | 'watchdog' | 'log' | 'metrics'> = {
  clock: systemClock,
  random: systemRandom,
  watchdog: lambdaWatchdog(),
  log: telemetry.log,
  metrics: telemetry.metrics,
};

/** Roles watch the deadline themselves, so middy's early time-out, which would abandon one in mid-step, is off. */
export function lambda<Event>(role: (event: Event, deadline: Deadline) => Promise<unknown>): LambdaHandler<Event> {
  const handler = middy<Event>({ timeoutEarlyInMillis: 0 })
    .before(({ context }) =>
      telemetry.mark({ function_name: context.functionName, function_request_id: context.awsRequestId }),
    )
    .use({ after: telemetry.publish, onError: telemetry.publish })
    // Never the event, nor an error's cause or fields: any of them may hold a record.
    .onError(({ error }) => telemetry.log.error(INVOCATION_FAILED, { reason: messageOf(error) }))
    .handler((event, context) => role(event, { remainingMs: () => context.getRemainingTimeInMillis() }));
  return handler as unknown as LambdaHandler<Event>;
}
