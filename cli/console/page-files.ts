// In the package, the build replaces this module with one that holds its result.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { PACKAGE_ROOT } from '../support/manifest.ts';

export interface PageFile {
  /** The route that serves it. */
  readonly path: string;
  readonly type: string;
  readonly text: string;
}

const PAGE = join(PACKAGE_ROOT, 'cli/console/page');

export function pageFiles(): PageFile[] {
  const { outputFiles } = buildSync({
    entryPoints: [join(PAGE, 'main.tsx')],
    tsconfigRaw: { compilerOptions: { jsx: 'react-jsx', jsxImportSource: 'preact' } },
    bundle: true,
    minify: true,
    format: 'esm',
    write: false,
  });
  return [
    { path: '/', type: 'text/html', text: readFileSync(join(PAGE, 'index.html'), 'utf8') },
    { path: '/style.css', type: 'text/css', text: readFileSync(join(PAGE, 'style.css'), 'utf8') },
    { path: '/main.js', type: 'text/javascript', text: outputFiles.map(({ text }) => text).join('') },
  ];
}
