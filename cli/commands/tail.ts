import { once } from 'node:events';
import { destinationOf, streamOf, streamOutputs } from '../../shared/deploy/wiring.ts';
import { describeDestination } from '../../shared/ports/destinations.ts';
import type { ReadFrom } from '../../shared/ports/streams.ts';
import { type FoundJob, findJob, type OperatorOptions } from '../deployed/find-job.ts';
import { follow, type OutputRecord } from '../deployed/follow.ts';
import { allCaughtUp } from '../local/mappings/mapping.ts';
import { type Failure, reasonToGiveUp } from '../local/mappings/retry.ts';
import { abortable } from '../support/abortable.ts';
import { UsageError } from '../support/errors.ts';
import type { Terminal } from '../terminal/terminal.ts';

export interface TailOptions extends OperatorOptions {
  readonly since?: ReadFrom;
  readonly follow: boolean;
  readonly limit?: number;
}

export async function tailCommand(
  named: readonly string[],
  options: TailOptions,
  terminal: Terminal,
  signal: AbortSignal,
): Promise<void> {
  const from = options.since ?? (options.follow ? { at: Date.now() } : 'oldest');
  const until = options.follow ? undefined : Date.now();
  const job = await abortable(findJob(options), signal);
  const outputs = chooseOutputs(job, named);
  const stopping = new AbortController();
  let failure: Error | undefined;
  let shown = 0;

  const onRecord = (record: OutputRecord): void => {
    if (stopping.signal.aborted) return;
    terminal.print(options.json ? asJson(record) : `${outputs.length > 1 ? `${record.output} ` : ''}${record.text}`);
    if (++shown === options.limit) stopping.abort();
  };
  const onFailure = (failed: Failure): void => {
    failure = reasonToGiveUp(failed);
    if (failure) stopping.abort();
  };
  // A reader such as `head` has had enough.
  process.stdout.once('error', () => stopping.abort());
  const stopped = once(stopping.signal, 'abort');
  const readers = outputs.map((output) => {
    const stream = streamOf(job.control.deployment, output);
    return follow({ output, stream, from, until, streams: job.streams, signal: stopping.signal, onRecord, onFailure });
  });
  if (options.follow) terminal.note(`Following ${outputs.join(', ')}. Ctrl-C stops.`);
  try {
    await abortable<unknown>(options.follow ? stopped : Promise.race([stopped, allCaughtUp(readers)]), signal);
  } finally {
    stopping.abort();
  }
  if (failure) throw failure;
}

function chooseOutputs({ name, control: { deployment } }: FoundJob, named: readonly string[]): string[] {
  const all = streamOutputs(deployment.plan, deployment.destinations);
  for (const output of all.length === 0 && named.length === 0 ? streamOutputs(deployment.plan) : named) {
    const destination = destinationOf(deployment, output);
    if (destination === undefined) continue;
    throw new UsageError(
      `Output "${output}" has no stream, as it goes to ${describeDestination(destination)}. Read it there.`,
    );
  }
  if (all.length === 0)
    throw new UsageError(`Job "${name}" has no output stream, and a sink's values can't be read back.`);
  const unknown = named.find((output) => !all.includes(output));
  if (unknown === undefined) return named.length > 0 ? [...new Set(named)] : all;
  throw new UsageError(`Job "${name}" has no output stream "${unknown}". Use one of: ${all.join(', ')}.`);
}

/** Others may write to an output's stream too, and not in JSON. */
function asJson({ text, ...record }: OutputRecord): string {
  try {
    JSON.parse(text);
    // Its own text keeps every digit of a large number.
    return `${JSON.stringify(record).slice(0, -1)},"value":${text.replace(/[\r\n]/g, ' ')}}`;
  } catch {
    return JSON.stringify({ ...record, text });
  }
}
