import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { scratchFile, scratchFolder } from '../support/scratch.fixture.ts';
import { loadBundling } from './load-bundling.ts';
import { loadJob } from './load-job.ts';

describe('the file of --bundling', () => {
  it('may be JSON', async () => {
    const options = { external: ['sharp'], loader: { '.sql': 'text' } };

    expect(await loadBundling(scratchFile('bundling.json', JSON.stringify(options)))).toEqual(options);
  });

  it('may be a module that makes a path from its own', async () => {
    const source = `
      import type { BundlingOptions } from 'millrace/cdk';
      export default { tsconfig: import.meta.dirname + '/tsconfig.json' } satisfies BundlingOptions;`;
    const path = scratchFile('bundling.ts', source);

    expect(await loadBundling(path)).toEqual({ tsconfig: join(dirname(path), 'tsconfig.json') });
  });

  it.each([
    ['export const bundling = {};', 'bundling.ts has no default export'],
    ['export default { minify: true };', 'has no option "minify". Its options are external, define, loader, tsconfig'],
    ["export default { external: 'sharp' };", 'external is "sharp". Give an array'],
    ['export default {', 'bundling.ts:1:17: Expected identifier'],
  ])('is refused if it holds %j', async (source, message) => {
    await expect(loadBundling(scratchFile('bundling.ts', source))).rejects.toThrow(message);
  });
});

describe('a handler module that needs bundling options', () => {
  const bundling = { external: ['from-a-layer'], define: { PARTITIONS: '3' }, loader: { '.sql': 'text' } } as const;

  function writeJob(project: string): string {
    const source = `
      import input from './input.sql';
      import name from 'from-a-layer';
      import { defineJob } from 'millrace';
      const job = defineJob(name, { partitions: PARTITIONS });
      job.input(input).to(job.output('echoes'));
      export default job;`;
    scratchFile('input.sql', 'orders', project);
    return scratchFile('job.ts', source, project);
  }

  it('is loaded with them', async () => {
    const project = scratchFolder();
    scratchFile('node_modules/from-a-layer/index.js', "module.exports = 'layered';", project);

    const { plan } = await loadJob(writeJob(project), bundling);

    expect(plan).toMatchObject({ job: 'layered', partitions: 3, inputs: [{ name: 'orders' }] });
  });

  it('is refused without them, with the flag to give', async () => {
    await expect(loadJob(writeJob(scratchFolder()))).rejects.toThrow(/No loader .* --bundling FILE\.$/);
  });

  it('names an external package that is not installed', async () => {
    await expect(loadJob(writeJob(scratchFolder()), bundling)).rejects.toThrow('needs the package "from-a-layer"');
  });
});
