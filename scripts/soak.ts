// Runs the simulator over a range of seeds: npm run soak -- [first seed] [how many] [--regions]
import { parseArgs } from 'node:util';
import { simulateRegions } from '../shared/testing/simulation/regions.fixture.ts';
import { simulate } from '../shared/testing/simulation/simulate.fixture.ts';

const { values, positionals } = parseArgs({ options: { regions: { type: 'boolean' } }, allowPositionals: true });
const [first = 0, count = 10_000] = positionals.map(Number);
const faults = new Map<string, number>();
const steps = new Map<string, number>();
const kinds = new Map<string, number>();
const startedAt = performance.now();
let events = 0;
let failures = 0;

for (let seed = first; seed < first + count; seed++) {
  try {
    const trace = await (values.regions ? simulateRegions : simulate)(seed);
    events += trace.events;
    addTo(faults, trace.faults);
    addTo(steps, trace.steps);
    addTo(kinds, trace.kinds);
  } catch (error) {
    failures++;
    console.error(count === 1 ? error : (error as Error).message.split('\n')[0]);
  }
  if ((seed - first + 1) % 250 === 0) console.log(`${seed - first + 1} of ${count} seeds, ${failures} failed`);
}

const seconds = Math.round((performance.now() - startedAt) / 1000);
for (const counts of [faults, steps, kinds]) console.table(Object.fromEntries([...counts].sort()));
console.log(`${count} seeds from ${first}, ${events} events, ${failures} failed, in ${seconds} s`);
process.exitCode = failures > 0 ? 1 : 0;

function addTo(totals: Map<string, number>, counts: Map<string, number>): void {
  for (const [name, times] of counts) totals.set(name, (totals.get(name) ?? 0) + times);
}
