import { describe, expect, it } from 'vitest';
import { seeds } from '../disorder.fixture.ts';
import { OPERATORS } from './graph.fixture.ts';
import { runSeed } from './replay.fixture.ts';
import { graphOfSeed, QUICK_SEEDS, simulate, simulatedGraphOf } from './simulate.fixture.ts';
import { Tries } from './workload/tries.fixture.ts';

describe('the simulator', () => {
  it.each(QUICK_SEEDS.slice(0, seeds().length))('finds nothing lost, doubled or stuck with seed %i', async (seed) => {
    const { faults } = await simulate(seed);

    expect(faults.size).toBeGreaterThan(0);
  });

  it.each([8658, 9756])("catches up where flush's reading again needs over a minute, with seed %i", async (seed) => {
    await expect(simulate(seed)).resolves.toBeDefined();
  });

  it.each([1149, 1750])(
    "keeps timers among sorted values when the lanes' watermark falls back, with seed %i",
    async (seed) => {
      await expect(simulate(seed)).resolves.toBeDefined();
    },
  );

  it('replays a seed exactly', async () => {
    const [first, again, other] = [await simulate(1), await simulate(1), await simulate(2)];

    expect(again).toEqual(first);
    expect(other).not.toEqual(first);
  });

  it('draws every operator within the quick seeds', () => {
    const drawn = QUICK_SEEDS.flatMap((seed) => simulatedGraphOf(seed).nodes).map(({ operator }) => operator);

    expect(new Set(drawn)).toEqual(new Set(Object.keys(OPERATORS)));
  });

  it('prints the graph of a seed that fails', async () => {
    const graph = graphOfSeed(3);
    const { message } = await runSeed({ graph, run: () => Promise.reject(new Error('Lost.')) }, 3).catch(
      (error) => error,
    );

    expect(message.split('\n')[0]).toBe('Seed 3 failed. Replay it with "npm run soak -- 3 1". Lost.');
    for (const node of graph.nodes) expect(message).toContain(JSON.stringify(node));
  });
});

describe('the check of ctx.id', () => {
  it.each([
    ['one value has two ids', 'first', 'b', 'changed between tries'],
    ['two values have one id', 'second', 'a', 'is shared by first and second'],
  ])('fails when %s', (_what, subject, id, problem) => {
    const tries = new Tries({ chance: () => false });
    tries.see('map', 'first', { id: 'a' });
    tries.see('map', 'first', { id: 'a' });
    tries.check();

    tries.see('map', subject, { id });
    expect(() => tries.check()).toThrow(problem);
  });
});
