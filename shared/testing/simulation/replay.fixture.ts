import { describeGraph } from './graph.fixture.ts';

/** Runs a simulation. The first line of a failure names the seed and the cause, and its last lines are the graph. */
export async function runSeed(simulation, seed, flags = '') {
  try {
    return await simulation.run();
  } catch (cause) {
    const replay = `Replay it with "npm run soak -- ${seed} 1${flags}".`;
    const graph = describeGraph(simulation.graph);
    throw new Error(`Seed ${seed} failed. ${replay} ${cause.message}\n\nIts graph:\n${graph}\n`, { cause });
  }
}
