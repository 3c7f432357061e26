import { encodePlan } from '../../shared/formats/stored-plan.ts';
import type { Plan, PlannedGroup } from '../../shared/plan/plan.ts';
import { planWarnings } from '../../shared/plan/warnings.ts';
import { loadJob } from '../load-job.ts';
import type { Terminal } from '../terminal/terminal.ts';
import { counted, table } from '../terminal/text.ts';

export interface PlanOptions {
  readonly json?: boolean;
}

/** `millrace plan` */
export async function planCommand(path: string, options: PlanOptions, terminal: Terminal): Promise<void> {
  const { graph, plan } = await loadJob(path);
  for (const warning of planWarnings({ graph, plan })) terminal.warn(warning);
  const lines = options.json ? JSON.stringify(withSlices(plan), undefined, 2).split('\n') : describePlan(plan);
  for (const line of lines) terminal.print(line);
}

/** A plan stores tasks, but groupers speak of slices. */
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
