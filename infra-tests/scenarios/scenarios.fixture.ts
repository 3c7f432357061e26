// End-to-end scenarios, written as a user would write them: with nothing but the package's public names.
import { fileURLToPath } from 'node:url';
import { type TestDeployment, testDeployment } from 'millrace/testing';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import domainsJob from './ip-domains.fixture.ts';
import pagesJob from './top-pages.fixture.ts';
import regroupedJob from './top-pages-regrouped.fixture.ts';
import resizedJob from './top-pages-resized.fixture.ts';

const DEPLOY_MS = 900_000;

const entry = (name: string): string => fileURLToPath(new URL(`${name}.fixture.ts`, import.meta.url));

const views = (time: string, counts: Record<string, number>) =>
  Object.entries(counts).flatMap(([page, count]) =>
    Array.from({ length: count }, () => ({ page, at: `2025-04-03T${time}Z` })),
  );

const ranking = (time: string, counts: Record<string, number>) => ({
  from: `2025-04-03T${time}:00.000Z`,
  pages: Object.entries(counts).map(([page, views]) => ({ page, views })),
});

/** Without an endpoint, they run on the embedded stack. */
export function describeScenarios(title: string, endpoint?: string): void {
  describe(title, { timeout: DEPLOY_MS }, () => {
    it('enriches views in every group from a table that one of them was sent', async () => {
      const run = await testDeployment(domainsJob, { entry: entry('ip-domains'), endpoint });
      onTestFinished(run.destroy, DEPLOY_MS);
      // These keys fall in the four partitions.
      const pages = ['a', 'c', 'b', 'e'];

      await run.send('prefixes', [{ prefix: '198.51', domain: 'example.org' }]);
      expect(await run.get('domains', '198.51')).toBe('example.org');

      // Each group sees the write once it has passed through the feed, so views are sent until all have.
      const enrichedIn = (rows) =>
        new Set(rows.filter(({ domain }) => domain === 'example.org').map(({ page }) => page));
      const rows = await run.waitForOutput('enriched', async (rows) => {
        await run.send(
          'views',
          pages.map((page) => ({ page, ip: '198.51.100.7' })),
        );
        return enrichedIn(rows).size === pages.length;
      });

      expect(enrichedIn(rows)).toEqual(new Set(pages));
    });

    // Each of these builds on the one before.
    describe('of one job with a shuffle', () => {
      let run: TestDeployment;
      const rankingFrom = async (time) => {
        const isWanted = ({ from }) => from.includes(`T${time}`);
        return (await run.waitForOutput('top', (rows) => rows.some(isWanted))).find(isWanted);
      };

      beforeAll(async () => {
        run = await testDeployment(pagesJob, { entry: entry('top-pages'), endpoint });
      }, DEPLOY_MS);
      afterAll(() => run?.destroy(), DEPLOY_MS);

      it('ranks pages', async () => {
        await run.send('views', [...views('10:01:00', { a: 1, b: 3, c: 2, e: 4 }), ...views('11:04:59', { last: 1 })]);

        expect(await run.get('total', 'e')).toBe(4);
        expect(await rankingFrom('10:00')).toEqual(ranking('10:00', { e: 4, b: 3, c: 2, a: 1 }));
      });

      it('closes the last window by the schedule, with no further record', async () => {
        expect(await rankingFrom('11:00')).toEqual(ranking('11:00', { last: 1 }));
      });

      it('keeps bad and late records as dead letters', async () => {
        await run.send('views', [{ page: 7 }, { page: 'a', at: 'noon' }, ...views('10:01:00', { a: 1 })]);

        const letters = await run.deadLetters();

        expect(letters.map(({ reason }) => reason).sort()).toEqual(['late', 'schema', 'time']);
      });

      it("keeps a window's counts through a deploy that regroups the job, and one that is refused", async () => {
        await run.send('views', views('12:00:00', { a: 1, b: 2, c: 3, e: 4 }));

        await run.upgrade(regroupedJob, { entry: entry('top-pages-regrouped') });
        await expect(run.upgrade(resizedJob, { entry: entry('top-pages-resized') })).rejects.toThrow(/"per-page"/);
        await run.send('views', [...views('12:04:59', { a: 9, b: 5 }), ...views('13:00:00', { next: 1 })]);

        expect(await rankingFrom('12:00')).toEqual(ranking('12:00', { a: 10, b: 7, e: 4, c: 3 }));
      });
    });
  });
}
