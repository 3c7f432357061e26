import type { BundlingOptions } from '../../../shared/deploy/bundle.ts';
import { encodePlan } from '../../../shared/formats/stored-plan.ts';
import type { Plan, PlannedGroup } from '../../../shared/plan/plan.ts';
import { planWarnings } from '../../../shared/plan/warnings.ts';
import type { OperatorOptions } from '../../deployed/find-job.ts';
import { loadJob } from '../../local/load-job.ts';
import { CommandError } from '../../support/errors.ts';
import type { Terminal } from '../../terminal/terminal.ts';
import { counted, table } from '../../terminal/text.ts';
import type { DeployPreview } from './preview.ts';

export interface PlanOptions extends OperatorOptions {
  readonly bundling?: BundlingOptions;
}

export async function planCommand(path: string, options: PlanOptions, terminal: Terminal): Promise<void> {
  const { graph, plan } = await loadJob(path, options.bundling);
  for (const warning of planWarnings({ graph, plan })) terminal.warn(warning);
  const { name, local, profile, region, endpointUrl } = options;
  const isAddressed = [name, local, profile, region, endpointUrl].some((option) => option !== undefined);
  // A plan alone does not wait for the AWS SDK to load.
  const deploy = isAddressed ? await (await import('./preview.ts')).checkDeploy(options, plan) : undefined;
  const lines = options.json
    ? JSON.stringify({ ...withSlices(plan), deploy }, undefined, 2).split('\n')
    : [...describePlan(plan), ...(deploy ? describePreview(deploy) : [])];
  for (const line of lines) terminal.print(line);
  if (deploy?.refusals.length) throw new CommandError(`A deploy to "${deploy.name}" would be refused.`);
}

function describePreview({ name, changes, notes, refusals }: DeployPreview): string[] {
  const rows = changes.map(({ kind, name, fate }) => [kind, name, fate]);
  return [
    '',
    ...(rows.length > 0
      ? [`Against the job that is deployed as "${name}":`, ...table(['kind', 'name', 'on deploy'], rows)]
      : []),
    ...notes,
    ...refusals.map((refusal) => `Refused: ${refusal}`),
    ...(refusals.length === 0 ? ['The deploy would be accepted, if the stack keeps its streams and regions.'] : []),
  ];
}

/** A plan stores tasks, but groupers are written in terms of slices, so the JSON has both. */
function withSlices(plan: Plan): object {
  const groups = plan.groups.map((group) => ({
    ...group,
    slices: group.tasks.flatMap(({ partition, inputs }) => inputs.map((input) => ({ input, partition }))),
  }));
  return { ...encodePlan(plan), groups };
}

export function describePlan(plan: Plan): string[] {
  const rows = plan.groups.map((group) => [group.name, slicesOf(group)]);
  const broadcasts = plan.inputs.filter(({ broadcast }) => broadcast);
  return [
    `Job "${plan.job}" has ${counted(plan.partitions, 'partition')} in ${counted(plan.groups.length, 'group')}.`,
    ...table(['group', 'slices (input/partition)'], rows),
    ...broadcasts.map(({ name }) => `Input "${name}" is broadcast to every task.`),
  ];
}

function slicesOf({ tasks }: PlannedGroup): string {
  const inputs = [...new Set(tasks.flatMap((task) => task.inputs))].sort();
  const slices = inputs.flatMap((input) => {
    const partitions = tasks.filter((task) => task.inputs.includes(input)).map(({ partition }) => partition);
    return rangesOf(partitions).map((range) => `${input}/${range}`);
  });
  return slices.join(', ');
}

/** Runs of ascending numbers: 0, 1, 2 and 5 give "0-2" and "5". */
function rangesOf(numbers: readonly number[]): string[] {
  const runs: { first: number; last: number }[] = [];
  for (const number of numbers) {
    const run = runs.at(-1);
    if (run?.last === number - 1) run.last = number;
    else runs.push({ first: number, last: number });
  }
  return runs.map(({ first, last }) => (first === last ? `${first}` : `${first}-${last}`));
}
