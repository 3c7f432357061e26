// The reference's pages, one for each entry point.
import { posix } from 'node:path';
import type ts from 'typescript';
import type { PublicApi } from '../entry-points.ts';
import { type Entry, EntryReader, type Form } from './entries.ts';
import { SECTIONS } from './sections.ts';

const COMMAND = 'npm run docs:reference';

/** A heading, the sentence under it, and the names that follow. */
interface Part {
  readonly title: string;
  readonly lead: string;
  readonly entries: readonly Entry[];
}

/** The text of each page, by its path. */
export function referencePages({ checker, entryPoints }: PublicApi): Map<string, string> {
  const exported = [...entryPoints.values()].flat();
  const reader = new EntryReader(checker, exported);
  const pages = [...entryPoints].map(([entryPoint, symbols]): [string, string] => {
    const entries = symbols.toSorted(byPlaceInSource).map((symbol) => reader.read(symbol));
    const supporting: Part = {
      title: 'Supporting types',
      lead: 'The signatures above use these types, which are not exported.',
      entries: supportingTypes(entries, exported, reader),
    };
    const parts = [...sectionsOf(entryPoint, entries), supporting].filter((part) => part.entries.length > 0);
    return [`docs/reference/${posix.basename(entryPoint)}.md`, renderPage(entryPoint, parts)];
  });
  return new Map(pages);
}

export function stalePages(pages: ReadonlyMap<string, string>, api: PublicApi): string[] {
  const stale = [...referencePages(api)].filter(([path, text]) => pages.get(path) !== text);
  return stale.map(([path]) => `${path} is not what the doc comments give. Run "${COMMAND}".`);
}

/** Names that are declared together stay together, in the order in which their file introduces them. */
function byPlaceInSource(a: ts.Symbol, b: ts.Symbol): number {
  const fileOf = (symbol: ts.Symbol): string => symbol.declarations?.[0]?.getSourceFile().fileName ?? '';
  const positionOf = (symbol: ts.Symbol): number => symbol.declarations?.[0]?.pos ?? 0;
  if (fileOf(a) === fileOf(b)) return positionOf(a) - positionOf(b);
  return fileOf(a) < fileOf(b) ? -1 : 1;
}

function sectionsOf(entryPoint: string, entries: readonly Entry[]): Part[] {
  const isValue = ({ kind }: Entry): boolean => kind !== 'interface' && kind !== 'type';
  let left = [...entries.filter(isValue), ...entries.filter((entry) => !isValue(entry))];
  const parts = (SECTIONS[entryPoint] ?? []).map(({ title, guide, names }): Part => {
    const matching = left.filter(({ name }) => names.test(name));
    left = left.filter((entry) => !matching.includes(entry));
    const lead = `For an explanation with examples, see [${guide.replace(/#.*/, '')}](../${guide}).`;
    return { title, lead, entries: matching };
  });
  return [...parts, { title: 'Other exports', lead: 'These belong to none of the sections above.', entries: left }];
}

/** The types that a reader meets in the signatures and can't import, and those that they name in turn. */
function supportingTypes(entries: readonly Entry[], exported: readonly ts.Symbol[], reader: EntryReader): Entry[] {
  // A set's iteration also visits what is added to it meanwhile.
  const used = new Set(entries.flatMap(({ uses }) => uses));
  const supporting: Entry[] = [];
  for (const symbol of used) {
    if (exported.includes(symbol)) continue;
    const entry = reader.read(symbol);
    supporting.push(entry);
    for (const next of entry.uses) used.add(next);
  }
  return supporting;
}

function renderPage(entryPoint: string, parts: readonly Part[]): string {
  const onPage = parts.flatMap(({ entries }) => entries);
  const contents = parts.map(({ title, entries }) => `- **${title}:** ${entries.map(linkTo).join(', ')}`);
  const blocks = [
    `<!-- "${COMMAND}" writes this page from the doc comments. Change those, and not this. -->`,
    `# \`${entryPoint}\``,
    `This page lists all that \`${entryPoint}\` exports. A name that ends in \`?\` is optional.\n` +
      '[The reference](../reference.md) has an example, and the rules for names, durations and schemas.',
    contents.join('\n'),
    ...parts.flatMap(({ title, lead, entries }) => [
      `## ${title}`,
      lead,
      ...entries.flatMap((entry) => renderEntry(entry, onPage)),
    ]),
  ];
  return `${blocks.filter((block) => block !== '').join('\n\n')}\n`;
}

function renderEntry(entry: Entry, onPage: readonly Entry[]): string[] {
  const linksTo = (names: readonly string[]): string =>
    onPage
      .filter(({ name }) => name !== entry.name && names.includes(name))
      .map(linkTo)
      .join(', ');
  const bases = linksTo(entry.inherits);
  const related = linksTo(entry.uses.map(({ name }) => name));
  return [
    `### \`${entry.name}\` (${entry.kind})`,
    // The fence is not `ts`, since those blocks are compiled as examples.
    ...entry.forms.flatMap(({ signatures, comment }) => [['```typescript', ...signatures, '```'].join('\n'), comment]),
    bases && `It also has the members of ${bases}.`,
    entry.members.map(renderMember).join('\n'),
    related && `See also ${related}.`,
  ];
}

/** A backslash at the end of a line is Markdown's line break. */
function renderMember({ signatures, comment }: Form): string {
  const lines = [...signatures.map((signature) => `\`${signature}\``), comment].filter((line) => line !== '');
  return `- ${lines.join('\\\n  ')}`;
}

/** The kind is in the heading because anchors ignore case, and `aggregator` is not `Aggregator`. */
function linkTo({ name, kind }: Entry): string {
  return `[\`${name}\`](#${name.toLowerCase()}-${kind})`;
}
