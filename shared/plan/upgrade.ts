import { isDeepStrictEqual } from 'node:util';
import type { AggregateLayout } from '../api/aggregators.ts';
import { DefinitionError } from '../api/errors.ts';
import { type Deployment, originOf } from '../deploy/wiring.ts';
import type { Control } from '../formats/control.ts';
import { asInferred } from '../formats/format-1-text.ts';
import { describeLayout, PLACEMENT_WORDS, placementOf, type StateLayout } from './layout.ts';
import type { Plan, PlannedState } from './plan.ts';
import { forebearsOf, heirsOf, soleHeirOf, successions } from './succession.ts';

/** True for state that lies with the slices that feed it. Any other belongs to a task as a whole. */
export function followsItsInputs({ fedBy }: PlannedState, plan: Plan): boolean {
  return fedBy.length > 0 && !plan.inputs.some(({ name, broadcast }) => broadcast && fedBy.includes(name));
}

/** Throws if the new deployment would lose, merge, split or misread anything that is stored. */
export function checkUpgrade(running: Control, next: Deployment): void {
  const before = running.deployment.plan;
  const after = next.plan;
  if (before.partitions !== after.partitions) {
    refuse(
      `Job "${after.job}" changes partitions from ${before.partitions} to ${after.partitions}, which would move every key.`,
      `Keep ${before.partitions} and change the grouper instead, or deploy under a new name to start empty.`,
    );
  }
  checkInputs(running, next);
  const stored = [...before.states, ...running.dormant];
  for (const state of after.states) checkLayout(stored, state);
  const broken = brokenTask(before, after) ?? uninformedTask(before, after);
  const held = tiedToTasks(stored, before, after).filter(({ name }) =>
    after.states.some((state) => state.name === name),
  );
  if (broken === undefined || held.length === 0) return;
  refuse(
    `The new grouping ${broken}, which holds the state ${held.map(({ name }) => `"${name}"`).join(', ')}.`,
    "Use a grouper that keeps each task's slices together and apart from others', or rename the state to start it empty.",
  );
}

/** State that the job no longer declares lies dormant only while its tasks stay whole. These are what must go. */
export function abandonedStates(running: Control, after: Plan): string[] {
  const before = running.deployment.plan;
  if (brokenTask(before, after) === undefined) return [];
  return tiedToTasks([...before.states, ...running.dormant], before, after).map(({ name }) => name);
}

/** Inputs that were removed and come back on another stream. Their old positions are forgotten. */
export function restartedInputs(running: Control, next: Deployment): string[] {
  const returning = next.plan.inputs.filter(
    ({ name }) => !running.deployment.plan.inputs.some((old) => old.name === name),
  );
  // Other regions keep marks of how far a producers' stream was copied, which would outlast the restart.
  const restartable = returning.filter(({ kind }) => kind === 'shuffle' || next.regions === undefined);
  const hasMoved = (input: string): boolean =>
    running.inputs.some(({ name, stream }) => name === input && stream !== originOf(next, input));
  return restartable.map(({ name }) => name).filter(hasMoved);
}

/** Epochs are dealt out by a region's place in the list, and cursors name origins, so the list may only grow. */
export function checkRegions({ regions: before }: Deployment, { regions: after }: Deployment): void {
  const [was, is] = [before, after].map((regions) => regions?.all ?? []) as [string[], string[]];
  if (was.length === 0 ? is.length === 0 : was.every((region, at) => is[at] === region)) return;
  refuse(
    `The job's regions change from [${was.join(', ')}] to [${is.join(', ')}], so its positions would be misread.`,
    'Keep the primary and only add peers after the last, or deploy under a new name to start empty.',
  );
}

function refuse(problem: string, wayOut: string): never {
  throw new DefinitionError(`${problem} ${wayOut} The running job carries on.`);
}

