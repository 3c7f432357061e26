import { describe, expect, it } from 'vitest';
import { defineJob } from '../../api/index.ts';
import { foldNow, range, start, viewOf } from '../../testing/scenario.fixture.ts';
import { Seeded } from '../../testing/seeded.ts';

const TTL = 300;
const MAX_DELAY = 200;

/** Each step changes the collection, reads it, and may then throw. */
function stepper(kind) {
  const job = defineJob('scans', { partitions: 1 });
  const handle = job[kind]('s', { ttl: `${TTL}ms` });
  job
    .input('steps', { key: (step) => step.key, time: (step) => step.time, maxDelay: `${MAX_DELAY}ms` })
    .map(async ({ added, removed, fails }, ctx) => {
      const state = ctx.state(handle);
      if (kind === 'setState') for (const member of removed) state.delete(member);
      else if (removed.length > 55) state.clear();
      for (const member of added) kind === 'setState' ? state.add(member) : state.append(member);
      const result = [await state.size(), await state.values().toArray()];
      if (fails) throw new Error('Undone.');
      return result;
    })
    .to(job.output('results'));
  return job;
}

function changed(kind, entries, { added, removed }, expiry) {
  const isSet = kind === 'setState';
  const kept = entries.filter(({ member }) =>
    isSet ? ![...removed, ...added].includes(member) : removed.length <= 55,
  );
  const all = [...kept, ...(isSet ? [...new Set(added)] : added).map((member) => ({ member, expiry }))];
  return isSet ? all.sort((a, b) => a.member - b.member) : all;
}

describe.each(['setState', 'listState'])('a %s with a ttl', (kind) => {
  it.each(range(Number(process.env.SEEDS ?? 5)))(
    'agrees with a model under deletions, disorder, undoing, folds and crashes, with seed %i',
    async (seed) => {
      const random = new Seeded(seed);
      const run = await start(stepper(kind), { cacheBytes: random.pick([undefined, 100_000]) });
      const model = { a: [], b: [] };
      const expected = [];
      const members = () => range(random.between(0, 60), random.between(1000, 1300));
      const pace = random.pick([1, 10, 40]);
      let greatest = 0;

      for (const batch of range(12)) {
        const steps = range(10, batch * 10).map((n) => ({
          key: random.pick(['a', 'a', 'b']),
          time: 1000 + n * pace - random.between(0, 250),
          added: members(),
          removed: members(),
          fails: random.chance(0.2),
        }));
        for (const step of steps) {
          const now = Math.max(step.time, greatest - MAX_DELAY);
          greatest = Math.max(greatest, step.time);
          if (step.fails) continue;
          model[step.key] = changed(kind, model[step.key], step, now + TTL);
          const live = model[step.key].filter(({ expiry }) => expiry > now).map(({ member }) => member);
          expected.push([live.length, live]);
        }
        await run.send('steps', steps);
        if (random.chance(0.5)) await foldNow(run);
        if (random.chance(0.15)) await run.crash();
      }

      expect(run.output('results')).toEqual(expected);
    },
  );
});

describe('large lists that are cleared', () => {
  it('come back whole if that is undone, and leave few holes in the files beneath', async () => {
    const job = defineJob('holes', { partitions: 1 });
    const list = job.listState('list');
    job
      .input('steps', { key: ({ key }) => `k${key}` })
      .map(async ({ appends = 0, clears, fails }, ctx) => {
        for (const n of range(appends)) ctx.state(list).append(appends === 1 ? 'x'.repeat(500) : n);
        if (clears) ctx.state(list).clear();
        const { length } = await ctx.state(list).values().toArray();
        if (fails) throw new Error('Undone.');
        return length;
      })
      .to(job.output('lengths'));
    const run = await start(job);
    const each = (keys, step) =>
      run.send(
        'steps',
        keys.map((key) => ({ key, ...step })),
      );
    await each(range(150), { appends: 1 });
    await foldNow(run);

    await each([100], { appends: 600, clears: true, fails: true });
    await each(range(70), { appends: 600, clears: true });
    await foldNow(run);
    await each(range(150), {});

    expect(run.output('lengths').slice(-150)).toEqual(range(150).map((key) => (key < 70 ? 0 : 1)));
    const files = [...(await viewOf(run)).task(0).store.segments()].flatMap(({ runs }) => runs.flat());
    expect(files.flatMap(({ holes = [] }) => holes).length).toBeLessThanOrEqual(64);
  });
});
