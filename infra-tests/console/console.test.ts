import { setTimeout } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { EVENTUALLY } from '../e2e/command.fixture.ts';
import { order, startDev } from '../e2e/dev.fixture.ts';
import { MARKUP, STATE, useBrowser } from './browser.fixture.ts';

const SHOPS = ['north', 'harbour', 'market', 'station', 'airport'];

const open = useBrowser();

describe("the console of dev, with the template's job", () => {
  it('shows a job that is empty, then busy, then has dead letters, and is reloaded, suspended and restarted', async () => {
    const dev = await startDev();
    const { page, card, textOf, badge, rowsOf, lookUp, shoot, errors } = await open(dev.page);

    await textOf('Outputs').toContain('--input orders=FILE');
    await textOf('Groups').toMatch(/waiting for shardId-0+ of "orders".* no record/);
    await textOf('Dead letters').toContain('None.');
    expect(await card('Graph').locator('.box').allTextContents()).toEqual([
      'input · 0orders',
      'windowper-minute',
      'map',
      'output · 0minutes',
      'on',
    ]);
    expect(await card('Graph').locator('.edge').count()).toBe(4);
    await shoot('empty');

    const steps = process.env.SCREENSHOTS ? 45 : 4;
    let sent = 0;
    for (let step = 0; step < steps; step++) {
      const length = 250 + 5 * Math.round(30 * Math.sin(step / 4));
      await dev.send(...Array.from({ length }, (_, at) => order(SHOPS[at % 5], 250, 30 * step + (at * 30) / length)));
      sent += length;
      await setTimeout(1000);
    }
    await textOf('Graph').toContain(`input · ${sent.toLocaleString('en-US')}`);
    const minute = [
      'north',
      expect.stringMatching(/^2025-04-03T12:..:00.000Z$/),
      expect.stringMatching(/^\d+$/),
      expect.stringMatching(/0$/),
    ];
    await rowsOf('Outputs').toContainEqual([expect.stringMatching(/\d\d:\d\d:\d\d$/), ...minute]);
    expect(await card('Outputs').locator('th').allTextContents()).toEqual([
      'written',
      'shop',
      'minute',
      'orders',
      'cents',
    ]);
    await textOf('Throughput').toMatch(/in\/speak [1-9]/);
    await textOf('Groups').toMatch(/r1\S+2025-04-03T12:.*per-minute, from/);
    await lookUp('per-minute', 'north');
    await textOf(STATE).toContain('value.cents');
    await shoot('busy');
    await lookUp('takings', 'north');
    const answers = () => expect.poll(() => card(STATE).locator('pre').allTextContents(), EVENTUALLY);
    await answers().toEqual([String((sent / 5) * 250)]);

    await dev.send('{"shop":', { shop: MARKUP, cents: 'lots' }, order('north', 1, 0));
    await textOf('Dead letters').toContain('3 kept');
    expect((await card('Dead letters').locator('.pill').allTextContents()).sort()).toEqual([
      'decode',
      'late',
      'schema',
    ]);
    await textOf('Dead letters').toContain('too late for window "per-minute"');
    await textOf('Dead letters').toContain(JSON.stringify(MARKUP));
    await shoot('dead-letters');

    await dev.send(order(MARKUP, 1, 30 * steps), order('north', 1, 30 * steps + 120));
    await textOf('Outputs').toContain(MARKUP);
    expect(await page.locator('img').count()).toBe(0);
    expect(await page.title()).toBe('sales · Millrace');

    dev.edit('cents + order.cents', 'order.cents + cents');
    await badge().toBe('reloading');
    await badge().not.toBe('reloading');
    expect(await page.getByRole('alert').count()).toBe(0);
    await badge().toBe('running');

    process.kill(dev.pid, 'SIGSTOP');
    try {
      await badge().toBe('not responding');
      await answers().toEqual([]);
    } finally {
      process.kill(dev.pid, 'SIGCONT');
    }
    await badge().toBe('running');
    await answers().toEqual([String((sent / 5) * 250 + 2)]);

    dev.edit('partitions: 8', 'partitions: 3');
    await expect.poll(() => page.getByRole('alert').textContent(), EVENTUALLY).toMatch(/^Not reloaded.*partitions/);
    await shoot('refused');
    process.kill(dev.pid, 'SIGTERM');
    await badge().toBe('not connected');
    await answers().toEqual([]);

    await dev.ended;
    await startDev('--port', new URL(dev.page).port);
    await textOf(STATE).toContain('Nothing is stored for that key.');
    expect(errors).toEqual([]);
  });
});
