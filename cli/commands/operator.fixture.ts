// An operator's commands, run on a simulated job.

import { JobReader } from '../../shared/client/job-reader.ts';
import { readStatus } from '../../shared/client/status.ts';
import { readControl } from '../../shared/control/control.ts';
import { askForWindows } from '../deployed/open-windows.ts';
import { acceptLoss } from './accept-loss.ts';
import { redrive, remove } from './dead-letters/dead-letters.ts';
import { erase } from './erase.ts';
import { purge } from './purge.ts';
import { rewind } from './rewind.ts';
import { skip } from './skip.ts';
import { describeStatus } from './status.ts';

/** With `answer`, a person is at the terminal. */
function terminalOf(lines, answer) {
  const print = (...more) => lines.push(...more);
  return { print, note: print, warn: print, progress() {}, endProgress() {}, canAsk: Boolean(answer), confirm: answer };
}

/** The job retries and flushes while a command waits. */
export function operate(run) {
  const { world } = run;
  const sleep = async (ms) => {
    world.time += ms;
    await world.settle();
    await run.flush();
  };
  const invoke = (name, payload) =>
    world.settle(async () => {
      let reply: unknown;
      const call = async () => {
        reply = await world.functions.invoke(name, payload);
      };
      if (!(await world.retrier.retry(call))) throw run.failure();
      return reply;
    });
  const { changelog, state, streams } = world;
  const clock = { now: () => world.time, sleep };
  const job = {
    name: 'test',
    reader: new JobReader(world, 'test'),
    changelog,
    state,
    streams,
    clock,
    random: world.random,
  };
  const printed = [];
  const command = async (work, options, answer) => {
    printed.length = 0;
    const { control } = await readControl(state);
    await work({ ...job, control, functions: { invoke } }, options, terminalOf(printed, answer));
    await run.readDeadLetters();
    return printed.join('\n');
  };
  const json = () => readStatus(job.reader, job);
  return {
    printed,
    clock,
    json,
    status: async () => describeStatus(await json()).join('\n'),
    skip: (options = { yes: true }, answer = undefined) => command(skip, options, answer),
    acceptLoss: (options = { yes: true }, answer = undefined) => command(acceptLoss, options, answer),
    rewind: (options, answer = undefined) => command(rewind, options, answer),
    erase: (options, answer = undefined) => command(erase, options, answer),
    purge: (options, answer = undefined) => command(purge, options, answer),
    windows: (window, key) =>
      command(async (found) => printed.push(JSON.stringify(await askForWindows(found, window, key)))),
    redrive: (options = {}) => command(redrive, options),
    delete: (options, answer = undefined) => command(remove, options, answer),
  };
}
