// Builds the console's page into the package, so that a user installs neither its source nor its libraries.

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pageFiles } from '../cli/console/page-files.ts';
import { PACKAGE_ROOT } from '../cli/support/manifest.ts';

/** The page holds copies of these, so their licences must go with it. */
const BUNDLED = ['preact', '@dagrejs/dagre', '@dagrejs/graphlib'];

const folder = join(PACKAGE_ROOT, 'dist/cli/console');
const licenceOf = (name: string): string => readFileSync(join(PACKAGE_ROOT, 'node_modules', name, 'LICENSE'), 'utf8');

writeFileSync(join(folder, 'page-files.js'), `export const pageFiles = () => ${JSON.stringify(pageFiles())};\n`);
writeFileSync(join(folder, 'page-licenses.txt'), BUNDLED.map((name) => `${name}\n\n${licenceOf(name)}`).join('\n\n'));
