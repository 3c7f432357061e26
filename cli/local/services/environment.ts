import { devNull } from 'node:os';

/** How an AWS SDK client reaches a local region. */
export interface LocalConfig {
  readonly endpoint: string;
  readonly region: string;
  readonly credentials: { readonly accessKeyId: string; readonly secretAccessKey: string };
}

export const LOOPBACK = '127.0.0.1';

/** The deployment that `run` and `dev` make. */
export const LOCAL_NAME = 'local';
export const DEV_CONSOLE_PORT = 4580;
export const DEV_AWS_PORT = 4581;
/** It differs from dev's, so that both can run, and a tab that was left open on one never shows the other's job. */
export const CONSOLE_PORT = 4582;

export function localConfig(endpoint: string, region = 'us-east-1'): LocalConfig {
  return { endpoint, region, credentials: { accessKeyId: 'local', secretAccessKey: 'local' } };
}

export type Variables = Readonly<Record<string, string>>;

export function isAwsVariable(name: string): boolean {
  return /^AWS_/i.test(name);
}

/** With these and no other `AWS_` variables, an SDK finds only the local region, and no real credentials. */
export function awsVariables({ endpoint, region, credentials }: LocalConfig): Variables {
  return {
    AWS_ENDPOINT_URL: endpoint,
    AWS_REGION: region,
    AWS_DEFAULT_REGION: region,
    AWS_ACCESS_KEY_ID: credentials.accessKeyId,
    AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
    AWS_CONFIG_FILE: devNull,
    AWS_SHARED_CREDENTIALS_FILE: devNull,
    AWS_EC2_METADATA_DISABLED: 'true',
    // The notice concerns this machine's Node, not Lambda's, and every sandbox would repeat it.
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
  };
}

/**
 * Cuts this process off from the user's AWS settings. It loads the handler module, which may make clients of its own,
 * and even a client with an endpoint and credentials obeys variables such as `AWS_USE_FIPS_ENDPOINT`.
 */
export function confineProcess(config: LocalConfig): void {
  for (const name of Object.keys(process.env).filter(isAwsVariable)) delete process.env[name];
  Object.assign(process.env, awsVariables(config));
}

/** What a process needs to find programs and temporary space. Windows also needs `SystemRoot` to open a socket. */
const INHERITED = ['PATH', 'TMPDIR', 'TEMP', 'TMP', 'SystemRoot'];

/** What every sandbox starts with. The rest of the user's environment stays out, as it would on Lambda. */
export function sandboxVariables(config: LocalConfig): Variables {
  const inherited = INHERITED.flatMap((name) => (process.env[name] === undefined ? [] : [[name, process.env[name]]]));
  return { ...Object.fromEntries(inherited), TZ: 'UTC', LANG: 'en_US.UTF-8', ...awsVariables(config) };
}
