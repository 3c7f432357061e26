import { DefinitionError } from '../api/errors.ts';
import type { DeployRequest, DeployResult } from '../deploy/custom-resource.ts';
import { originOf } from '../deploy/wiring.ts';
import { type Control, type InputOrigin, lastClaimed } from '../formats/control.ts';
import { decodeDeployment } from '../formats/stored-plan.ts';
import { RING_SLOTS } from '../log/changelog.ts';
import { readControl } from '../log/control.ts';
import { placementOf } from '../plan/layout.ts';
import type { Plan } from '../plan/plan.ts';
import { checkInputs, checkRegions, checkUpgrade, restartedInputs } from '../plan/upgrade.ts';
import type { Deadline } from '../ports/functions.ts';
import { epochAfter, isStandby } from '../regions/leader.ts';
import { carriedOver } from './coordinator/inherit.ts';
import { claim, retire, retiredIn } from './coordinator/retire.ts';
import { type CoordinatorPorts, type Estate, sealEpoch } from './coordinator/seal.ts';
import { replaceControl, succeed, withOrigins } from './coordinator/succeed.ts';

/** Left to open the new epoch, and to tell CloudFormation. */
const MARGIN_MS = 60_000;

/**
 * Checks a new plan against the stored one, and changes the epoch. A deploy that dies can be run again, or rolled back.
 */
export class Coordinator {
  readonly #ports: CoordinatorPorts;
  readonly #ring: number;

  constructor(ports: CoordinatorPorts, ring = RING_SLOTS) {
    this.#ports = ports;
    this.#ring = ring;
  }

  async deploy(request: DeployRequest, deadline: Deadline): Promise<DeployResult> {
    // On a rollback, CloudFormation replays a request that an earlier release wrote.
    const deployment = decodeDeployment(request.deployment);
    const { control: stored, version = 0 } = (await readControl(this.#ports.state)) ?? {};
    const origins = originsOf({ ...request, deployment }, this.#ports.clock.now());
    const leader = stored?.leader ?? (deployment.regions && { term: 0, region: deployment.regions.all[0] as string });
    const blank: Control = { epoch: 0, deployment, inputs: [], dormant: [], leader };
    if (stored) checkRegions(stored.deployment, deployment);
    if (isStandby(stored ?? blank)) {
      // The rest of its plan is checked against the active region's state when it takes over.
      if (stored) checkInputs(stored, deployment);
      const restarted = stored ? restartedInputs(stored, deployment) : [];
      const inputs = withOrigins(stored?.inputs.filter(({ name }) => !restarted.includes(name)) ?? [], origins);
      return resultOf(await replaceControl(this.#ports, { ...(stored ?? blank), deployment, inputs }, version));
    }
    const running = stored?.epoch ? stored : undefined;
    if (running) checkUpgrade(running, deployment);
    if (running?.deployment.plan.id === deployment.plan.id && running.opening === undefined) {
      return resultOf(await replaceControl(this.#ports, { ...running, deployment }, version));
    }

    const epoch = epochAfter(lastClaimed(stored ?? blank), deployment);
    await replaceControl(this.#ports, claim(running ?? blank, epoch, deployment.plan), version);
    const sealBy = { remainingMs: (): number => deadline.remainingMs() - MARGIN_MS };
    const estates = running ? await sealEpoch(this.#ports, running, sealBy) : new Map<string, Estate>();
    // Only a sealed log can tell that nothing is in flight. If something is, the old plan opens again.
    const stranded = strandedShuffle(estates, deployment.plan);
    const chosen = running && stranded ? { deployment: running.deployment, origins: [] } : { deployment, origins };
    const feed = [...estates.values()][0]?.feed;
    const retired = retire(stored ?? blank, retiredIn(estates.values()), this.#ports.clock.now());
    const next = await succeed(this.#ports, { epoch, ring: this.#ring, feed, retired, running, estates, ...chosen });
    await replaceControl(this.#ports, { ...next, leader }, version + 1);
    if (stranded === undefined) return resultOf(next);
    throw new DefinitionError(
      `The keyBy "${stranded}" is removed while values are still on their way through it. First deploy a version ` +
        'that keeps it but sends it nothing, with a filter(() => false) before it. The running job carries on.',
    );
  }
}

function originsOf({ deployment, startAt }: DeployRequest, now: number): InputOrigin[] {
  return deployment.plan.inputs.map((input) => {
    const asked = Object.hasOwn(startAt, input.name) ? startAt[input.name] : 'oldest';
    return {
      name: input.name,
      stream: originOf(deployment, input.name),
      startAt: asked === 'oldest' ? undefined : timeOf(asked, now),
      placedBy: placementOf(input),
      deployedAt: now,
    };
  });
}

function timeOf(startAt: 'latest' | number | undefined, now: number): number {
  return typeof startAt === 'number' ? startAt : now;
}

function resultOf({ inputs }: Control): DeployResult {
  const timed = inputs.flatMap(({ name, startAt }) => (startAt === undefined ? [] : [[name, startAt]]));
  return { startAt: Object.fromEntries(timed) };
}

/** A shuffle that the plan lacks, and whose values have not all been handled. */
function strandedShuffle(estates: ReadonlyMap<string, Estate>, plan: Plan): string | undefined {
  for (const { partition, lanes } of [...estates.values()].flatMap(({ tasks }) => tasks)) {
    for (const lane of lanes.filter(({ input }) => !plan.inputs.some(({ name }) => name === input))) {
      if (carriedOver(lane, partition, estates)[0]?.lastFrame !== undefined) return lane.input;
    }
  }
  return undefined;
}
