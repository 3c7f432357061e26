import { askCoordinator } from '../../../shared/client/admin.ts';
import { readPausedAt, writePausedAt } from '../../../shared/control/pause.ts';
import { messageOf } from '../../../shared/errors/errors.ts';
import { noteSetback } from '../../../shared/sources/read-again.ts';
import { type FoundJob, findJob, type JobAddress } from '../../deployed/find-job.ts';
import { followCatchUp } from '../../deployed/follow-catch-up.ts';
import { JobMappings, mappingName } from '../../deployed/job-mappings.ts';
import { CommandError } from '../../support/errors.ts';
import type { Terminal } from '../../terminal/terminal.ts';
import { span } from '../../terminal/text.ts';
import { tellGroups } from './pause.ts';
import { listUnlessDestroyed, switchMappings, unswitched } from './switch-mappings.ts';

/**
 * The pause is lifted last, so that no lane goes idle while its mapping has yet to start, and so that running the
 * command again after an interruption repeats every step.
 */
export async function resumeCommand(address: JobAddress, terminal: Terminal): Promise<void> {
  const job = await findJob(address);
  const { name, state, control, clock, random } = job;
  if (control.openedBy) {
    await askCoordinator(job, { kind: 'resume' });
    terminal.print(`"${name}" goes on as it was before "millrace ${control.openedBy}", which did not finish.`);
  }
  const mappings = new JobMappings(job.config, control.deployment);
  const listed = await listUnlessDestroyed(mappings, name);
  const stopped = unswitched(listed, 'Enabled');
  const pausedAt = await readPausedAt(state);
  for (const missing of listed.filter((mapping) => mapping.state === 'Missing')) {
    terminal.warn(`Lambda does not have ${mappingName(missing)}, so it cannot be enabled. See "millrace status".`);
  }
  if (pausedAt === undefined && stopped.length === 0) {
    if (control.openedBy) return;
    return terminal.print(`"${name}" is not paused, and none of its mappings is disabled. Nothing was changed.`);
  }

  try {
    if (pausedAt !== undefined) await wakeLanes(job, terminal);
    // The tables may have been restored while the job stood still.
    await noteSetback(job);
    terminal.progress('Waiting for Lambda to enable the mappings');
    await switchMappings(mappings, 'Enabled', clock);
  } finally {
    terminal.endProgress();
  }
  if (pausedAt === undefined) {
    return terminal.print(`"${name}" was not paused. Enabled ${stopped.map(mappingName).join(', and ')}.`);
  }
  await writePausedAt(state, random, undefined);
  terminal.print(`"${name}" is running again, after a pause of ${span(clock.now() - pausedAt)}.`);
  if (control.rewind === undefined || control.rewind.at < pausedAt) return;
  await followCatchUp(job, control.rewind.to, terminal);
  terminal.print(
    'It has read its inputs again. If a shard is quiet, the last windows wait until a flush finds it idle, which by ' +
      'default takes a minute or two.',
  );
}

/** The groups are told again, since `pause` went on without any group that was failing. */
async function wakeLanes(job: FoundJob, terminal: Terminal): Promise<void> {
  terminal.progress('Telling the groups');
  await tellGroups(job).catch((cause: unknown) => {
    throw new CommandError(
      `"${job.name}" stays paused, since a group that cannot be told to wait for every shard could make records ` +
        `late. Mend this, and resume again: ${messageOf(cause)}`,
      { cause },
    );
  });
}
