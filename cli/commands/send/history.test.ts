import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { AwsError } from '../../../shared/adapters/aws/errors.ts';
import { MAX_RECORD_BYTES, recordBytes } from '../../../shared/ports/streams.ts';
import { MAX_PACKED_RECORD_BYTES } from '../../input/history/packs.ts';
import { scratchFile } from '../../support/scratch.fixture.ts';
import { DAY_MS, events, folderOf, idsByKey, Site, toLines } from './send.fixture.ts';

/** On two shards, the first file takes two rounds. */
const FIRST = events(40, { padding: 30_000 });
const SECOND = events(10, { first: 40 });
const ALL = [...FIRST, ...SECOND];
const twoFiles = () => ({ input: { history: folderOf({ a: toLines(FIRST), b: toLines(SECOND) }) } });

/** The steps of `killedAt` at which the first put has stored nothing, one of its two packs, and both. */
const [BEFORE_PUT, MID_PUT, AFTER_PUT] = [2, 3, 4];

const kill = (site, options, step, more = {}) =>
  expect(site.send(options, { ...site.killedAt(step), ...more })).rejects.toThrow('Killed.');

function expectEachOnceInOrder(site, values = ALL) {
  expect(idsByKey(site.values())).toEqual(idsByKey(values));
  expect(site.strayKeys()).toEqual([]);
}

