import middy from '@middy/core';
import type { Context } from 'aws-lambda';
import { dynamoTables } from '../shared/adapters/aws/dynamodb.ts';
import { powertools } from '../shared/adapters/aws/telemetry.ts';
import { systemClock, systemRandom } from '../shared/adapters/system.ts';
import { lambdaWatchdog } from '../shared/adapters/watchdog.ts';
import { requiredVariable } from '../shared/deploy/environment.ts';
import { describeError, errorText } from '../shared/errors/describe-error.ts';
import type { Deadline, LambdaContext } from '../shared/ports/functions.ts';
import type { Ports } from '../shared/ports/index.ts';
import { INVOCATION_FAILED } from '../shared/ports/telemetry.ts';

export type LambdaHandler<Event> = (event: Event, context: LambdaContext) => Promise<unknown>;

type Role<Event> = (event: Event, deadline: Deadline, context: LambdaContext) => Promise<unknown>;

export const deploymentName = requiredVariable(process.env, 'MILLRACE_NAME');

// V8 keeps ten frames, and a call into an SDK is deeper than that, which would lose the user's.
Error.stackTraceLimit = 40;

const telemetry = powertools(deploymentName);

const watchdog = lambdaWatchdog();

/**
 * The ports that every role has. Each function adds the other AWS clients that it needs, so its bundle holds no more.
 */
export function basePorts(): Omit<Ports, 'streams' | 'functions'> {
  const { log, metrics } = telemetry;
  return { ...dynamoTables(deploymentName), clock: systemClock, random: systemRandom, watchdog, log, metrics };
}

/** Roles watch the deadline themselves, so middy's early time-out, which would abandon one in mid-step, is off. */
export function lambda<Event>(role: Role<Event>): LambdaHandler<Event> {
  const handler = middy<Event, unknown, Error, Context & LambdaContext>({ timeoutEarlyInMillis: 0 })
    .before(({ context }) =>
      telemetry.mark({ function_name: context.functionName, function_request_id: context.awsRequestId }),
    )
    .use({ after: telemetry.publish, onError: telemetry.publish })
    .handler((event, context) =>
      role(event, { remainingMs: () => context.getRemainingTimeInMillis() }, context).catch(fail),
    );
  return handler as unknown as LambdaHandler<Event>;
}

/**
 * Lambda logs every field of what a function throws, and any may hold a record. It gives the caller only the name and
 * the message. So a plain error is thrown in its place, whose message has the user's line and the causes.
 */
function fail(error: unknown): never {
  const description = describeError(error);
  const { message, ...trace } = description;
  telemetry.log.error(INVOCATION_FAILED, { reason: message, ...trace });
  const plain = new Error(errorText(description));
  if (error instanceof Error) plain.name = error.name;
  throw plain;
}
