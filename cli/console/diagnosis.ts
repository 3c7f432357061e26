// What is wrong with a job, in the words of `millrace status`.

import type { JobStatus } from '../../shared/client/status.ts';
import type { Control } from '../../shared/formats/control.ts';
import { type Delivery, explainDelivery, explainDestroyed, explainUnchecked, isCutOff } from '../status/delivery.ts';
import {
  explainCommand,
  explainGroupProblems,
  explainNextToFire,
  explainRewind,
  explainRollback,
  explainWatermark,
} from '../status/explain.ts';
import { explainStuck } from '../status/stuck.ts';
import type { Snapshot } from './model.ts';

/** A healthy job's lag is about its batch window, which is seldom as long as this. */
const BEHIND_MS = 30_000;

export interface Findings {
  readonly control: Control;
  readonly status: JobStatus;
  readonly delivery: Delivery;
  /** What the process that runs the job has seen go wrong. */
  readonly hostProblems: readonly string[];
}

type Diagnosis = Pick<Snapshot, 'condition' | 'problems' | 'notices' | 'why'>;

export function diagnose({ control, status, delivery, hostProblems }: Findings): Diagnosis {
  if (delivery.retained) {
    const problems = [explainDestroyed(status.name, delivery.retained).join('\n')];
    return { condition: 'destroyed', problems, notices: [], why: [] };
  }
  const stuck = paragraphsOf(explainStuck(status));
  const problems = [
    ...hostProblems,
    ...explainCommand(control),
    ...explainDelivery(delivery, status.at),
    ...stuck,
    ...explainGroupProblems(status),
  ];
  const conditionOf = (): Diagnosis['condition'] => {
    if (delivery.pausedAt !== null) return 'paused';
    if (stuck.length > 0) return 'stuck';
    if (problems.length > 0) return 'needs attention';
    return status.groups.some(({ lagMs }) => lagMs > BEHIND_MS) ? 'behind' : 'running';
  };
  return {
    condition: conditionOf(),
    problems,
    notices: [...explainRollback(control), ...explainRewind(control), ...explainUnchecked(delivery)],
    why: [
      ...(isCutOff(delivery) ? ['The watermark waits for records to reach the job.'] : explainWatermark(status)),
      ...explainNextToFire(status, control.deployment.plan),
    ],
  };
}

/** Joins the lines between empty ones. */
function paragraphsOf(lines: readonly string[]): string[] {
  const paragraphs: string[][] = [[]];
  for (const line of lines) {
    if (line === '') paragraphs.push([]);
    else paragraphs.at(-1)?.push(line);
  }
  return paragraphs.map((paragraph) => paragraph.join('\n')).filter(Boolean);
}
