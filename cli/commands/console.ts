import { OutputSampler } from '../console/output-sampler.ts';
import { openConsole } from '../console/server.ts';
import type { ConsoleSource } from '../console/source.ts';
import { findActiveJob, type JobAddress, refreshActiveJob } from '../deployed/find-job.ts';
import { abortable } from '../support/abortable.ts';
import type { Terminal } from '../terminal/terminal.ts';

export interface ConsoleOptions extends JobAddress {
  readonly port: number;
}

/** Each refresh takes some of the five reads a second that a shard allows, and the job needs most of them. */
const REFRESH_MS = 5000;

/** The command runs until `signal` is aborted, and then throws the reason. */
export async function consoleCommand(options: ConsoleOptions, terminal: Terminal, signal: AbortSignal): Promise<void> {
  const { port, ...address } = options;
  const found = await abortable(findActiveJob(address), signal);
  const outputs = new OutputSampler();
  const source: ConsoleSource = {
    address,
    refreshMs: REFRESH_MS,
    findJob: () => refreshActiveJob(found, address),
    readOutputs: (job) => outputs.read(job),
  };
  const page = await openConsole(source, port);
  try {
    terminal.print(`The console for "${found.name}" is at ${page.endpoint}`);
    terminal.note('It changes nothing, and reads from AWS only while its page is on screen. Ctrl-C stops it.');
    await abortable(new Promise<never>(() => {}), signal);
  } finally {
    await page.close();
  }
}
