// The type checker leaves tests out, so this one compiles lines of its own, all in one module.
import { fileURLToPath } from 'node:url';
import ts from 'typescript';
import { beforeAll, describe, expect, it } from 'vitest';

const PRELUDE = `
  import { z } from 'zod';
  import type { Aggregator, Duration, InputOptions, Source, WindowOptions } from './index.ts';
  import { count, defineJob, distinct, last, mean, percentile, sum, text, top } from './index.ts';
  const job = defineJob('j', { partitions: 1 });
  const schema = z.object({ n: z.number(), maybe: z.number().nullable(), zone: z.string() });
  const source = job.input('in', { schema });
  declare const wide: WindowOptions;
`;

const RIGHT = [
  `source.window('w', { size: '1m', aggregate: { a: sum((v) => v.n), b: last() } }).map((w) => w.value.a + w.value.b.n)`,
  `source.window('w', { gap: '1m', aggregate: { a: top(3, (v) => v.n) } }).map((w) => w.value.a[0]?.zone.length)`,
  `source.window('w', { size: '1m', aggregate: percentile((v) => v.n, 0.5) }).map((w) => w.value + 1)`,
  `source.window('w', { size: '1m', aggregate: distinct((v) => v.maybe, { nulls: 'skip' }) }).map((w) => w.value + 1)`,
  `source.window('w', { size: { calendar: 'month' }, timeZone: (v) => v.zone, aggregate: count() }).map((w) => w.value)`,
  `source.window('w', { size: { calendar: 'day' }, timeZone: (v) => v.zone, aggregate: sum((v) => v.n) }).map((w) => w.timeZone.length)`,
  `source.window('w', { size: '1m', offset: '-5s', changes: true }).map((w) => w.added)`,
  `source.window('w', { size: '1m', slide: { count: 2 }, ttl: '1d' }).mapAsync((w) => w.all.toArray())`,
  `source.joinAsOf('j', source).inOrder('o').dedupe('d', ({ left }) => left.n, { within: '1h' }).map((p) => p.right.n)`,
  `source.mapAsync(async (v, { signal }) => (signal.aborted ? 0 : v.n), { concurrency: 5 }).map((n) => n + 1)`,
  `job.input('x', { decode: text(), bounded: true, idle: 'never', key: (line) => line.slice(1) })`,
  // The first release took all of these.
  `source.window<number>('w', { gap: '1m', aggregate: count() }).map((w) => w.value + 1)`,
  `source.window<number>('w', { ...wide, aggregate: count() })`,
  `(options: InputOptions<number>) => job.input<number>('x', options)`,
  `() => { let results = source.window('w', wide); results = results.filter(() => true); }`,
  `source.window('w', wide).map((w) => w.all)`,
  `source.window('w', { ...wide, aggregate: count() }).map((w) => w.value + 1)`,
  `source.window('w', Math.random() > 0.5 ? { size: '1m' } : { gap: '1m' })`,
  `source.window('w', JSON.parse('{}'))`,
  `(options: Pick<WindowOptions, 'size' | 'gap'>) => source.window('w', options).map((w) => w.all)`,
  `<T, O extends WindowOptions<T>>(any: Source<T>, options: O) => any.window('w', options).map((w) => w.all)`,
  `<T, R>(any: Source<T>, aggregate: Aggregator<T, unknown, R>, size: Duration): Source<R> => any.window('w', { size, aggregate }).map((w) => w.value)`,
  `<T, O extends InputOptions<T>>(options: O) => job.input('x', options)`,
  `(): Source<{ start: number }> => source.window('w', { size: '1m' })`,
];

