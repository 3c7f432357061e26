// `npm run check:docs`: the manual's code compiles, its links lead somewhere, every public name has a doc comment,
// and the reference is what those comments give.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { compilerOptions, loadPublicApi } from './entry-points.ts';
import { brokenLinks } from './links.ts';
import { undocumented } from './public-names.ts';
import { stalePages } from './reference/pages.ts';
import { snippetErrors } from './snippets.ts';

const options = compilerOptions();
const api = loadPublicApi(options);
const listed = execFileSync('git', ['ls-files', '--cached', '--others', '--exclude-standard', '*.md'], {
  encoding: 'utf8',
});
const pages = new Map(
  listed
    .trim()
    .split('\n')
    .map((path) => [path, readFileSync(path, 'utf8')]),
);

const problems = [
  ...snippetErrors(pages, options),
  ...brokenLinks(pages),
  ...undocumented(api),
  ...stalePages(pages, api),
];
console.log(problems.length > 0 ? problems.join('\n') : `${pages.size} pages and the public names are in order.`);
process.exitCode = problems.length > 0 ? 1 : 0;
