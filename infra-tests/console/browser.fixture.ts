import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, expect } from 'vitest';
import { EVENTUALLY } from '../e2e/command.fixture.ts';

export const MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>';
export const STATE = 'State and open windows';
export const WIDTHS = [640, 1024, 1440];

/** No name resolves, so the browser can reach nothing but the loopback address. */
const FLAGS = ['--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];

function findChromium() {
  const onPath = (process.env.PATH ?? '')
    .split(delimiter)
    .flatMap((folder) => ['chromium', 'chromium-browser', 'google-chrome'].map((name) => join(folder, name)));
  const found = process.env.CHROMIUM ?? onPath.find((path) => existsSync(path));
  if (found === undefined) throw new Error('This suite needs Chromium. Install it, or set CHROMIUM to its path.');
  return found;
}

/** Runs Chromium for as long as the current file's tests do, and gives a function that opens a console in it. */
export function useBrowser() {
  let browser;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: findChromium(), args: FLAGS });
  });
  afterAll(() => browser?.close());
  return async (url) => {
    const page = await browser.newPage({ viewport: { width: 1440, height: 800 } });
    const errors = [];
    page.on('pageerror', (error) => errors.push(error));
    await page.goto(url);
    return { page, errors, ...viewOf(page) };
  };
}

function viewOf(page) {
  const card = (name) => page.getByRole('region', { name, exact: true });
  const eventually = (read) => expect.poll(read, EVENTUALLY);
  const resize = (width) => page.setViewportSize({ width, height: 800 });
  const cellsOfRows = (rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent));
  return {
    card,
    resize,
    textOf: (name) => eventually(() => card(name).textContent()),
    rowsOf: (name) => eventually(() => card(name).locator('tbody tr').evaluateAll(cellsOfRows)),
    badge: () => eventually(() => page.getByRole('status').textContent()),
    alerts: () => eventually(async () => (await page.getByRole('alert').allTextContents()).join('\n')),
    showOutput: (name) => card('Outputs').getByRole('button', { name, exact: true }).click(),
    async lookUp(state, key) {
      await page.getByLabel('State or window').selectOption(state);
      await page.getByLabel('Key').fill(key);
      await page.getByRole('button', { name: 'Look up' }).click();
    },
    /** Takes pictures at each width, light and dark, if `SCREENSHOTS` names a folder for them. */
    async shoot(name) {
      const folder = process.env.SCREENSHOTS;
      for (const width of folder ? WIDTHS : []) {
        await resize(width);
        for (const colorScheme of ['dark', 'light']) {
          await page.emulateMedia({ colorScheme });
          await page.screenshot({ path: join(folder, `${name}-${width}-${colorScheme}.png`), fullPage: true });
        }
      }
    },
  };
}
