import { fileURLToPath } from 'node:url';
import { configDefaults, defineConfig } from 'vitest/config';

const source = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

/** These run large data sets, many faults or whole deployments, and `npm test` would not be quick with them. */
const LONG = [
  'bench/**/*.test.ts',
  'cli/commands/skip.test.ts',
  'functions/examples/{arrival,duckdb,flights,metering}.test.ts',
  'infra-tests/local/{scenarios,template-bundles}.test.ts',
  'shared/dead-letters/redrive-markers.test.ts',
  'shared/dispatch/{key-guard,quotas}.test.ts',
  'shared/roles/standby.test.ts',
  'shared/time/outages.test.ts',
  'shared/upgrade/rollbacks.test.ts',
  'testing/**/*.test.ts',
];

const exclude = [...configDefaults.exclude, ...LONG];

export default defineConfig({
  resolve: {
    alias: [
      { find: /^millrace$/, replacement: source('shared/api/index.ts') },
      { find: 'millrace/cdk', replacement: source('cdk/index.ts') },
      { find: 'millrace/client', replacement: source('shared/client/index.ts') },
      { find: 'millrace/testing', replacement: source('testing/index.ts') },
    ],
  },
  test: {
    // No test can reach a real account, whatever profile the machine has.
    env: {
      AWS_ACCESS_KEY_ID: 'local',
      AWS_SECRET_ACCESS_KEY: 'local',
      AWS_REGION: 'us-east-1',
      AWS_ENDPOINT_URL: 'http://127.0.0.1:1',
      AWS_EC2_METADATA_DISABLED: 'true',
      AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
      CDK_DISABLE_CLI_TELEMETRY: 'true',
      CDK_DISABLE_VERSION_CHECK: '1',
    },
    testTimeout: 120_000,
    hookTimeout: 120_000,
    maxWorkers: '100%', // The default leaves a core free, which is half of a small runner.
    // Files share a worker's modules, which are then loaded and optimised once. So no stub may outlive its test.
    isolate: false,
    restoreMocks: true,
    unstubEnvs: true,
    execArgv: ['--max-semi-space-size=32'], // The simulator makes much short-lived garbage.
    projects: [
      {
        extends: true,
        test: { name: 'unit', include: ['{cdk,cli,functions,shared,template}/**/*.test.ts'], exclude },
      },
      { extends: true, test: { name: 'local', include: ['infra-tests/local/**/*.test.ts'], exclude } },
      { extends: true, test: { name: 'long', include: LONG } },
      { extends: true, test: { name: 'e2e', include: ['infra-tests/e2e/**/*.test.ts'] } },
      // These build, deploy and test whole versions of Millrace.
      {
        extends: true,
        test: { name: 'releases', include: ['infra-tests/releases/**/*.test.ts'], testTimeout: 600_000 },
      },
      { extends: true, test: { name: 'console', include: ['infra-tests/console/**/*.test.ts'] } },
      { extends: true, test: { name: 'localstack', include: ['infra-tests/localstack/**/*.test.ts'] } },
      { extends: true, test: { name: 'deploy', include: ['infra-tests/deploy/**/*.test.ts'] } },
    ],
  },
});
