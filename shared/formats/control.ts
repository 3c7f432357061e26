import { hash } from 'node:crypto';
import type { Deployment } from '../deploy/wiring.ts';
import type { Placement } from '../plan/layout.ts';
import type { PlannedState } from '../plan/plan.ts';
import type { RetiredLogs } from './checkpoint.ts';
import { DamagedError } from './envelope.ts';
import { parsePlacement, placementText } from './format-1-text.ts';
import {
  decodeDeployment,
  decodeState,
  encodeDeployment,
  encodeState,
  type StoredDeployment,
  type StoredState,
} from './stored-plan.ts';
import type { Codec } from './versions.ts';

/** The one item that says which plan is running. Only the coordinator and the standby function write it. */
export interface Control extends JobHistory {
  /** 0 until a first deploy has finished. */
  readonly epoch: number;
  readonly deployment: Deployment;
  /** Every input that has ever been deployed. */
  readonly inputs: readonly DeployedInput[];
  /** State that is stored but that the plan no longer declares. A rollback finds it as it was left. */
  readonly dormant: readonly PlannedState[];
  /** Only the windows that an upgrade has added or changed are listed. */
  readonly windows?: readonly WindowHistory[];
  /** The greatest time that earlier epochs had seen, which the lanes of a dropped input no longer show. */
  readonly greatestTime?: number;
  /** Set from before the first log is sealed until this epoch opens. Each attempt claims a new number. */
  readonly opening?: number;
  /** With `opening`: the operator's command that has claimed it, if no deploy or failover did. */
  readonly openedBy?: 'rewind' | 'erase' | 'purge' | 'resume';
  /** The number that an abandoned attempt had claimed, which no later one may use. */
  readonly spent?: number;
  /** The groups of each attempt since this epoch opened, for which it may have made logs. */
  readonly attemptedGroups?: readonly string[];
  /** A standby's own logs that it has yet to delete. A running region lists them in a checkpoint. */
  readonly retired?: readonly RetiredLogs[];
  /** Set if a rollback opened this epoch and left anything behind. The sentences are only ever shown. */
  readonly rollback?: { readonly at: number; readonly losses: readonly string[] };
  /** Set for a job with regions. */
  readonly leader?: Leader;
  /** The epoch that this region ran before it yielded, until that epoch's logs are sealed. */
  readonly unfenced?: Pick<Control, 'epoch' | 'deployment'>;
}

/** What operators have done to a job's state. It outlasts every epoch, and no rewind takes it back. */
export interface JobHistory {
  /** When the first epoch opened. Absent for a job that the first release began. */
  readonly createdAt?: number;
  /** What outputs are sent with. It rises each time that the job goes back, and is absent for 0. */
  readonly revision?: number;
  /** When the job last went back, and the time of the state that it went back to. */
  readonly rewind?: { readonly at: number; readonly to: number };
  readonly erasedAt?: number;
  /** Where the snapshot is that the job began from. While `epoch` is 0, it is still being restored. */
  readonly restoredFrom?: string;
}

export function historyOf({ createdAt, revision, rewind, erasedAt, restoredFrom }: JobHistory): JobHistory {
  return { createdAt, revision, rewind, erasedAt, restoredFrom };
}

/** Revisions and epochs only rise under one id. A job that is destroyed and deployed again gets another. */
export function deploymentIdOf({ deployment, createdAt }: Control): string {
  return hash('sha256', JSON.stringify([deployment.name, deployment.regions?.self, createdAt])).slice(0, 12);
}

export function isRestoring({ epoch, restoredFrom }: Control): boolean {
  return epoch === 0 && restoredFrom !== undefined;
}

/** What upgrades have done to a window. `seen` is the greatest time that the job had seen when something was added. */
export interface WindowHistory {
  readonly name: string;
  readonly seen?: number;
  /**
   * The field in each place of a stored accumulator, if they are not simply in the order of their names. Places are only
   * appended, and `null` is one whose field was removed, so no stored accumulator needs rewriting.
   */
  readonly slots?: readonly ({ readonly field: string; readonly seen?: number } | null)[];
}

/** Which region runs the job. Each failover raises the term, and regions yield to the latest that they can see. */
export interface Leader {
  readonly term: number;
  /** When the operator chose it. Terms alone can't order two failovers of which neither could see the other. */
  readonly chosenAt?: number;
  readonly region: string;
}

/** True while another region runs the job. */
export function isStandby({ leader, deployment }: Control): boolean {
  return leader !== undefined && leader.region !== deployment.regions?.self;
}

/** True if this region has an epoch open, and is not changing it. */
export function isRunning(control: Control): boolean {
  return control.epoch > 0 && control.opening === undefined && !isStandby(control);
}

/** The greatest epoch number that has been used in this region. */
export function lastClaimed({ epoch, opening = 0, spent = 0 }: Control): number {
  return Math.max(epoch, opening, spent);
}

/** What an input's first deploy fixed. */
export interface DeployedInput {
  readonly name: string;
  readonly stream: string;
  /** Absent if it starts at its oldest record. */
  readonly startAt?: number;
  readonly placedBy: Placement;
  /** A bootstrap input's tip is the records that had arrived by this time. */
  readonly deployedAt: number;
}

/** The first release wrote only `placement`, and needs it after a rollback. It is read where `placedBy` is absent. */
interface StoredInput extends Omit<DeployedInput, 'placedBy'> {
  readonly placement: string;
  readonly placedBy?: Placement;
}

export interface StoredControl extends Omit<Control, 'deployment' | 'inputs' | 'dormant' | 'unfenced'> {
  readonly deployment: StoredDeployment;
  readonly inputs: readonly StoredInput[];
  readonly dormant: readonly StoredState[];
  readonly unfenced?: Pick<StoredControl, 'epoch' | 'deployment'>;
}

/** Fields are only ever added, so that a failed upgrade of Millrace can roll back to the coordinator before it. */
export const CONTROL: Codec<Control, StoredControl> = {
  kind: 'control',
  encode: ({ deployment, inputs, dormant, unfenced, ...rest }) => ({
    ...rest,
    deployment: encodeDeployment(deployment),
    inputs: inputs.map((input) => ({ ...input, placement: placementText(input.placedBy) })),
    dormant: dormant.map(encodeState),
    ...(unfenced && { unfenced: { ...unfenced, deployment: encodeDeployment(unfenced.deployment) } }),
  }),
  decode: ({ deployment, inputs, dormant, unfenced, ...rest }) => ({
    ...rest,
    deployment: decodeDeployment(deployment),
    inputs: inputs.map(decodeInput),
    dormant: dormant.map(decodeState),
    ...(unfenced && { unfenced: { ...unfenced, deployment: decodeDeployment(unfenced.deployment) } }),
  }),
};

function decodeInput({ placement, ...input }: StoredInput): DeployedInput {
  const placedBy = input.placedBy ?? parsePlacement(placement);
  if (placedBy === undefined) throw new DamagedError(`The stored input "${input.name}"`, 'has no known placement');
  return { ...input, placedBy };
}
