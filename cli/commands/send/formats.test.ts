import { appendFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { scratchFile } from '../../support/scratch.fixture.ts';
import { Site } from './send.fixture.ts';

const sentTo = (site: Site): string[][] =>
  site.streams.records('live').map(({ partitionKey, data }) => [partitionKey, Buffer.from(data).toString()]);

describe('sending CSV', () => {
  it('keys each row by its column, and leaves out only a bad row', async () => {
    const site = new Site({ shards: 1 });
    const live = scratchFile('orders.csv', 'key;cents\nnorth;5\nwest\nsouth;7\n');

    await expect(site.send({ input: { live } })).rejects.toThrow('1 line could not be sent');

    expect(sentTo(site)).toEqual([
      ['north', '{"key":"north","cents":"5"}'],
      ['south', '{"key":"south","cents":"7"}'],
    ]);
    expect(site.warnings).toEqual([expect.stringContaining('orders.csv, line 3: 1 cell, but the header has 2.')]);
  });

  it('sends its lines as they are with --text', async () => {
    const site = new Site({ shards: 1 });

    await site.send({ input: { live: scratchFile('orders.csv', 'a,b\n1,2\n') }, text: true, key: undefined });

    expect(sentTo(site).map(([, data]) => data)).toEqual(['a,b', '1,2']);
  });

  it('sends only the rows that history has gained', async () => {
    const site = new Site({ shards: 1 });
    const history = scratchFile('orders.csv', 'key,id\na,1\n');
    await site.send({ input: { history } });
    appendFileSync(history, 'a,2\n');

    await site.send({ input: { history } });

    expect(site.values().map(({ id }) => id)).toEqual(['1', '2']);
  });
});

it('sends a lone line that is not JSON, and tells of --text', async () => {
  const site = new Site({ shards: 1 });

  await site.send({ input: { live: scratchFile('line', 'not JSON\n') } });

  expect(sentTo(site)).toEqual([['live', 'not JSON']]);
  expect(site.warnings).toEqual([expect.stringContaining('--text'), expect.stringContaining('line 1: not JSON')]);
});
