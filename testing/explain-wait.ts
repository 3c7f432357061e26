import type { JobStatus } from '../shared/client/status.ts';
import { errorText } from '../shared/errors/describe-error.ts';
import type { DeadLetter } from '../shared/formats/dead-letter.ts';

/** The likely reasons why a job has not done what a test is waiting for, as sentences. */
export function explainWait({ stuck, groups, watermark }: JobStatus, letters: readonly DeadLetter[]): string[] {
  const [failure] = stuck;
  if (failure) return [`The job is stuck: ${errorText(failure.error)}`];

  const iso = (time: number): string => new Date(time).toISOString();
  const reasons: string[] = [];
  const [letter] = letters;
  if (letter) reasons.push(`Dead letters: ${letters.length}. The first is "${letter.reason}": ${letter.message}`);
  if (groups.some(({ lagMs }) => lagMs > 0)) reasons.push('Some records have yet to reach the job.');
  const [due] = groups.flatMap(({ nextDue }) => nextDue ?? []).sort((a, b) => a.at - b.at);
  if (due) {
    const reached =
      typeof watermark === 'number' ? `is at ${iso(watermark)}` : 'has not begun, as a shard has had no record';
    reasons.push(
      `"${due.name}" waits for the watermark to reach ${iso(due.at)}, and the watermark ${reached}. To move it, send ` +
        "each shard a record whose time is later than that by the input's maxDelay.",
    );
  }
  return reasons;
}
