import { writeFileSync } from 'node:fs';
import { pageFiles } from '../../cli/console/page-files.ts';

const LIBRARIES = ['preact', '@dagrejs/dagre', '@dagrejs/graphlib'];

/** Replaces the module that builds the page with its result. Returns the folders of the packages that the page holds. */
export function buildConsolePage(): string[] {
  writeFileSync('dist/cli/console/page-files.js', `export const pageFiles = () => ${JSON.stringify(pageFiles())};\n`);
  return LIBRARIES.map((name) => `node_modules/${name}`);
}