describe('an interrupted send of history', () => {
  it.each([
    ['on the same shards', 2, 0],
    ['after a split', 3, 0],
    ['after a merge', 1, 0],
    ['when Kinesis refuses some packs', 3, 0.3],
  ])('is completed by a second run %s, wherever it stopped', async (_name, shards, refusing) => {
    const options = { ...twoFiles(), json: true };
    let step = 0;
    for (; ; step++) {
      const site = new Site({ seed: step });
      const error = await site.send(options, site.killedAt(step, refusing)).catch((error) => error);
      if (error === undefined) break;
      expect(error.message).toBe('Killed.');
      const skipped = site.values().length;
      site.streams.reshard('history', shards);

      await site.send(options);

      expectEachOnceInOrder(site);
      expect(JSON.parse(site.printed[0])).toMatchObject({
        sent: { history: 50 - skipped },
        skipped: { history: skipped },
      });
    }
    // Each of three rounds has two writes of the journal, two packs and a reply.
    expect(step).toBeGreaterThanOrEqual(21);
  });

  it.each([1, 2, 3, 4, 5, 6, 7, 8])('survives being killed again and again among reshards (seed %i)', async (seed) => {
    const site = new Site({ seed });
    const options = twoFiles();
    const upTo = (most) => 1 + Math.floor(site.random.fraction() * most);

    while (await site.send(options, site.killedAt(upTo(14), 0.2)).catch(({ message }) => message === 'Killed.')) {
      site.streams.reshard('history', upTo(4));
    }

    expectEachOnceInOrder(site);
  });

  it('waits for a request that outlives its sender', async () => {
    const site = new Site();
    const options = twoFiles();
    let straggler;
    const killed = site.killedAt(BEFORE_PUT);
    const put = (...call) => {
      straggler ??= call;
      return killed.put(...call);
    };
    await kill(site, options, BEFORE_PUT, { ...killed, put });
    site.streams.reshard('history', 1);
    site.onSleep = async () => {
      site.onSleep = undefined;
      await site.streams.put(...straggler);
    };

    await site.send(options);

    expectEachOnceInOrder(site);
  });

  it.each([-290_000, 290_000])('finds its packs though its clock was %i ms fast', async (skewMs) => {
    const site = new Site();
    const options = twoFiles();
    await kill(site, options, MID_PUT, { skewMs });

    await site.send(options);

    expectEachOnceInOrder(site);
  });

  it('finds its packs behind many pages of other records', async () => {
    const site = new Site({ shards: 1 });
    const options = { input: { history: scratchFile('a', toLines(SECOND)) } };
    for (let at = 0; at < 25_000; at++)
      site.streams.append('history', { partitionKey: 'other', data: Buffer.from('1') });
    await kill(site, options, MID_PUT);

    await site.send(options);

    expect(site.printed).toEqual(['Sent 0 records to input "history", and skipped 10 records already sent.']);
  });

  it('goes on by itself after a lost reply', async () => {
    const site = new Site();
    let puts = 0;
    const put = async (stream, records) => {
      if (puts++ > 0) return site.streams.put(stream, records);
      await site.streams.put(stream, records.slice(1));
      throw new Error('socket hang up');
    };

    await site.send(twoFiles(), { put });

    expectEachOnceInOrder(site);
    expect(site.printed).toEqual(['Sent 50 records to input "history".']);
  });

  it('stops at once when it is denied', async () => {
    const site = new Site();
    const startedAt = site.now;
    const cause = Object.assign(new Error('no'), { name: 'AccessDeniedException', $fault: 'client' });
    const put = () => Promise.reject(new AwsError({ service: 'kinesis', action: 'PutRecords', resource: 's' }, cause));

    await expect(site.send(twoFiles(), { put })).rejects.toThrow('Allow the caller kinesis:PutRecords');
    expect(site.now).toBe(startedAt);
  });

  it('leaves nothing to look for after Ctrl-C, so that it can go on a week later', async () => {
    const site = new Site();
    const options = twoFiles();
    const stopping = new AbortController();
    const put = async (...call) => {
      stopping.abort(new Error('Interrupted.'));
      await new Promise((resolve) => setImmediate(resolve));
      return site.streams.put(...call);
    };
    await expect(site.send(options, { put, signal: stopping.signal })).rejects.toThrow('Interrupted.');
    const sent = site.values().length;
    expect(site.warnings).toEqual([
      `Stopped after at least ${sent} records had been sent. The same command will go on from there, and send nothing twice.`,
    ]);
    site.now += 7 * DAY_MS;

    await site.send(options);

    expectEachOnceInOrder(site);
  });

  it('goes on a week after a stream kept refusing one of its packs', async () => {
    const site = new Site();
    const options = twoFiles();
    const put = (stream, records) =>
      Promise.all(
        records.map(async (one) => one.explicitHash < 1n << 127n && (await site.streams.put(stream, [one]))[0]),
      );
    await expect(site.send(options, { put })).rejects.toThrow('Stream "history" keeps refusing records.');
    site.now += 7 * DAY_MS;

    await site.send(options);

    expectEachOnceInOrder(site);
  });

  it.each([
    ['resend', BEFORE_PUT],
    ['skip', AFTER_PUT],
  ])("is refused past the stream's retention, until it is told to %s", async (unconfirmed, step) => {
    const site = new Site();
    const options = twoFiles();
    await kill(site, options, step);
    site.now += 2 * DAY_MS;

    await expect(site.send(options)).rejects.toThrow(/on their way at 2025-01-01T00:00:00.000Z.*--unconfirmed resend/);
    await site.send({ ...options, unconfirmed });

    expectEachOnceInOrder(site);
  });

  it('refuses other keys for a round that is partly stored, and takes them for one that is not', async () => {
    const [partly, untouched] = [new Site(), new Site()];
    const options = twoFiles();
    await kill(partly, options, MID_PUT);
    await kill(untouched, options, BEFORE_PUT);

    await expect(partly.send({ ...options, key: 'id' })).rejects.toThrow('Give the same --key');
    await partly.send(options);
    await untouched.send({ ...options, key: undefined });

    expectEachOnceInOrder(partly);
    expectEachOnceInOrder(untouched);
  });

  it('fences a sender whose reply comes after another has taken over', async () => {
    const site = new Site();
    const options = twoFiles();
    const put = async (stream, [first]) => {
      await site.streams.put(stream, [first]);
      await site.send(options);
      return [true, false];
    };

    await expect(site.send(options, { put })).rejects.toThrow(/^Another command is sending .*a, so this one has/);

    expectEachOnceInOrder(site);
  });

  it('fences a second sender if the first goes on while it waits', async () => {
    const site = new Site();
    const options = twoFiles();
    let rival;
    const put = async (stream, records) => {
      rival ??= site.send(options).catch(({ message }) => message);
      if (site.onSleep === undefined) {
        await new Promise((resolve) => {
          site.onSleep = () => {
            site.onSleep = () => {};
            resolve();
            return first;
          };
        });
      }
      return site.streams.put(stream, records);
    };

    const first = site.send(options, { put });
    await first;

    expect(await rival).toMatch(/^Another command is sending .*a, so this one has/);
    expectEachOnceInOrder(site);
  });
});

