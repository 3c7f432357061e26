import { type CustomResource, resourceEvent } from '../../cli/local/custom-resource.ts';
import { readControl } from '../../shared/control/control.ts';
import { type Deployment, functionName } from '../../shared/deploy/wiring.ts';
import type { Ports } from '../../shared/ports/index.ts';

/** A function in a container can't reach the test's process, so the answer goes nowhere and the reply is read instead. */
const NO_RESPONSE_URL = 'data:,';

/**
 * LocalStack's free image passes over custom resources, so a deploy there changes the functions and opens no epoch. This
 * then sends the coordinator what CloudFormation would have, and rejects if it refuses.
 */
export async function openEpochIfSkipped(
  ports: Pick<Ports, 'state' | 'functions'>,
  deployment: Deployment,
): Promise<void> {
  const running = (await readControl(ports.state))?.control.deployment;
  if (running?.plan.id === deployment.plan.id) return;
  const previous: CustomResource | undefined = running && {
    physicalId: deployment.name,
    request: { deployment: running, startAt: {} },
  };
  const event = resourceEvent({ deployment, startAt: {} }, previous, NO_RESPONSE_URL);
  const reply = await ports.functions.invoke(functionName(deployment.name, 'coordinator'), event);
  const { Status, Reason } = reply as { Status: string; Reason?: string };
  if (Status !== 'SUCCESS') throw new Error(`The deploy was refused: ${Reason}`);
}
