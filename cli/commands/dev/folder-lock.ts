import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CommandError, reasonOf } from '../../support/errors.ts';

const LOCK_FILE = 'millrace-dev.pid';

/** Creates the folder if need be, and keeps other processes out of it. Gives a function that lets them in again. */
export function lockFolder(folder: string): () => void {
  const path = join(folder, LOCK_FILE);
  try {
    mkdirSync(folder, { recursive: true });
    takeLock(folder, path);
  } catch (cause) {
    if (cause instanceof CommandError) throw cause;
    const isFile = (cause as NodeJS.ErrnoException).code === 'EEXIST';
    throw new CommandError(`Cannot keep state in ${folder}: ${isFile ? 'it is a file' : reasonOf(cause)}.`, { cause });
  }
  return () => rmSync(path, { force: true });
}

/** The lock holds its owner's process id, so that one which a killed process left behind can be taken over. */
function takeLock(folder: string, path: string): void {
  if (create(path)) return;
  const owner = Number(readFileSync(path, 'utf8'));
  if (!isRunning(owner)) {
    rmSync(path, { force: true });
    if (create(path)) return;
  }
  throw new CommandError(
    `${folder} is in use by process ${owner}. Stop that "millrace dev", or give another --state-dir. ` +
      `If that process is something else, delete ${path}.`,
  );
}

function create(path: string): boolean {
  try {
    writeFileSync(path, String(process.pid), { flag: 'wx' });
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EEXIST') return false;
    throw error;
  }
}

function isRunning(pid: number): boolean {
  // In a container, each start may get the id that the last one had.
  if (!Number.isInteger(pid) || pid <= 0 || pid === process.pid) return false;
  try {
    // Signal 0 is never delivered, and only tells whether the process exists.
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}