describe('a file of history that was sent', () => {
  const lines = toLines(SECOND);
  const to = (history) => ({ input: { history } });

  it('is recognised in another folder, unzipped', async () => {
    const site = new Site();
    await site.send(to(scratchFile('a.json.gz', gzipSync(lines))));

    await site.send(to(folderOf({ 'copy/a.json': lines })));

    expect(site.printed).toEqual(['Sent 0 records to input "history", and skipped 10 records already sent.']);
  });

  it('is not mistaken for its twin in the same run', async () => {
    const site = new Site({ shards: 1 });
    const options = to(folderOf({ '01/part': lines, '02/part': lines }));

    await site.send(options);
    await site.send(options);

    expect(site.values()).toEqual([...SECOND, ...SECOND]);
  });

  it('goes on with what was appended', async () => {
    const site = new Site();
    const path = scratchFile('a', toLines(FIRST));
    await site.send(to(path));
    appendFileSync(path, lines);

    await site.send(to(path));

    expectEachOnceInOrder(site);
    expect(site.printed).toEqual(['Sent 10 records to input "history", and skipped 40 records already sent.']);
  });

  it.each([
    ['edited to the same size', lines.replace('"id":45', '"id":54')],
    ['cut short', toLines(SECOND.slice(0, 5))],
    ['given a line in its middle', toLines(SECOND.toSpliced(3, 0, { id: 99 }))],
  ])('is refused once it is %s', async (_name, content) => {
    const site = new Site();
    await site.send(to(scratchFile('a', lines)));

    await expect(site.send(to(scratchFile('a', content)))).rejects.toThrow('a has changed since 10 records of it were');
    expectEachOnceInOrder(site, SECOND);
  });

  it('is not read to its end again', async () => {
    const site = new Site();
    const stored = gzipSync(toLines(FIRST), { level: 0 });
    await site.send(to(scratchFile('a', stored)));

    await site.send(to(scratchFile('a', stored.fill(0, stored.length - 8))));

    expect(site.printed).toEqual(['Sent 0 records to input "history", and skipped 40 records already sent.']);
  });

  it('leaves no record or key in its journal', async () => {
    const site = new Site();
    await kill(site, twoFiles(), MID_PUT);

    const [{ sk, body }] = await site.state.query({ pk: 'history/history' });

    const digest = expect.stringMatching(/^[\w-]{43}$/);
    expect(sk).toMatch(/^[\w-]{43}\/0$/);
    expect(JSON.parse(gunzipSync(body))).toEqual({
      sent: { entries: 0, leftOut: 0, digest },
      round: {
        through: { entries: expect.any(Number), leftOut: 0, digest },
        keysDigest: digest,
        ranges: [
          ['0', `7${'f'.repeat(31)}`],
          [`8${'0'.repeat(31)}`, 'f'.repeat(32)],
        ],
        isPartlyStored: false,
        put: { sender: expect.any(String), number: 0, at: Date.UTC(2025, 0, 1) },
      },
    });
  });
});

