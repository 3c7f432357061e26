// Runs the simulator over a range of seeds: npm run soak -- [first seed] [how many] [--regions]
import { parseArgs } from 'node:util';
import { simulateRegions } from '../shared/testing/simulation/regions.fixture.ts';
import { simulate } from '../shared/testing/simulation/simulate.fixture.ts';

const { values, positionals } = parseArgs({ options: { regions: { type: 'boolean' } }, allowPositionals: true });
const [first = 0, count = 10_000] = positionals.map(Number);
const faults = new Map<string, number>();
const steps = new Map<string, number>();
const startedAt = performance.now();
let events = 0;
let failures = 0;

for (let seed = first; seed < first + count; seed++) {
  try {
    const trace = await (values.regions ? simulateRegions : simulate)(seed);
    events += trace.events;
    for (const [fault, times] of trace.faults) faults.set(fault, (faults.get(fault) ?? 0) + times);
    for (const [step, times] of trace.steps) steps.set(step, (steps.get(step) ?? 0) + times);
  } catch (error) {
    failures++;
    console.error(count === 1 ? error : (error as Error).message.split('\n')[0]);
  }
  if ((seed - first + 1) % 250 === 0) console.log(`${seed - first + 1} of ${count} seeds, ${failures} failed`);
}

const seconds = Math.round((performance.now() - startedAt) / 1000);
for (const counts of [faults, steps]) console.table(Object.fromEntries([...counts].sort()));
console.log(`${count} seeds from ${first}, ${events} events, ${failures} failed, in ${seconds} s`);
process.exitCode = failures > 0 ? 1 : 0;
