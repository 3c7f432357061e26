import type { Failure, Health, Snapshot } from '../model.ts';
import { NOT_CONNECTED, NOT_RESPONDING } from './ask.ts';
import type { Reading } from './polling.ts';

type Tone = 'good' | 'busy' | 'bad';

/** What the top of the page says of the job. */
export interface Verdict {
  readonly badge: string;
  readonly tone: Tone;
  readonly problems: readonly string[];
  /** False if the job may have moved on from the snapshot that is on show. */
  readonly isCurrent: boolean;
}

const TONES: Readonly<Record<Snapshot['condition'], Tone>> = {
  running: 'good',
  behind: 'busy',
  paused: 'busy',
  stuck: 'bad',
  'needs attention': 'bad',
  destroyed: 'bad',
};

/** The console's own health comes first, since a snapshot tells nothing about a process that has since stopped. */
export function verdictOf(health: Health | Failure | undefined, { snapshot, failure }: Reading): Verdict {
  if (health === NOT_RESPONDING) return outdated('not responding', 'bad', NOT_RESPONDING.error);
  if (health === undefined) return outdated('connecting', 'busy');
  if ('error' in health) return outdated('not connected', 'bad', health.error);
  const { phase, explanation = '' } = health;
  if (phase === 'starting' || phase === 'reloading') return outdated(phase, 'busy');
  if (phase === 'waiting') return outdated('waiting for AWS', 'bad', explanation);
  if (failure === NOT_CONNECTED) return outdated('connecting', 'busy');
  if (failure) return outdated('cannot read the job', 'bad', failure.error);
  if (snapshot === undefined) return outdated('reading the job', 'busy');
  const { condition, problems } = snapshot;
  if (phase === 'hung')
    return { badge: 'slow or hung', tone: 'bad', problems: [explanation, ...problems], isCurrent: true };
  return { badge: condition, tone: TONES[condition], problems, isCurrent: true };
}

function outdated(badge: string, tone: Tone, ...problems: string[]): Verdict {
  return { badge, tone, problems, isCurrent: false };
}