const WRONG = [
  [`source.window('w', { size: '1m', gap: '1m' })`, 'Give a window gap, or size and slide, but not both'],
  [`source.window('w', { slide: '1m', gap: '1m', aggregate: sum((v) => v.n) })`, 'but not both'],
  [`source.window('w', { size: { calendar: 'day' }, slide: '1h', timeZone: (v) => v.zone })`, 'cannot slide'],
  [`source.window('w', { size: '1d', timeZone: 'UTC' })`, 'timeZone is only for calendar windows'],
  [`source.window('w', { size: { calendar: 'day' }, offset: '1h' })`, 'offset is only for windows of a fixed'],
  [
    `source.window('w', { size: { calendar: 'day' }, timeZone: 'UTC' }).map((w) => w.timeZone.length)`,
    `possibly 'undefined'`,
  ],
  [`source.window('w', { aggregate: count() })`, 'Give a window a size or a gap'],
  [`source.window('w', { size: '1m', changes: true, aggregate: count() })`, 'changes or aggregate'],
  [`source.window('w', { size: '1m', ttl: '1d' })`, 'ttl is only for count windows'],
  [`source.window('w', { size: { count: 3 }, early: '1m' })`, 'A count window has no early'],
  [`source.window('w', { size: { calendar: 'fortnight' } })`, `'"fortnight"' is not assignable`],
  [`source.window('w', { size: '1m', aggregate: sum((v) => v.maybe) })`, `'number | null' is not assignable`],
  [
    `source.window('w', { size: '1m', aggregate: mean((v) => v.maybe, { nulls: 'skip' }) }).map((w) => w.value + 1)`,
    `possibly 'null'`,
  ],
  [`source.window('w', { size: '1m' }).to(job.output<unknown>('o'))`, 'map() its results first'],
  [`source.window('w', { size: '1m' }).keyBy('k', (w) => w.key)`, 'map() its results first'],
  [`source.window('w', { size: '1m' }).inOrder('o')`, 'map() its results first'],
  [`source.joinAsOf('j', source, { outer: 'left' }).map(({ right }) => right.n)`, `possibly 'undefined'`],
  [`source.mapAsync((_v, ctx) => ctx.state)`, `'state' does not exist`],
];

/** The compiler spells out whole types for these. */
const WRONG_AT_LENGTH = [
  [`source.window('w', { size: '1m', erly: '1s' })`, `'erly' does not exist`],
  [`job.input('x', { schema, key: (v) => v.n, bounded: true, idle: '1m' })`, 'A bounded input is never idle'],
];

const LINES = [...RIGHT, ...[...WRONG, ...WRONG_AT_LENGTH].map(([line]) => line)];

/** The compiler's messages, by the line that they are about. */
function compile() {
  const path = fileURLToPath(new URL('compiled.ts', import.meta.url));
  const options = { strict: true, module: ts.ModuleKind.NodeNext, allowImportingTsExtensions: true, noEmit: true };
  const host = ts.createCompilerHost(options);
  const { readFile } = host;
  host.readFile = (name) => (name === path ? PRELUDE.replaceAll('\n', ' ') + LINES.join(';\n') : readFile(name));
  const program = ts.createProgram([path], { ...options, types: ['node'] }, host);
  const file = program.getSourceFile(path);
  const messages = new Map(LINES.map((line) => [line, []]));
  for (const { start, messageText } of ts.getPreEmitDiagnostics(program, file)) {
    const { line } = file.getLineAndCharacterOfPosition(start);
    messages.get(LINES[line]).push(ts.flattenDiagnosticMessageText(messageText, '\n'));
  }
  return messages;
}

describe('the compiler', () => {
  let messages;
  beforeAll(() => {
    messages = compile();
  });

  it.each(RIGHT)('takes %s', (line) => {
    expect(messages.get(line)).toEqual([]);
  });

  it.each(WRONG)('refuses %s in a few words', (line, words) => {
    expect(messages.get(line)).toEqual([expect.stringContaining(words)]);
    expect(messages.get(line)[0].length).toBeLessThan(450);
  });

  it.each(WRONG_AT_LENGTH)('refuses %s', (line, words) => {
    expect(messages.get(line)).toEqual([expect.stringContaining(words)]);
  });
});
