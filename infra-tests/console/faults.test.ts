import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { localConfig } from '../../cli/local/services/environment.ts';
import { openGateway } from '../../cli/local/services/gateway.ts';
import { scratchFile } from '../../cli/support/scratch.fixture.ts';
import { kinesisStreams } from '../../shared/adapters/aws/kinesis.ts';
import { EVENTUALLY, jobPath, millrace, ROOT, toLines } from '../e2e/command.fixture.ts';
import { MARKUP, STATE, useBrowser, WIDTHS } from './browser.fixture.ts';
import { reading, TOTAL, USAGE, WIDE_ROW, WINDOW } from './readings.fixture.ts';

const open = useBrowser();

// The tests share one job, and each builds on the records that those before it have sent.
describe('the console of dev, with an awkward job', () => {
  let stop, url, endpoint, streams, view;

  beforeAll(async () => {
    const onCleanUp = (given) => {
      stop = given;
    };
    const dev = millrace(['dev', jobPath('awkward'), '--port', '0', '--aws-port', '0'], { cwd: ROOT, onCleanUp });
    await vi.waitFor(() => expect(dev.printed.stdout, dev.printed.stderr).toContain('Feed it'), EVENTUALLY);
    [url, endpoint] = dev.printed.stdout.match(/http:\/\/[\d.:]+/g);
    streams = kinesisStreams(localConfig(endpoint));
    view = await open(url);
  });
  afterAll(() => stop?.());

  /** A string is sent as it is. */
  async function send(partitionKey, ...values) {
    const texts = values.map((value) => (typeof value === 'string' ? value : JSON.stringify(value)));
    const records = texts.map((text) => ({ partitionKey, data: Buffer.from(text) }));
    expect(await streams.put('local_readings', records)).not.toContain(false);
  }

  async function runSuggested(card, blanks = {}) {
    const suggested = await view.card(card).locator('.advice code').textContent();
    const words = suggested.replace(/FILE|FIELD/g, (blank) => blanks[blank]).split(' ');
    expect(words.splice(0, 2)).toEqual(['npx', 'millrace']);
    const { code, stdout, stderr } = await millrace(words).ended;
    expect(code, stderr).toBe(0);
    return stdout;
  }

  const boxOf = (name) => view.card('Graph').locator('.box', { hasText: name }).boundingBox();

  it('suggests a send that works for an input with no key', async () => {
    const FILE = scratchFile('readings', toLines([reading(1, { meter: 'a', units: 5 })]));

    await runSuggested('Outputs', { FILE, FIELD: 'meter' });

    await view.textOf('Graph').toContain('input · 1');
  });

  it('draws timers, and draws an output that only ctx.emit writes after the handlers', async () => {
    const [input, handler, ...ends] = await Promise.all(
      ['readings', /^on$/, 'copies', 'audit', 'timersilent'].map(boxOf),
    );

    expect(handler.x).toBeGreaterThan(input.x + input.width);
    for (const end of ends) expect(end.x).toBeGreaterThan(handler.x + handler.width);
    expect(await view.card('Graph').locator('.edge.possible').count()).toBe(4);
  });

  it('names the window that is waiting, and shows what a key has in it', async () => {
    await view
      .textOf('Groups')
      .toContain(`The window "${WINDOW}" is waiting for the watermark to reach 2025-04-03T12:01:00Z.`);
    await view.lookUp(WINDOW, 'a');
    await view.rowsOf(STATE).toEqual([['2025-04-03T12:00:00Z', '2025-04-03T12:01:00Z', '1', '5']]);

    await send('a', reading(61, { units: 7 }));

    await view.rowsOf(STATE).toEqual([['2025-04-03T12:01:00Z', '2025-04-03T12:02:00Z', '1', '7']]);
  });

  it('keeps a look-up current, and never shows it beside another key or state', async () => {
    const answers = () => expect.poll(() => view.card(STATE).locator('pre').allTextContents(), EVENTUALLY);
    await view.lookUp(TOTAL, 'a');
    await answers().toEqual(['12']);

    await send('a', reading(62, { units: 100 }));
    await answers().toEqual(['112']);

    await view.page.getByLabel('Key').fill('b');
    await answers().toEqual([]);
    await view.lookUp(TOTAL, 'a');
    await answers().toEqual(['112']);
    await view.page.getByLabel('State or window').selectOption(WINDOW);
    await answers().toEqual([]);
  });

  it('shows each output as a table of text, and says why a sink has none', async () => {
    await view.showOutput(USAGE);
    await view.textOf('Outputs').toContain('value.readings');
    await view.showOutput('audit');
    await view.textOf('Outputs').toContain('This is a sink.');

    await send('a', reading(63, { copy: WIDE_ROW }), reading(63, { copy: { amount: 2 } }));
    const foreign = '{"id":1795292668348461057}';
    await streams.put('local_copies', [{ partitionKey: 'a', data: Buffer.from(foreign) }]);
    await view.showOutput('copies');

    await view.rowsOf('Outputs').toContainEqual(expect.arrayContaining([MARKUP, '1234567890.125', '["a","b"]']));
    await view.rowsOf('Outputs').toContainEqual([expect.any(String), foreign]);
    expect(await view.page.locator('img').count()).toBe(0);
  });

  it('offers late letters a delete that works, and no redrive', async () => {
    await send('a', reading(2, { units: 1 }));
    await view.textOf('Dead letters').toContain('1 kept');
    expect(await view.card('Dead letters').textContent()).not.toContain('--redrive');

    expect(await runSuggested('Dead letters')).toContain('Deleted 1 dead letter');
  });

  it('shows the newest dead letters when there are over 1,000', async () => {
    for (let batch = 0; batch < 3; batch++) {
      await send('a', ...Array.from({ length: 400 }, (_, at) => `broken ${batch * 400 + at}`));
    }
    await send('a', `the newest ${MARKUP}`);

    const shown = () => view.card('Dead letters').locator('li code').allTextContents();
    const older = Array.from({ length: 49 }, (_, at) => `broken ${1199 - at}`);
    await expect.poll(shown, EVENTUALLY).toEqual([`the newest ${MARKUP}`, ...older]);
    await view.textOf('Dead letters').toMatch(/1,000\+ kept, newest 50 shown.*--redrive/);
    await view.lookUp(WINDOW, 'a');
    await view.textOf(STATE).toContain('value.units');
    await view.shoot('awkward');
  });

  it.each([...WIDTHS, 880])(
    'fits %i px, with the whole graph, a usable key field and unbroken numbers',
    async (width) => {
      const { page, card, resize } = view;
      await resize(width);

      await expect
        .poll(() => page.locator('.graph').evaluate((graph) => graph.scrollWidth - graph.clientWidth))
        .toBe(0);
      expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(width);
      expect((await page.getByLabel('Key').boundingBox()).width).toBeGreaterThan(150);

      const cards = await page
        .locator('section')
        .evaluateAll((all) => all.map((one) => one.getBoundingClientRect().toJSON()));
      const rowEnds = new Map(cards.map(({ top, right }) => [top, Math.round(right)]));
      expect(new Set(rowEnds.values()).size).toBe(1);

      const linesOf = (cell) => {
        const range = document.createRange();
        range.selectNodeContents(cell);
        return { lines: range.getClientRects().length, isCut: cell.scrollWidth > cell.clientWidth };
      };
      const amount = card('Outputs').getByRole('cell', { name: '1234567890.125' });
      expect(await amount.evaluate(linesOf)).toEqual({ lines: 1, isCut: false });
    },
  );

  it('still answers the routes of the first release, with its fields', async () => {
    const get = async (path) => (await fetch(url + path)).json();

    expect(await get(`/api/state?state=${TOTAL}&key=a`)).toEqual({ text: '113', isCut: false });
    expect(await get('/api/snapshot')).toMatchObject({
      job: 'awkward',
      endpoint,
      problems: [],
      graph: { edges: expect.arrayContaining([['stream/readings', 'step/1']]) },
      throughput: { totals: { copies: 3 } },
      watermark: '2025-04-03T12:01:03Z',
      why: expect.arrayContaining([expect.stringContaining('"readings"')]),
      groups: [{ lag: 'none' }],
      outputs: expect.arrayContaining([expect.objectContaining({ output: 'copies', text: '{"amount":2}' })]),
      states: [{ name: TOTAL, kind: 'value' }],
      deadLetterCount: '1,000+',
    });
    for (const path of ['/', '/main.js', '/style.css']) expect((await fetch(url + path)).status).toBe(200);
  });

  it('gives a page of another origin nothing, and nor do the local services', async () => {
    const other = await openGateway(async () => ({ status: 200, body: 'Another site' }));
    const { page } = await open(other.endpoint);
    const statuses = [];
    const network = await page.context().newCDPSession(page);
    await network.send('Network.enable');
    network.on('Network.responseReceivedExtraInfo', ({ statusCode }) => statuses.push(statusCode));

    await page.evaluate(
      ([console, aws]) =>
        Promise.allSettled([
          fetch(`${console}/api/snapshot`),
          fetch(`${console}/api/snapshot`, { mode: 'no-cors' }),
          fetch(aws, { method: 'POST', mode: 'no-cors', body: '{}' }),
        ]),
      [url, endpoint],
    );

    await expect.poll(() => statuses.filter((status) => status !== 200)).toEqual([403, 403, 403]);
    await other.close();
  });

  it('does not say "running" while a handler hangs', async () => {
    await view.badge().toBe('running');

    await send('a', reading(64, { waitMs: 3_600_000 }));

    await view.badge().toBe('slow or hung');
    await view.alerts().toMatch(/^Group \S+ has been in one call for \d+s.* timeout, 45s/);
    expect(view.errors).toEqual([]);
  });
});
