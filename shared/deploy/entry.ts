import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { DefinitionError, show } from '../errors/errors.ts';

/** The handler module's absolute path. `where` ends the sentence "from where …". */
export function entryPath(entry: unknown, owner: string, where: string): string {
  if (typeof entry !== 'string') {
    throw new DefinitionError(`${owner}: entry is ${show(entry)}. Give the path of the module that exports the job.`);
  }
  const path = resolve(entry);
  if (statSync(path, { throwIfNoEntry: false })?.isFile()) return path;
  throw new DefinitionError(
    `${owner}: entry ${path} is not a file. Give the handler module's path, absolute or from where ${where}.`,
  );
}
