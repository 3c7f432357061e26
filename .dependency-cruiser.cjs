const TEST_CODE = '\\.(contract|fixture)\\.ts$';

/** The folders of `shared`, from the top down. docs/architecture.md says what each is for. */
const LAYERS = `
  testing client api adapters
  roles regions snapshot restore upgrade dispatch
  runtime operators
  dead-letters shuffle shared-store output
  ingest supervision stalls time sources
  state log control lsm
  protocol formats deploy plan values graph
  async ports errors
`
  .trim()
  .split(/\s+/);

/** The folders of `cli`, from the top down. `main.ts` and `millrace.ts` are above them all. */
const CLI_LAYERS = `
  program commands console status deployed cost
  local local/lambda local/mappings local/services
  input terminal support
`
  .trim()
  .split(/\s+/);

const folders = (root, names) => `^${root}/(${names.join('|')})/`;

/** Each folder may import itself and those below it, so one that is not listed can be imported by none. */
const layerRules = (root, layers) =>
  layers.map((layer, at) => ({
    name: `${root}/${layer}-imports-only-folders-below-it`,
    severity: 'error',
    from: { path: folders(root, [layer]) },
    to: { path: `^${root}/`, pathNot: folders(root, layers.slice(at)) },
  }));

/** @type {import('dependency-cruiser').IConfiguration} */
module.exports = {
  forbidden: [
    ...layerRules('shared', LAYERS),
    ...layerRules('cli', CLI_LAYERS),
    {
      name: 'a-command-folder-imports-no-other-command',
      severity: 'error',
      from: { path: '^cli/commands/([^/]+)/' },
      to: { path: '^cli/commands/', pathNot: '^cli/commands/$1/' },
    },
    {
      name: 'shared-stands-alone',
      severity: 'error',
      from: { path: '^shared/' },
      to: { path: '^(cdk|cli|functions|testing)/' },
    },
    {
      name: 'outer-folders-import-only-shared',
      severity: 'error',
      from: { path: '^(cdk|cli|functions)/', pathNot: ['^(cdk/(app\\.ts|examples/)|functions/examples/)', TEST_CODE] },
      to: { path: '^(cdk|cli|functions|testing)/', pathNot: '^$1/' },
    },
    {
      name: 'only-the-aws-adapters-import-aws',
      severity: 'error',
      from: { path: '^shared/', pathNot: ['^shared/adapters/aws/', TEST_CODE] },
      to: { path: 'node_modules/(@aws-|@smithy/|aws-)' },
    },
    {
      name: 'handler-modules-and-clients-bundle-no-engine',
      severity: 'error',
      from: { path: '^shared/(api|client)/' },
      to: { path: folders('shared', ['roles', 'dispatch', 'runtime']), reachable: true },
    },
    {
      name: 'handler-modules-bundle-no-operator',
      severity: 'error',
      from: { path: '^shared/api/' },
      to: { path: folders('shared', ['operators']), reachable: true },
    },
    { name: 'no-cycles', severity: 'error', from: {}, to: { circular: true } },
    { name: 'every-import-resolves', severity: 'error', from: {}, to: { couldNotResolve: true } },
  ],
  options: {
    // A test may use any folder, but a fixture that needs the simulator must live with it.
    exclude: '\\.test\\.ts$',
    doNotFollow: 'node_modules',
    tsConfig: { fileName: 'tsconfig.json' },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'node', 'default', 'types'] },
  },
};
