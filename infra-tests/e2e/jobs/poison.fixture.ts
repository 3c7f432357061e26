// Echoes each value, unless it names a way to bring its sandbox down.
import { setTimeout } from 'node:timers/promises';
import { defineJob } from 'millrace';

const job = defineJob('poison', { partitions: 1, timeout: '2s' });
const echoed = job.output<string>('echoed');

const POISONS: Record<string, () => unknown> = {
  hang: () => new Promise(() => undefined),
  'out of memory': () => {
    const hoard = [];
    for (;;) hoard.push(new Array(30_000_000).fill(0.5));
  },
  loop: async () => {
    await setTimeout(1);
    for (;;);
  },
  exit: () => process.exit(3),
  'unhandled rejection': () => void Promise.reject(new Error('Nothing awaits this.')),
};

job.input<string>('values').on(async (value, ctx) => {
  ctx.emit(echoed, value);
  if (value === 'missing await') void setTimeout(0).then(() => ctx.emit(echoed, 'too late'));
  if (value === 'last') await setTimeout(20);
  await POISONS[value]?.();
});

export default job;
