import { kinesisStreams } from '../shared/adapters/aws/kinesis.ts';
import { deploymentFrom, requiredVariable } from '../shared/deploy/environment.ts';
import { graphOf } from '../shared/graph/graph.ts';
import type { Plan } from '../shared/plan/plan.ts';
import type { DestinationClients } from '../shared/ports/destinations.ts';
import type { GroupRequest } from '../shared/protocol/calls.ts';
import { Group } from '../shared/roles/group.ts';
import type { CreateGroup } from '../shared/roles/router.ts';
import { basePorts, type LambdaHandler, lambda } from './lambda.ts';

/** The share of a function's memory that holds state. The rest is for the batch, the handlers and Node. */
const CACHE_SHARE = 1 / 8;

export function createHandler(
  plan: Plan,
  job: unknown,
  buildId: string,
  createGroup: CreateGroup,
): LambdaHandler<GroupRequest> {
  const group = createGroup({
    graph: graphOf(job),
    deployment: deploymentFrom(process.env, plan),
    name: requiredVariable(process.env, 'MILLRACE_GROUP'),
    buildId,
    ports: { ...basePorts(), streams: kinesisStreams() },
  });
  return lambda((request, deadline, context) => group.handle(request, deadline, context));
}

/** The bundle's entry point passes the clients, so that it holds only those that its job uses. */
export function groupFactory(destinations: DestinationClients): CreateGroup {
  return (options) => {
    const memoryMb = Number(process.env.AWS_LAMBDA_FUNCTION_MEMORY_SIZE);
    const cacheBytes = memoryMb > 0 ? memoryMb * 1024 * 1024 * CACHE_SHARE : undefined;
    const group = new Group({ ...options, ports: { ...options.ports, destinations }, cacheBytes });
    process.once('SIGTERM', () => void group.stop().finally(() => process.exit(0)));
    return group;
  };
}