export function checkInputs(running: Control, next: Deployment): void {
  for (const input of next.plan.inputs) {
    const origin = running.inputs.find(({ name }) => name === input.name);
    if (origin === undefined) checkStreamIsUnread(running.deployment, input.name, originOf(next, input.name));
    if (origin === undefined || restartedInputs(running, next).includes(input.name)) continue;
    const stream = originOf(next, input.name);
    const rename = 'Remove it in one deploy and add it under a new name in the next, which reads its stream afresh.';
    if (origin.stream !== stream) {
      refuse(
        `Input "${input.name}" moves from stream "${origin.stream}" to "${stream}", where its positions mean nothing.`,
        rename,
      );
    }
    if (origin.placedBy !== placementOf(input)) {
      refuse(
        `Input "${input.name}" was ${PLACEMENT_WORDS[origin.placedBy]} and is now ${PLACEMENT_WORDS[placementOf(input)]}, so its positions would be misread.`,
        rename,
      );
    }
  }
}

/** A stream has one mapping, which would not go back for a newcomer. */
function checkStreamIsUnread(running: Deployment, input: string, stream: string): void {
  const reader = running.plan.inputs.find(({ name }) => originOf(running, name) === stream);
  if (reader === undefined) return;
  refuse(
    `Input "${input}" is new, but stream "${stream}" is already being read for "${reader.name}", so it would miss what came before.`,
    `Add a consumer to "${reader.name}" instead, or remove that input in one deploy and add this one in the next.`,
  );
}

function checkLayout(stored: readonly PlannedState[], { name, layout }: PlannedState): void {
  const old = stored.find((state) => state.name === name);
  if (old === undefined || canBeReadAs(old.layout, layout)) return;
  refuse(
    `The stored ${old.kind} "${name}" is (${describeLayout(old.layout)}), and can't be read as (${describeLayout(layout)}).`,
    'Give it a new name, which starts empty.',
  );
}

function canBeReadAs(stored: StateLayout, next: StateLayout): boolean {
  if (stored.kind !== 'window' || next.kind !== 'window') return isDeepStrictEqual(stored, next);
  const { aggregate: storedAggregate, ...storedWindow } = stored;
  const { aggregate: nextAggregate, ...nextWindow } = next;
  return isDeepStrictEqual(storedWindow, nextWindow) && isSameAggregate(storedAggregate, nextAggregate);
}

function isSameAggregate(stored: AggregateLayout | undefined, next: AggregateLayout | undefined): boolean {
  if (stored === undefined || next === undefined) return stored === next;
  if (stored.inferred || next.inferred) return isDeepStrictEqual(asInferred(stored), asInferred(next));
  return isDeepStrictEqual(stored, next);
}

function tiedToTasks(stored: readonly PlannedState[], before: Plan, after: Plan): PlannedState[] {
  return stored.filter((state) => {
    const next = after.states.find(({ name }) => name === state.name);
    const moves = followsItsInputs(state, before) && (next === undefined || followsItsInputs(next, after));
    return state.kind !== 'shared' && !moves;
  });
}

/** What befalls the first task that is not kept whole, in words. */
function brokenTask(before: Plan, after: Plan): string | undefined {
  for (const succession of successions(before, after)) {
    const task = succession.before.find((old) => soleHeirOf(succession, old) === undefined);
    if (task === undefined) continue;
    const slices = task.inputs.map((input) => `${input}/${task.partition}`).join(', ');
    const fates = [`removes the task of ${slices}`, `joins another task to that of ${slices}`];
    return fates[heirsOf(succession, task).length] ?? `cuts the task of ${slices}`;
  }
  return undefined;
}

/** A task that succeeds none has missed every broadcast so far, and so lacks the state that they built. */
function uninformedTask(before: Plan, after: Plan): string | undefined {
  const broadcast = before.inputs.find(
    ({ name, broadcast }) => broadcast && after.inputs.some((input) => input.name === name),
  );
  const [first] = successions(before, after);
  const task = first?.after.find((next) => forebearsOf(first, next).length === 0);
  return (
    broadcast &&
    task &&
    `makes a task for ${task.inputs[0]}/0 that has missed broadcast "${broadcast.name}", unlike the task beside it`
  );
}
