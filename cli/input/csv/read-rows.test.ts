import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { text } from '../../../shared/api/decoders.ts';
import { defineInput, type InputOptions } from '../../../shared/graph/inputs.ts';
import { openChunks } from '../input-file.ts';
import { RecordMaker, type UnsentLetter } from '../record-maker.ts';
import { RowSplitter } from './row-splitter.ts';

/** Reads a file as the commands do. Its default name says nothing of its format, as with standard input. */
async function read(content: string | Uint8Array, name = 'data', options: InputOptions<unknown> = {}) {
  const description = { name, bytes: undefined, isHistory: false };
  const file = await openChunks(defineInput('orders', options), description, Readable.from([Buffer.from(content)]));
  const result = { records: [] as string[], unsent: [] as UnsentLetter[], warnings: [] as string[] };
  const maker = new RecordMaker(file, {
    keyOf: () => 'key',
    nextNumber: () => 0,
    warn: (message) => result.warnings.push(message),
    onUnsent: (letter) => result.unsent.push(letter),
  });
  for await (const entry of file.entries) {
    const record = await maker.recordOf(entry);
    if (record) result.records.push(Buffer.from(record.data).toString());
  }
  return result;
}

async function valuesIn(content: string | Uint8Array, name?: string): Promise<unknown[]> {
  const { records, unsent } = await read(content, name);
  expect(unsent).toEqual([]);
  return records.map((record) => JSON.parse(record));
}

const ORDERS = [
  { shop: 'north', price: '12,5', note: 'a|b' },
  { shop: 'Zürich', price: '3,25', note: 'say "hi";\ntwice' },
  { shop: 'south', price: '7,0', note: '' },
];
const ROWS = [['shop', 'price', 'note'], ...ORDERS.map((order) => Object.values(order))];
const quoted = (cell: string): string => `"${cell.replaceAll('"', '""')}"`;

