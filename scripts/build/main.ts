// The last step of `npm run build`: puts into `dist` the libraries that a user need not install, and their licences.

import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildConsolePage } from './console-page.ts';
import { inlineLibraries } from './inline-libraries.ts';

function noticeOf(folder: string): string {
  const read = (file: string): string => readFileSync(join(folder, file), 'utf8');
  const { name, version } = JSON.parse(read('package.json'));
  const filesLike = (pattern: RegExp): string[] => readdirSync(folder).filter((file) => pattern.test(file));
  const licences = filesLike(/licen[cs]e/i);
  // A package with no file for its licence states it in its README or its manifest.
  const texts = (licences.length > 0 ? licences : filesLike(/^(readme\.md|package\.json)$/i)).map(read);
  return [`${name} ${version}`, ...texts].join('\n\n');
}

const folders = new Set([...buildConsolePage(), ...(await inlineLibraries())]);
writeFileSync(
  'dist/THIRD-PARTY-LICENSES.txt',
  [...folders]
    .sort()
    .map(noticeOf)
    .join(`\n\n${'-'.repeat(80)}\n\n`),
);
