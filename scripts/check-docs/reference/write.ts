// `npm run docs:reference`: writes docs/reference/ from the doc comments of the public names.
// TypeDoc is not used, since it prints the types that check options in place of the options themselves.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { compilerOptions, loadPublicApi } from '../entry-points.ts';
import { referencePages } from './pages.ts';

for (const [path, text] of referencePages(loadPublicApi(compilerOptions()))) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  console.log(`Wrote ${path}.`);
}