function tableOf(rows: readonly string[][], separator: string): string {
  const cellOf = (cell: string): string => (/["\n]/.test(cell) || cell.includes(separator) ? quoted(cell) : cell);
  return rows.map((row) => `${row.map(cellOf).join(separator)}\n`).join('');
}

describe.each([',', ';', '\t', '|'])('a table whose separator is %j', (separator) => {
  const clean = tableOf(ROWS, separator);
  const empty = ['', '', ''];
  const withRows = (...rows: string[][]): string => tableOf(rows, separator);

  it.each([
    ['as it is', clean],
    ['with no last line break', clean.slice(0, -1)],
    ['with CRLF', clean.replaceAll('\n', '\r\n')],
    ['with bare carriage returns', clean.replaceAll('\n', '\r')],
    ['after a byte-order mark', `\ufeff${clean}`],
    ['in UTF-16', Buffer.from(`\ufeff${clean}`, 'utf16le')],
    ['gzipped', gzipSync(clean)],
    ['after a sep= line', `sep=${separator}\r\n${clean}`],
    ['with every cell quoted', ROWS.map((row) => row.map(quoted).join(separator)).join('\n')],
    ['with spaces after its separators', ROWS.map((row) => row.map(quoted).join(`${separator} `)).join('\n')],
    ['with empty rows', withRows([], empty, ...ROWS.flatMap((row) => [row, [], empty]))],
    ['with empty columns at its end', withRows(...ROWS.map((row) => [...row, '', '']))],
    ['with an empty column at its start', withRows(...ROWS.map((row) => ['', ...row]))],
    ['under a title', `Orders, by shop\n\n${clean}`],
    ['under a title in cells', withRows(['Orders', '', ''], ['Exported', '2025-04-03', ''], empty, ...ROWS)],
  ])('is read %s', async (_, content) => {
    expect(await valuesIn(content)).toEqual(ORDERS);
  });

  it('is read once for each copy, if copies are joined', async () => {
    expect(await valuesIn(`\ufeff${clean}\ufeff${clean}`)).toEqual([...ORDERS, ...ORDERS]);
  });
});

describe('the header', () => {
  it.each([
    ['has its names trimmed', 'a ,b\n1, 2\n', [{ a: '1', b: ' 2' }]],
    ['may lack the name of an index', ',a,b\n0,x,y\n', [{ column1: '0', a: 'x', b: 'y' }]],
    ['may name a column after a year', 'shop,2024\nnorth,5\n', [{ shop: 'north', 2024: '5' }]],
    ['may be wider than the rows and a title', 'By,Jo,\na,b,c\n1,2,\n', [{ a: '1', b: '2', c: '' }]],
    ['may stand above JSON in a cell', 'a,b\n1,"[\n{""c"":1}]"\n', [{ a: '1', b: '[\n{"c":1}]' }]],
  ])('%s', async (_, content, values) => {
    expect(await valuesIn(content)).toEqual(values);
  });

  it('may name a column __proto__', async () => {
    expect((await read('__proto__,constructor\nx,y\n')).records).toEqual(['{"__proto__":"x","constructor":"y"}']);
  });

  it('is told of if rows above it are left out', async () => {
    expect((await read('Orders\n\na,b\n1,2\n')).warnings).toEqual([
      'data: its header is at line 3, so 1 row above that will be left out.',
    ]);
  });

  it.each([
    ['a,b,a\n1,2,3\n', 'its header, at line 1, names two columns "a"'],
    ['north,5\nsouth,6\n', 'line 1 should name the columns, but has the value "5"'],
    ['1\t2\n3\t4\n', 'line 1 should name the columns, but has the value "1"'],
    ['web-1 [03/Apr/2025:12:00:01] (KHTML, like Gecko)\n'.repeat(3), '--text'],
    ['a,b\n1,2,3\n4,5,6\n', 'line 1 has 2 names, and most rows have 3 values'],
    ['a,b\nx,y,z\nu,v,w\n', 'line 1 has 2 names, and most rows have 3 values'],
    ['genres\nAction|Drama\nComedy|Romance\nWar|Drama\n', 'line 1 may be a title, or the header of one column'],
    [',,total\nnorth,a,b\nsouth,c,d\n', 'line 1 has 1 name, and most rows have 3 values'],
    ['a,"b\n1,2\n3,4\n', 'a quote at line 1 is never closed'],
    [Buffer.from('a,Größe\n1,2\n', 'latin1'), 'its header, at line 1, is not UTF-8. Save the file as "CSV UTF-8".'],
  ])('of %j is refused', async (content, message) => {
    await expect(read(content)).rejects.toThrow(message);
  });
});

describe('a file whose name says that it is CSV', () => {
  it.each([
    ['one column', 'shop\nnorth\n12\n', [{ shop: 'north' }, { shop: '12' }]],
    ['one column in quotes', '"id"\n"a"\n', [{ id: 'a' }]],
    ['one column of lists, after sep=,', 'sep=,\ngenres\nA|B\nC|D\n', [{ genres: 'A|B' }, { genres: 'C|D' }]],
    ['a line like JSON in a cell', 'a,b\n1,"x\n{}\ny"\n', [{ a: '1', b: 'x\n{}\ny' }]],
    ['only a header', 'shop,cents\n', []],
    ['a NUL in a cell', 'a,b\n1,\0\n', [{ a: '1', b: '\0' }]],
    ['JSON Lines after all', '{"a":1,"b":2}\n{"a":3,"b":4}\n', JSON.parse('[{"a":1,"b":2},{"a":3,"b":4}]')],
  ])('may hold %s', async (_, content, values) => {
    expect(await valuesIn(content, 'orders.CSV')).toEqual(values);
  });

  it('is lines of text for an input with its own decoder', async () => {
    expect((await read('a,b\n1,2\n', 'orders.csv', { decode: text() })).records).toEqual(['a,b', '1,2']);
  });

  it('is refused with the way out if it is a workbook', async () => {
    const workbook = Buffer.concat([Buffer.from('d0cf11e0a1b11ae1', 'hex'), Buffer.alloc(512)]);

    await expect(read(workbook, 'orders.csv')).rejects.toThrow(/looks like an \.xls .* Save the sheet as "CSV UTF-8"/);
  });
});

describe('a bad row', () => {
  const around = (row: string): Buffer =>
    Buffer.from(`a,b\r\n1,"x\r\ny"\r\n${row}\r\n2,z\r\n3,"w"\r\n4,v\r\n`, 'latin1');
  const others = ['{"a":"1","b":"x\\ny"}', '{"a":"2","b":"z"}', '{"a":"3","b":"w"}', '{"a":"4","b":"v"}'];

  it.each([
    ['9', '1 cell, but the header has 2.', { text: '9' }],
    ['9,1,000', '3 cells, but the header has 2.', { text: '9,1,000' }],
    ['9,"open', 'a quote is never closed.', { text: '9,"open' }],
    ['9,Zürich', 'not UTF-8.', { base64: Buffer.from('9,Zürich', 'latin1').toString('base64') }],
  ])('such as %j is reported and kept, and harms no other', async (row, message, kept) => {
    const { records, unsent, warnings } = await read(around(row));

    expect(records).toEqual(others);
    expect(unsent).toEqual([
      { input: 'orders', reason: 'decode', file: 'data', line: 4, message: expect.stringContaining(message), ...kept },
    ]);
    expect(warnings).toEqual([expect.stringContaining(`data, line 4: ${message}`)]);
  });

  it.each([3, 1200])('whose quote nothing closes spares the %d rows after it', async (rows) => {
    const { records, unsent } = await read(`a,b\n1,"open\n${`2,${'x'.repeat(1000)}\n`.repeat(rows)}`);

    expect({ records: records.length, unsent }).toMatchObject({ records: rows, unsent: [{ line: 2 }] });
  });

  it('is not taken for the header, though it is the widest and no number comes before it', async () => {
    const { records, unsent } = await read('sku,qty\nA,n/a\nB,unknown,oops\nC,3\nD,4\n');

    expect(records.map((record) => JSON.parse(record).sku)).toEqual(['A', 'C', 'D']);
    expect(unsent).toMatchObject([{ line: 3 }]);
  });

  it('is too large if no record could hold it', async () => {
    const { records, unsent } = await read(around(`9,${'x'.repeat(1024 * 1024 + 9)}`));

    expect({ records, unsent }).toMatchObject({ records: others, unsent: [{ reason: 'too-large', line: 4 }] });
  });

  it('is not one that only has a quote inside a cell', async () => {
    expect(await valuesIn('a\tb\n5" nail\t"Big" sale\n')).toEqual([{ a: '5" nail', b: '"Big" sale' }]);
  });
});

it('cuts any bytes into the same rows, which hold every byte, however the bytes arrive', () => {
  const rowsOf = (chunks: readonly string[]) => {
    const splitter = new RowSplitter({ separator: ',', isPadded: false });
    return [...chunks.flatMap((chunk) => splitter.split(Buffer.from(chunk))), ...splitter.end()];
  };
  const chunk = fc.string({ unit: fc.constantFrom('a', ',', '"', '\r', '\n'), maxLength: 6 });

  fc.assert(
    fc.property(fc.array(chunk, { maxLength: 8 }), (chunks) => {
      const rows = rowsOf(chunks);
      expect(rows).toEqual(rowsOf([chunks.join('')]));
      expect(rows.map(({ source }) => source).join('')).toBe(chunks.join(''));
    }),
    { numRuns: 500 },
  );
});
