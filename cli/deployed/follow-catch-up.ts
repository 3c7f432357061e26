import { functionName } from '../../shared/deploy/wiring.ts';
import { messageOf } from '../../shared/errors/errors.ts';
import type { FlushEvent, FlushReply } from '../../shared/protocol/events.ts';
import { CommandError } from '../support/errors.ts';
import type { Terminal } from '../terminal/terminal.ts';
import type { FoundJob } from './find-job.ts';

/** A round may fail by chance, as when it meets the schedule's own. */
const MAX_FAILED_ROUNDS = 5;
const BETWEEN_FAILED_ROUNDS_MS = 2000;

/** The job would catch up by itself, at its next batches and flushes. This makes it begin now, and never rest. */
export async function followCatchUp(job: FoundJob, pointAt: number, terminal: Terminal): Promise<void> {
  const { name, functions, clock } = job;
  const until = clock.now();
  const round: FlushEvent = { once: true, catchUp: true };
  terminal.progress('Reading the inputs again');
  try {
    for (let failures = 0; ; ) {
      try {
        const { behindSince } = (await functions.invoke(functionName(name, 'flush'), round)) as FlushReply;
        if (behindSince === undefined || behindSince > until) return;
        failures = 0;
        const percent = Math.max(0, Math.floor((100 * (behindSince - pointAt)) / Math.max(1, until - pointAt)));
        terminal.progress('Reading the inputs again', `${percent}%, at ${new Date(behindSince).toISOString()}`);
      } catch (cause) {
        if (++failures < MAX_FAILED_ROUNDS) await clock.sleep(BETWEEN_FAILED_ROUNDS_MS);
        else
          throw new CommandError(
            `"${name}" is rewound, but has not caught up. It keeps trying: see "millrace status". ${messageOf(cause)}`,
            { cause },
          );
      }
    }
  } finally {
    terminal.endProgress();
  }
}
