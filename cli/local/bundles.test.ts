import { execFileSync } from 'node:child_process';
import { expect, it } from 'vitest';
import delays from '../../functions/examples/delays.ts';
import { graphOf } from '../../shared/graph/graph.ts';
import { makePlan } from '../../shared/plan/make-plan.ts';
import { scratchFile, scratchFolder } from '../support/scratch.fixture.ts';
import { jobBundles } from './bundles.ts';

it("applies the bundling options, and finds an external package in the module's nearest node_modules", () => {
  const project = scratchFolder();
  scratchFile('node_modules/from-a-layer/index.js', "module.exports = 'outer';", project);
  scratchFile('node_modules/hoisted/index.js', "module.exports = 'hoisted';", project);
  scratchFile('app/node_modules/from-a-layer/index.js', "module.exports = 'inner';", project);
  scratchFile('app/query.sql', 'select 1', project);
  const source = `
    import layer from 'from-a-layer';
    import hoisted from 'hoisted';
    import query from './query.sql';
    console.log(JSON.stringify([layer, hoisted, query, FLAVOUR]));
    process.exit();
    export default undefined;`;
  const entry = scratchFile('app/job.ts', source, project);
  const bundling = {
    external: ['from-a-layer', 'hoisted', '@aws-sdk/*'],
    define: { FLAVOUR: '"liquorice"' },
    loader: { '.sql': 'text' },
  } as const;

  const bundle = jobBundles(entry, makePlan(graphOf(delays)), scratchFolder(), { bundling })('group');

  const printed = execFileSync(process.execPath, [bundle], { encoding: 'utf8', env: { MILLRACE_NAME: 'test' } });
  expect(JSON.parse(printed)).toEqual(['inner', 'hoisted', 'select 1', 'liquorice']);
});
