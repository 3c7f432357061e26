import { findActiveJob, type OperatorOptions } from '../deployed/find-job.ts';
import { lookUp } from '../deployed/look-up.ts';
import { askForWindows } from '../deployed/open-windows.ts';
import { CommandError } from '../support/errors.ts';
import type { Terminal } from '../terminal/terminal.ts';
import { grouped } from '../terminal/text.ts';

export interface GetOptions extends OperatorOptions {
  readonly limit: number;
}

export async function getCommand(
  state: string,
  key: string | undefined,
  options: GetOptions,
  terminal: Terminal,
): Promise<void> {
  const job = await findActiveJob(options);
  const { plan } = job.control.deployment;
  const isWindow = plan.states.some(({ name, kind }) => name === state && kind === 'window');
  const { value, isCut } = isWindow
    ? { value: await askForWindows(job, state, key), isCut: false }
    : await lookUp(job.reader, plan, { state, key, limit: options.limit });
  if (value === undefined) throw new CommandError(`"${state}" has nothing${key === undefined ? '' : ` for "${key}"`}.`);
  for (const line of JSON.stringify(value, undefined, options.json ? 0 : 2).split('\n')) terminal.print(line);
  if (isCut) terminal.warn(`These are only the first ${grouped(options.limit)} entries. Raise --limit for more.`);
}