describe('packs', () => {
  it.each([1, 4])(
    'fill each of %i shards with 0.9 MB a second of small records, and none is refused',
    async (shards) => {
      const site = new Site({ shards });
      const values = events(8000 * shards, { padding: 170 });
      const puts = [];
      const put = async (stream, records) => {
        const stored = await site.streams.put(stream, records);
        puts.push({ at: site.now, stored, bytes: records.reduce((sum, record) => sum + recordBytes(record), 0) });
        return stored;
      };

      await site.send({ input: { history: scratchFile('a', toLines(values)) }, key: 'id' }, { put });

      const bytes = puts.slice(0, -1).reduce((sum, { bytes }) => sum + bytes, 0);
      const bytesPerShardMs = bytes / shards / (puts.at(-1).at - puts[0].at);
      expect(bytesPerShardMs).toBeGreaterThan(860);
      expect(bytesPerShardMs).toBeLessThan(900.1);
      expect(puts.map(({ stored }) => stored)).toEqual(puts.map(() => Array(shards).fill(true)));
      expect(site.unpacked()).toHaveLength(values.length);
    },
  );

  it('keep to the limits of one call on many shards', async () => {
    const site = new Site({ shards: 600 });

    await site.send({ input: { history: scratchFile('a', toLines(events(2000))) }, key: 'id' });

    expect(site.unpacked()).toHaveLength(2000);
    expect(site.strayKeys()).toEqual([]);
  });

  it('follow a reshard in mid-send', async () => {
    const site = new Site();
    site.onSleep = () => site.streams.reshard('history', 5);

    await site.send(twoFiles());

    expectEachOnceInOrder(site);
  });

  it('hold the largest record that fits, and a larger one is left out', async () => {
    const site = new Site();
    const line = (bytes) => `"${'x'.repeat(bytes - 2)}"\n`;
    const most = MAX_PACKED_RECORD_BYTES - 'history'.length;
    const path = scratchFile('a', `1\n${line(most)}${line(most + 1)}${line(2 * MAX_RECORD_BYTES)}2\n`);

    await expect(site.send({ input: { history: path }, key: undefined })).rejects.toThrow('2 lines could not be sent');

    expect(site.unpacked().map(({ data }) => data.length)).toEqual([1, most, 1]);
  });

  it('are not made of a plain file for an ordinary input, which is sent again by a second run', async () => {
    const site = new Site({ shards: 1 });
    const options = { input: { live: scratchFile('a', toLines(SECOND)) }, json: true };

    await site.send(options);
    await site.send(options);

    expect(site.streams.records('live').map(({ data }) => JSON.parse(Buffer.from(data)))).toEqual([
      ...SECOND,
      ...SECOND,
    ]);
    expect(site.printed).toEqual(['{"sent":{"live":10},"overtaken":0,"unsent":[]}']);
  });
});

describe('a folder', () => {
  it('stops at a bad file, and goes on from there once that is mended', async () => {
    const site = new Site();
    const files = { a: toLines(FIRST), b: '<orders/>\n', c: toLines(SECOND.slice(5)) };
    const folder = folderOf(files);
    await expect(site.send({ input: { history: folder } })).rejects.toThrow(`${join(folder, 'b')} looks like XML`);
    expectEachOnceInOrder(site, FIRST);
    scratchFile('b', toLines(SECOND.slice(0, 5)), folder);

    await site.send({ input: { history: folder } });

    expectEachOnceInOrder(site);
  });

  it('goes on in the middle of a file whose damage is mended', async () => {
    const site = new Site();
    const whole = gzipSync(toLines(FIRST), { level: 0 });
    const folder = folderOf({ 'a.gz': whole.subarray(0, -20_000) });
    await expect(site.send({ input: { history: folder } })).rejects.toThrow('a.gz: its gzip data is damaged');
    expect(site.values()).not.toEqual([]);
    scratchFile('a.gz', whole, folder);

    await site.send({ input: { history: folder } });

    expectEachOnceInOrder(site, FIRST);
  });

  it("goes to the producers' stream of the primary region, and is refused in another", async () => {
    const regions = (self) => ({ self, all: ['east', 'west'], origins: { live: 'live' } });
    const [east, west] = ['east', 'west'].map((self) => new Site({ shards: 1, bounded: [], regions: regions(self) }));
    const options = { input: { live: folderOf({ a: toLines(SECOND) }) } };

    await east.send(options);
    await expect(west.send(options)).rejects.toThrow(/only to the job's primary region.*Give --region east/);

    expect(east.values('live')).toEqual(SECOND);
    expect(west.values('live')).toEqual([]);
  });
});
