import { kinesisStreams } from '../shared/adapters/aws/kinesis.ts';
import { lambdaFunctions } from '../shared/adapters/aws/lambda.ts';
import { deploymentFrom } from '../shared/deploy/environment.ts';
import { graphOf } from '../shared/graph/graph.ts';
import type { Plan } from '../shared/plan/plan.ts';
import type { RouterEvent } from '../shared/protocol/events.ts';
import { type CreateGroup, Router } from '../shared/roles/router.ts';
import { basePorts, type LambdaHandler, lambda } from './lambda.ts';

export function createHandler(
  plan: Plan,
  job: unknown,
  buildId: string,
  createGroup?: CreateGroup,
): LambdaHandler<RouterEvent> {
  const ports = { ...basePorts(), streams: kinesisStreams(), functions: lambdaFunctions() };
  const router = new Router(graphOf(job), deploymentFrom(process.env, plan), ports, buildId, createGroup);
  return lambda((event, deadline, context) => router.handle(event, deadline, context));
}
