import type { OpenWindow } from '../../shared/graph/windows.ts';
import type { FoundJob } from '../deployed/find-job.ts';
import { lookUp } from '../deployed/look-up.ts';
import { askForWindows } from '../deployed/open-windows.ts';
import { cellsOf } from './cells.ts';
import type { Answer, Cell } from './model.ts';

const ENTRIES_SHOWN = 200;

/** A group runs one call at a time, so a busy one may keep a look-up of its windows waiting. */
const WINDOWS_WAIT_MS = 15_000;

/** Looks up one key's state or open windows, as `millrace get` does. */
export async function answerLookUp(job: FoundJob, state: string, key: string | undefined): Promise<Answer> {
  const { plan } = job.control.deployment;
  if (!plan.states.some(({ name, kind }) => name === state && kind === 'window')) {
    const { value, isCut } = await lookUp(job.reader, plan, { state, key, limit: ENTRIES_SHOWN });
    return { text: JSON.stringify(value, undefined, 2), isCut };
  }
  const windows = await askForWindows(job, state, key, WINDOWS_WAIT_MS);
  return { windows: windows.slice(0, ENTRIES_SHOWN).map(windowCells), isCut: windows.length > ENTRIES_SHOWN };
}

function windowCells({ start, end, ...result }: OpenWindow): Cell[] {
  return cellsOf({ start: boundOf(start), end: boundOf(end), ...result });
}

/** Only the bounds of sessions and count windows usually have milliseconds. */
function boundOf(time: number): string {
  return new Date(time).toISOString().replace('.000Z', 'Z');
}
