// Whether records can reach a job at all. If they can't, its lag is no backlog.
import { failedWith } from '../../shared/adapters/aws/errors.ts';
import { readPausedAt } from '../../shared/control/pause.ts';
import { TABLE_ROLES, tableName } from '../../shared/deploy/wiring.ts';
import { messageOf } from '../../shared/errors/errors.ts';
import type { FoundJob } from '../deployed/find-job.ts';
import { type JobMapping, JobMappings, lambdasReason, mappingName } from '../deployed/job-mappings.ts';
import { span } from '../terminal/text.ts';

export interface Delivery {
  readonly pausedAt: number | null;
  /** Null if Lambda could not be asked. */
  readonly mappings: readonly JobMapping[] | null;
  /** Why Lambda could not be asked. */
  readonly unchecked?: string;
  /** Set if the stack has been destroyed. */
  readonly retained?: Retained;
}

interface Retained {
  readonly tables: readonly string[];
  /** `exists` is null if Kinesis could not be asked. */
  readonly streams: readonly { readonly name: string; readonly stream: string; readonly exists: boolean | null }[];
}

/** Lambda's result when the router itself fails. The rest of the status explains such a failure better. */
const FUNCTION_FAILED = 'PROBLEM: Function call failed';

const WITHOUT_MAPPING: Readonly<Record<JobMapping['role'], string>> = {
  router: 'its records are not being read',
  materializer: 'commits are folded only when flush asks',
  replicator: 'its records are not being copied',
};

/** A caller that asks repeatedly passes its own `lambda`, so that one client's connections serve every call. */
export async function readDelivery(
  job: FoundJob,
  lambda = new JobMappings(job.config, job.control.deployment),
): Promise<Delivery> {
  const pausedAt = (await readPausedAt(job.state)) ?? null;
  try {
    const mappings = await lambda.list();
    if (await lambda.isDestroyed(mappings)) return { pausedAt, mappings, retained: await findRetained(job) };
    return { pausedAt, mappings };
  } catch (error) {
    return { pausedAt, mappings: null, unchecked: messageOf(error) };
  }
}

async function findRetained({ name, control, streams }: FoundJob): Promise<Retained> {
  const exists = (stream: string): Promise<boolean | null> =>
    streams.listShards(stream).then(
      () => true,
      (error: unknown) => (failedWith(error, 'ResourceNotFoundException') ? false : null),
    );
  const wired = Object.entries({ ...control.deployment.streams, ...control.deployment.regions?.origins });
  return {
    tables: TABLE_ROLES.map((role) => tableName(name, role)),
    streams: await Promise.all(wired.map(async ([name, stream]) => ({ name, stream, exists: await exists(stream) }))),
  };
}

/** The whole status of a job whose stack has been destroyed. */
export function explainDestroyed(name: string, { tables, streams }: Retained): string[] {
  const fateOf = (exists: boolean | null): string => {
    if (exists === null) return 'could not be checked';
    return exists ? 'is still there' : 'is gone';
  };
  return [
    `"${name}" is not running: its stack has been destroyed, and its tables retained.`,
    `${tables.join(' and ')} hold its state and dead letters, which "millrace get" and "millrace dead-letters" can read.`,
    ...streams.map(({ name, stream, exists }) => `The stream of "${name}", ${stream}, ${fateOf(exists)}.`),
    'To go on from that state, give StreamJob the old streams in "streams" and a removalPolicy of RETAIN, and run "cdk deploy --import-existing-resources".',
    'To start empty, delete both tables, and deploy. Streams are billed until they are deleted.',
  ];
}

/** Says what keeps records from reaching the job. The status begins with these lines. */
export function explainDelivery({ pausedAt, mappings }: Delivery, now: number): string[] {
  const all = mappings ?? [];
  if (pausedAt === null) return all.flatMap(explainMapping);
  const isUnfinished = all.some(({ role, state }) => role === 'router' && state === 'Enabled');
  const unfinished =
    'Some of its mappings are enabled, after a deploy or an interrupted command. Run "millrace pause" or "millrace resume" again.';
  return [
    `The job has been paused for ${span(now - pausedAt)}, since ${new Date(pausedAt).toISOString()}. Run "millrace resume" before its records expire.`,
    ...(isUnfinished ? [unfinished] : []),
    ...all.filter(({ role, state }) => role !== 'router' || state === 'Missing').flatMap(explainMapping),
  ];
}

/** Whether records can't reach the job. The usual reasons for a lag or a stalled watermark would then mislead. */
export function isCutOff({ pausedAt, mappings }: Delivery): boolean {
  return (
    pausedAt !== null ||
    (mappings ?? []).some((mapping) => mapping.role === 'router' && explainMapping(mapping).length > 0)
  );
}

/** The status ends with this line, since a check that could not be made is no sign that anything is wrong. */
export function explainUnchecked({ unchecked }: Delivery): string[] {
  if (unchecked === undefined) return [];
  return [`Could not check whether a mapping is disabled, or the stack destroyed. ${unchecked}`];
}

function explainMapping(mapping: JobMapping): string[] {
  const { role, state, lastResult = '' } = mapping;
  const is = (what: string): string =>
    `${mappingName(mapping).replace(/^the/, 'The')} is ${what}, so ${WITHOUT_MAPPING[role]}.`;
  switch (state) {
    case 'Disabled':
    case 'Disabling':
      return [`${is('disabled')} ${lambdasReason(mapping)}. Mend any cause, and run "millrace resume".`];
    case 'Creating':
    case 'Enabling':
      return [`${is(state === 'Creating' ? 'still being created' : 'being enabled')} Lambda may take some minutes.`];
    case 'Missing':
      return [
        `${is('missing')} Unless a deploy is under way, it has been deleted. Create it again as the stack's template has it: the job skips what it has already handled.`,
      ];
    default:
      if (!lastResult.startsWith('PROBLEM') || lastResult.startsWith(FUNCTION_FAILED)) return [];
      return [`${is('failing')} Lambda says "${lastResult}", and keeps trying.`];
  }
}
