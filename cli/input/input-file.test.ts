import { deflateSync, gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { cloudWatchLogs, json, text } from '../../shared/api/decoders.ts';
import { defineInput, type InputOptions } from '../../shared/graph/inputs.ts';
import { scratchFile, scratchFolder } from '../support/scratch.fixture.ts';
import { openInputFile } from './input-file.ts';

async function recordsIn(content: string | Uint8Array, options: InputOptions<unknown> = {}): Promise<string[]> {
  const file = await openInputFile(defineInput('flights', options), scratchFile('data', content));
  const records: string[] = [];
  for await (const { data } of file.entries) records.push(data.toString());
  return records;
}

const parsed = (records: readonly string[]): unknown[] => records.map((record) => JSON.parse(record));
const utf16 = (content: string): Buffer => Buffer.from(`\ufeff${content}`, 'utf16le');

// Several times what is read ahead, so that characters and records fall across chunks.
const values = Array.from({ length: 5000 }, (_, id) => ({ id, city: '東京 🗼', via: ['a,b', '"]'] }));
const lines = values.map((value) => JSON.stringify(value));

describe.each([
  ['JSON Lines', `${lines.join('\n')}\n`],
  ['JSON Lines with CRLF, blank lines and no last line end', `\r\n${lines.join('\r\n \r\n')}`],
  ['joined values', lines.join('')],
  ['values parted by spaces', lines.join(' ')],
  ['lines that end in a bare carriage return', lines.join('\r')],
  ['pretty-printed objects', values.map((value) => JSON.stringify(value, undefined, 2)).join('\n')],
  ['an array on one line', JSON.stringify(values)],
  ['a pretty-printed array', JSON.stringify(values, undefined, 2).replaceAll('\n', '\r\n')],
])('%s', (_, content) => {
  it.each([
    ['as it is', () => content],
    ['after a byte-order mark', () => `\ufeff${content}`],
    ['gzipped', () => gzipSync(content)],
    ['compressed with zlib', () => deflateSync(content)],
    ['in UTF-16', () => utf16(content)],
    ['in big-endian UTF-16, gzipped', () => gzipSync(utf16(content).swap16())],
  ])('is read %s', async (_, encoded) => {
    expect(JSON.stringify(parsed(await recordsIn(encoded())))).toBe(JSON.stringify(values));
  });
});

describe('telling lines from an array', () => {
  it.each([
    ['', []],
    ['[]', []],
    ['[1,2]\n', ['1', '2']],
    ['[1,2]\n[3,4]\n', ['[1,2]', '[3,4]']],
    ['[1,2][3,4]', ['[1,2]', '[3,4]']],
    ['[INFO] started\n{"a":1}', ['[INFO] started', '{"a":1}']],
    ['oops\n{"a":1}', ['oops', '{"a":1}']],
    ['oops, again\n{"a":1,"b":2}\n{"a":3,"b":4}', ['oops, again', '{"a":1,"b":2}', '{"a":3,"b":4}']],
    ['not JSON, sorry\n', ['not JSON, sorry']],
  ])('reads %j', async (content, records) => {
    expect(await recordsIn(content)).toEqual(records);
  });

  it.each([
    ['a,b\n1,2\n', ['a,b', '1,2']],
    ['[1] started\n', ['[1] started']],
    ['[{"a":1},{"a":2}]', ['{"a":1}', '{"a":2}']],
  ])('reads %j for an input with its own decoder', async (content, records) => {
    expect(await recordsIn(content, { decode: text() })).toEqual(records);
  });
});

describe('joined values', () => {
  it('are each a record, in a line that no record could hold', async () => {
    const many = Array(30).fill(lines).flat();

    expect((await recordsIn(many.join(''))).join('\n')).toBe(many.join('\n'));
  });

  it.each([json({ bigIntegers: 'string' }), cloudWatchLogs()])(
    'are cut for a built-in decoder (%#)',
    async (decode) => {
      const members = Buffer.concat([gzipSync('{"a":1}'), gzipSync('{"a":\n 2}')]);

      expect(await recordsIn(members, { decode })).toEqual(['{"a":1}', '{"a":\n 2}']);
    },
  );

  it('are read from every zlib stream of a file', async () => {
    expect(await recordsIn(Buffer.concat([deflateSync('{"a":1}'), deflateSync('{"a":2}')]))).toHaveLength(2);
  });

  it('are left to a decoder of text, even if they begin as zlib does', async () => {
    expect(await recordsIn('x^{"a":1}{"a":2}', { decode: text() })).toEqual(['x^{"a":1}{"a":2}']);
  });
});

describe('a file that cannot be used', () => {
  it.each([
    ['XML or HTML', '<?xml version="1.0"?>\n<flights/>'],
    ['YAML', '---\norigin: SFO\n'],
    ['plain text', 'hello\nworld\n'],
    ['JSON that follows a comment', '// exported\n[\n  {"a":1},\n  {"a":2}\n]\n'],
    ['UTF-16 text with no byte-order mark', Buffer.from('{"a":1}', 'utf16le')],
    ['UTF-32 text', Buffer.from('fffe000031000000', 'hex')],
    ['a .parquet file', Buffer.from('PAR1\x15\x00\x15\x00')],
    ['a .zst file', Buffer.from('28b52ffd04004100', 'hex')],
    ['binary data', Buffer.from('0102030400000000', 'hex')],
  ])('is named as %s', async (format, content) => {
    await expect(recordsIn(content)).rejects.toThrow(`data looks like ${format}`);
  });

  it.each([
    ['its gzip data is damaged', gzipSync(lines.join('\n')).subarray(0, -100)],
    ['its gzip data is damaged', gzipSync('1').subarray(0, -3)],
    ['its zlib data is damaged', deflateSync(lines.join('\n')).subarray(0, -100)],
    ['the JSON value at line 2 is far larger than a record', `{}\n{"a":[\n${'  1,\n'.repeat(700_000)}`],
    ['its JSON array is not closed', '[{"a":1},\n{"a"'],
    ['its UTF-16 text is damaged', utf16('{"a":1}').subarray(0, -1)],
  ])('fails with "%s"', async (reason, content) => {
    await expect(recordsIn(content)).rejects.toThrow(`data: ${reason}`);
  });

  it('is answered with --text if it is plain text', async () => {
    await expect(recordsIn('hello\nworld\n')).rejects.toThrow(/decode function.* --text/);
  });

  it('is named with the reason if it is missing, or a folder', async () => {
    const input = defineInput('flights', {});
    const folder = scratchFolder();

    await expect(openInputFile(input, `${folder}/none`)).rejects.toThrow(/none: no such file or directory\.$/);
    await expect(openInputFile(input, folder)).rejects.toThrow(`Cannot read ${folder}: it is a directory.`);
  });
});
