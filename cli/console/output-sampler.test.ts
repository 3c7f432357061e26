import { describe, expect, it, vi } from 'vitest';
import { defineJob } from '../../shared/api/index.ts';
import { readControl } from '../../shared/control/control.ts';
import { range, start } from '../../shared/testing/scenario.fixture.ts';
import { OutputSampler } from './output-sampler.ts';

async function deployed() {
  const job = defineJob('copies', { partitions: 1 });
  const numbers = job.input('numbers', { key: () => 'k' });
  numbers.to(job.output('all'));
  numbers.filter((n) => n === 0).to(job.output('zeros'));
  const run = await start(job);
  const { world } = run;
  const { control } = await readControl(world.state);
  const found = { control, streams: world.streams, clock: { now: () => world.time } };
  const sampler = new OutputSampler();
  const read = async (given = found) => {
    const { rows, notes } = await sampler.read(given);
    const textsOf = (name) => rows.filter(({ output }) => output === name).map(({ text }) => text);
    return { all: textsOf('all'), zeros: textsOf('zeros'), notes: Object.fromEntries(notes) };
  };
  return { run, world, found, read };
}

describe("reading a deployed job's outputs", () => {
  it('gives each record once, newest first, and says when an output has none', async () => {
    const { run, read } = await deployed();
    await run.send('numbers', [1, 2]);
    await read();
    await run.send('numbers', [3]);

    expect(await read()).toEqual({
      all: ['3', '2', '1'],
      zeros: [],
      notes: { zeros: expect.stringContaining('last hour') },
    });
  });

  it("skips a backlog and says so, and keeps a quiet output's records", async () => {
    const { run, world, read } = await deployed();
    await run.send('numbers', range(1000));
    world.time += 60_000;
    await run.send('numbers', [1000]);
    await read();

    const { all, zeros, notes } = await read();

    expect(all.slice(0, 2)).toEqual(['1000', '199']);
    expect(zeros).toEqual(['0']);
    expect(notes).toEqual({ all: expect.stringContaining('This is a sample') });
  });

  it('passes over an output with no stream, and names the cause for one that it may not read', async () => {
    const { world, found, read } = await deployed();
    const { deployment } = found.control;
    const { all: _, ...streams } = deployment.streams;
    const listShards = vi.spyOn(world.streams, 'listShards').mockRejectedValue(new Error('Access is denied.'));

    const { notes } = await read({ ...found, control: { deployment: { ...deployment, streams } } });

    expect(notes).toEqual({ zeros: 'Access is denied.' });
    expect(listShards.mock.calls).toEqual([[streams.zeros]]);
  });
});
