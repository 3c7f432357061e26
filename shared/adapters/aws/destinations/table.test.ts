import { randomUUID } from 'node:crypto';
import { DynamoDBClient, PutItemCommand, ScanCommand } from '@aws-sdk/client-dynamodb';
import { afterAll, describe, expect, it } from 'vitest';
import { createTable, startDynalite } from '../dynalite.fixture.ts';
import { failure, mockAws, ok, skipPauses } from '../mock.fixture.ts';
import { ORIGIN, recordsOf, statusesOf } from './records.fixture.ts';
import { createClient } from './table.ts';

const dynalite = await startDynalite();
const admin = new DynamoDBClient(dynalite.config);
const client = createClient(dynalite.config);
afterAll(() => dynalite.stop());

const KEY = { pk: 'north', sk: 'april' };

async function newTable() {
  const TableName = randomUUID();
  await createTable(admin, TableName);
  const items = async () => (await admin.send(new ScanCommand({ TableName }))).Items;
  const write = (values, { revision = 0, ...origin } = {}) =>
    client.write({ kind: 'table', resource: TableName }, { ...ORIGIN, ...origin }, recordsOf(values, { revision }));
  return { TableName, items, write };
}

describe('a table as a destination, on dynalite,', () => {
  it("holds the value's fields and a version, once however often it is sent", async () => {
    const { items, write } = await newTable();
    const value = { ...KEY, cents: 1.5, paid: false, note: null, lines: ['', { constructor: 'x' }] };

    const results = [...(await write([value])), ...(await write([value]))];

    expect(statusesOf(results)).toEqual(['delivered', 'delivered']);
    expect(await items()).toEqual([
      {
        pk: { S: 'north' },
        sk: { S: 'april' },
        cents: { N: '1.5' },
        paid: { BOOL: false },
        note: { NULL: true },
        lines: { L: [{ S: '' }, { M: { constructor: { S: 'x' } } }] },
        _millrace: { S: 'blue/000000/000000001/169b5b82/000000000001/0000000' },
      },
    ]);
  });

  it.each([
    ['an older revision, even from a later epoch', { revision: 10 }, { revision: 9, epoch: 2 }, 'first'],
    ['an older revision of another group', { revision: 1 }, { group: 'p1', commit: 2 }, 'first'],
    ['an earlier epoch', { epoch: 10 }, { epoch: 9, commit: 50 }, 'first'],
    ['an earlier commit', { commit: 10 }, { commit: 9 }, 'first'],
    ['a later commit', { commit: 9 }, { commit: 10 }, 'second'],
    ['a later epoch, which counts its commits afresh', { commit: 50 }, { epoch: 2 }, 'second'],
    ['a later revision', { commit: 50 }, { revision: 1 }, 'second'],
    ['another group', { group: 'p0', commit: 50 }, { group: 'p1' }, 'second'],
    ['another group, the other way round', { group: 'p1', commit: 50 }, { group: 'p0' }, 'second'],
    ['another deployment', { deploymentId: 'green', revision: 5 }, { deploymentId: 'blue' }, 'second'],
  ])('is sent %s, and keeps the right item', async (_, first, second, kept) => {
    const { items, write } = await newTable();

    await write([{ ...KEY, sent: 'first' }], first);
    const results = await write([{ ...KEY, sent: 'second' }], second);

    expect(statusesOf(results)).toEqual(['delivered']);
    expect(await items()).toMatchObject([{ sent: { S: kept } }]);
  });

  it("keeps the last of one commit's values for an item, in whatever order they arrive", async () => {
    const { TableName, items } = await newTable();
    const records = recordsOf(Array.from({ length: 100 }, (_, total) => ({ ...KEY, total })));

    await client.write({ kind: 'table', resource: TableName }, ORIGIN, records.toReversed());

    expect(await items()).toMatchObject([{ total: { N: '99' } }]);
  });

  it('replaces an item that something else has written', async () => {
    const { TableName, items, write } = await newTable();
    await admin.send(new PutItemCommand({ TableName, Item: { pk: { S: 'north' }, sk: { S: 'april' } } }));

    await write([{ ...KEY, cents: 1 }]);

    expect(await items()).toMatchObject([{ cents: { N: '1' } }]);
  });

  it.each([
    ['lacks a key', { pk: 'south' }, /Missing the key sk/],
    ['has a key of the wrong type', { pk: 7, sk: 'april' }, /Type mismatch for key pk/],
    ['has an empty key', { pk: '', sk: 'april' }, /empty string/],
    ['is over 400 KB', { pk: 'south', sk: 'april', text: 'x'.repeat(410_000) }, /size has exceeded/],
    ['has a number out of range', { pk: 'south', sk: 'april', n: 1e200 }, /Number overflow/],
    ['is nested too deeply', JSON.parse(`${'{"a":'.repeat(3000)}1${'}'.repeat(3000)}`), /allows 32 levels/],
    ['has a field for the version', { pk: 'south', sk: 'april', _millrace: 1 }, /holds the item's version/],
    ['is no object', [1], /not a JSON object/],
  ])('rejects a value that %s, and takes its neighbour', async (_, bad, reason) => {
    const { items, write } = await newTable();

    const results = await write([bad, KEY]);

    expect(results).toEqual([{ status: 'rejected', reason: expect.stringMatching(reason) }, { status: 'delivered' }]);
    expect(await items()).toHaveLength(1);
  });

  it('fails, and rejects nothing, if it does not exist', async () => {
    const [result] = await client.write({ kind: 'table', resource: 'missing' }, ORIGIN, recordsOf([KEY]));

    expect(result.status).toBe('failed');
    expect(result.error.message).toMatch(/^PutItem failed on the table "missing".*Check the name/);
  });
});

describe('a table that refuses some requests', () => {
  it.each(['ProvisionedThroughputExceededException', 'AccessDeniedException'])('with %s fails those', async (code) => {
    skipPauses();
    const { config } = await mockAws((response, request) =>
      (request.body.Item.pk.S === 'hot' ? failure(code) : ok())(response, request),
    );

    const records = recordsOf([{ pk: 'cold' }, { pk: 'hot' }, { pk: 'cool' }]);
    const results = await createClient(config).write({ kind: 'table', resource: 'totals' }, ORIGIN, records);

    expect(statusesOf(results)).toEqual(['delivered', 'failed', 'delivered']);
  });
});

describe('a refusal that does not name the value', () => {
  const refusing = (__type, message) => (response) => response.writeHead(400).end(JSON.stringify({ __type, message }));

  it.each([
    ['ValidationException', 'KMS key disabled error: the key is disabled.', 'failed'],
    ['ItemCollectionSizeLimitExceededException', 'Collection size exceeded.', 'rejected'],
  ])('%s: %s', async (code, message, status) => {
    const { config } = await mockAws(refusing(code, message));

    const results = await createClient(config).write({ kind: 'table', resource: 'totals' }, ORIGIN, recordsOf([KEY]));

    expect(statusesOf(results)).toEqual([status]);
  });

  it.each(['ab', 'no such name'])('of the name "%s" rejects nothing', async (resource) => {
    expect(statusesOf(await client.write({ kind: 'table', resource }, ORIGIN, recordsOf([KEY])))).toEqual(['failed']);
  });
});
