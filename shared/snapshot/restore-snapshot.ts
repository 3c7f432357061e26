import type { VersionedControl } from '../control/control.ts';
import { DefinitionError } from '../errors/errors.ts';
import type { Checkpoint } from '../formats/checkpoint.ts';
import { type Control, type DeployedInput, type JobHistory, lastClaimed } from '../formats/control.ts';
import type { SnapshotTask } from '../formats/snapshot.ts';
import type { Folder } from '../ports/folder.ts';
import type { Deadline } from '../ports/functions.ts';
import { draftFor, type JobState, openFrom } from '../restore/job-state.ts';
import { withOwnRevision } from '../restore/rewind.ts';
import { endInput } from '../sources/ended-inputs.ts';
import { noteSetback } from '../sources/read-again.ts';
import { upgradeDiscards } from '../upgrade/discards.ts';
import { claim, epochAfter, retire } from '../upgrade/retire.ts';
import { type CoordinatorPorts, publishFrames } from '../upgrade/seal.ts';
import { replaceControl, withInputs } from '../upgrade/succeed.ts';
import { planRestore, type RestorePlan } from './plan-restore.ts';
import { PartRestorer } from './restore-parts.ts';

export interface RestoreSetting {
  readonly ports: CoordinatorPorts;
  readonly folder: Folder;
  readonly ring: number;
  readonly deadline: Deadline;
  /** False once no further part should be begun. */
  readonly hasTime: () => boolean;
}

/**
 * Starts a new deployment from a snapshot. `control` is that of a job that has no epoch yet. If time runs out first, the
 * control item that is returned says that the job is restoring, and flush has the rest done.
 */
export async function beginRestore(
  setting: RestoreSetting,
  { control, version }: VersionedControl,
  deployedInputs: readonly DeployedInput[],
): Promise<Control> {
  const { ports, folder } = setting;
  const plan = await planRestore(ports.streams, folder, control.deployment);
  const inputs = withInputs(plan.control.inputs, deployedInputs);
  const restoring = await replaceControl(ports, { ...control, inputs, restoredFrom: folder.location }, version);
  try {
    return await restore(setting, { control: restoring, version: version + 1 }, plan);
  } catch (error) {
    // A part has proved damaged, or can't be split. The job is then as if it had never been deployed.
    if (error instanceof DefinitionError) await replaceControl(ports, control, version + 1);
    throw error;
  }
}

export async function carryOnRestore(setting: RestoreSetting, stored: VersionedControl): Promise<Control> {
  return restore(setting, stored, await planRestore(setting.ports.streams, setting.folder, stored.control.deployment));
}

async function restore(
  { ports, folder, ring, deadline, hasTime }: RestoreSetting,
  { control, version }: VersionedControl,
  plan: RestorePlan,
): Promise<Control> {
  const { deployment } = control;
  const parts = new PartRestorer(ports, plan);
  // The draft is never closed. Once the job runs, its sweep deletes what two invocations both wrote, and the notes' lists.
  if (!(await parts.restoreAll(folder, draftFor(ports, 0), hasTime))) return control;

  // The epoch follows the snapshot's, so that the frames in flight count as an earlier epoch's.
  const epoch = epochAfter(Math.max(lastClaimed(control), plan.control.epoch), deployment);
  const state = withOwnRevision(await stateOf(plan, parts, ring));
  await replaceControl(ports, claim(control, epoch, deployment.plan), version);
  await publishFrames(ports, deployment, plan.frames, deadline);
  const known = plan.control.inputs.map(({ name }) => name);
  const laneInputs = plan.groups.flatMap(({ tasks }) => tasks.flatMap(({ lanes }) => lanes.map(({ input }) => input)));
  const opened = await openFrom(ports, state, {
    epoch,
    ring,
    deployment,
    deployedInputs: control.inputs,
    discards: {
      ...upgradeDiscards(plan.control, deployment),
      inputs: [...new Set(laneInputs)].filter((name) => !known.includes(name)),
    },
    retired: retire(control, [], ports.clock.now()),
    replaced: [],
  });
  for (const { name, bounded } of deployment.plan.inputs) {
    if (bounded && plan.manifest.content.endedInputs.includes(name)) await endInput(ports, deployment, name);
  }
  if (plan.resumed.length > 0) await noteSetback(ports);
  const now = ports.clock.now();
  const history = { ...historyAfter(plan, now), createdAt: now, restoredFrom: control.restoredFrom };
  return replaceControl(ports, { ...opened, ...history }, version + 1);
}

/** On the same streams a restore is a rewind: the old deployment may have sent other values under the same ids. */
function historyAfter({ control: { revision }, resumed, manifest }: RestorePlan, now: number): JobHistory {
  if (resumed.length === 0) return { revision, rewind: undefined };
  return { revision: (revision ?? 0) + 1, rewind: { at: now, to: manifest.content.takenAt } };
}

async function stateOf(
  { control, groups, manifest }: RestorePlan,
  parts: PartRestorer,
  ring: number,
): Promise<JobState> {
  const segmentsOf = await parts.segments();
  const checkpointOf = (tasks: readonly SnapshotTask[], group?: string): Checkpoint => ({
    folded: 0,
    ring,
    tasks: tasks.map((task) => ({ ...task, segments: segmentsOf(group, task.partition) })),
    senders: [],
    garbage: [],
  });
  const sealed = groups.map(({ name, tasks, ...rest }) => [name, { ...checkpointOf(tasks, name), ...rest }] as const);
  return { control, groups: new Map(sealed), feed: checkpointOf([manifest.content.feed]) };
}
