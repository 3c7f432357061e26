import { storedControl } from '../control/control.ts';
import type { Deployment } from '../deploy/wiring.ts';
import type { RetiredLogs } from '../formats/checkpoint.ts';
import type { Control, DeployedInput } from '../formats/control.ts';
import { historyOf } from '../formats/control.ts';
import { type Discards, deletionWarning, NO_DISCARDS, upgradeDiscards } from './discards.ts';
import { type Opening, openEpoch } from './open-epoch.ts';
import { storedStates } from './refusals.ts';
import type { CoordinatorPorts, SealedState } from './seal.ts';
import { greatestTimeSeen, windowHistories } from './window-history.ts';

export interface Handover extends Pick<Opening, 'garbage' | 'taskNames'> {
  readonly epoch: number;
  readonly ring: number;
  /** The feed's log. Undefined for the job's first feed. */
  readonly feed: string | undefined;
  /** This region's logs that the new epoch is to delete. */
  readonly retired: readonly RetiredLogs[];
  /** The epoch that left `sealedStates`. Absent if the job starts empty. */
  readonly running: Control | undefined;
  readonly sealedStates: ReadonlyMap<string, SealedState>;
  readonly deployment: Deployment;
  /** Used only for the inputs that the old epoch did not know. */
  readonly deployedInputs: readonly DeployedInput[];
  /** By default, what an upgrade discards. */
  readonly discards?: Discards;
}

/** Prepares an epoch, and returns the control item that will make it current. */
export async function succeed(ports: CoordinatorPorts, handover: Handover): Promise<Control> {
  const { running, deployment, deployedInputs, ...opening } = handover;
  const { epoch, sealedStates } = opening;
  const discards = handover.discards ?? (running ? upgradeDiscards(running, deployment) : NO_DISCARDS);
  const { plan } = deployment;
  const before = running?.deployment.plan;
  const now = ports.clock.now();
  await openEpoch(ports, { ...opening, plan, before, discards, now });

  const dormant = (running ? storedStates(running) : []).filter(
    ({ name }) => !discards.states.includes(name) && !plan.states.some((state) => state.name === name),
  );
  const known = running?.inputs.filter(({ name }) => !discards.inputs.includes(name)) ?? [];
  for (const name of discards.states) ports.log.warn(deletionWarning(name));
  const greatestTime = running && greatestTimeSeen(running, sealedStates);
  const windows = running ? windowHistories(running, { plan, discards }, greatestTime) : [];
  return {
    ...(running ? historyOf(running) : { createdAt: now }),
    epoch,
    deployment,
    inputs: withInputs(known, deployedInputs),
    dormant,
    greatestTime,
    ...(windows.length > 0 && { windows }),
  };
}

/** Adds the inputs that are new. What an input's first deploy fixed never changes. */
export function withInputs(known: readonly DeployedInput[], offered: readonly DeployedInput[]): DeployedInput[] {
  return [...known, ...offered.filter(({ name }) => !known.some((old) => old.name === name))];
}

export async function replaceControl(ports: CoordinatorPorts, control: Control, base: number): Promise<Control> {
  if (await storedControl(ports.state).write(control, base, ports.random)) return control;
  throw new Error(
    `Another deploy or failover of "${control.deployment.name}" is under way, or a command that replaces its state. Let it finish, then try again.`,
  );
}
