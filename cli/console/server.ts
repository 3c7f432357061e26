import { setTimeout } from 'node:timers/promises';
import { failedWith } from '../../shared/adapters/aws/errors.ts';
import { DefinitionError, messageOf } from '../../shared/errors/errors.ts';
import type { Gateway, HttpReply, HttpRequest, Service } from '../local/services/gateway.ts';
import { listen } from '../local/services/listen.ts';
import { UsageError } from '../support/errors.ts';
import { span } from '../terminal/text.ts';
import { answerLookUp } from './answer.ts';
import type { Failure, Health } from './model.ts';
import { pageFiles } from './page-files.ts';
import { SnapshotReader } from './snapshot.ts';
import type { ConsoleSource } from './source.ts';

const HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; frame-ancestors 'none'",
  'cross-origin-resource-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-store',
};

/** The SDK tries for most of a minute before it calls AWS unreachable, and the page must not look live meanwhile. */
const SLOW_READ_MS = 8000;

const HEALTH_HELD_MS = 1000;
const HEALTH_CHECKED_EVERY_MS = 20;

const BAD_CREDENTIALS = ['CredentialsProviderError', 'ExpiredTokenException', 'UnrecognizedClientException'];

/** Serves the page and its API on the loopback address. No request changes the job. */
export function openConsole(source: ConsoleSource, port: number): Promise<Gateway> {
  return listen('--port', consoleService(source), { port, admits: isSameOrigin });
}

/** Checking the host stops a site that has pointed its own name at the loopback address. */
function isSameOrigin({ headers }: HttpRequest): boolean {
  const { host = '', origin = `http://${host}`, 'sec-fetch-site': site = 'none' } = headers;
  const isOurs = origin === `http://${host}` && (site === 'none' || site === 'same-origin');
  return isOurs && /^(127\.0\.0\.1|localhost)(:\d+)?$/.test(host);
}

function consoleService(source: ConsoleSource): Service {
  const files = new Map(pageFiles().map(({ path, type, text }) => [path, reply(200, type, text)]));
  const snapshots = new SnapshotReader(source);
  return async ({ method, url }) => {
    const { pathname, searchParams: query } = new URL(url, 'http://console');
    if (method !== 'GET') return { status: 405, headers: { ...HEADERS, allow: 'GET' } };
    try {
      switch (pathname) {
        case '/api/snapshot':
          return json(200, await snapshots.read());
        case '/api/state':
          return json(
            200,
            await answerLookUp(await source.findJob(), query.get('state') ?? '', query.get('key') ?? undefined),
          );
        case '/api/health':
          return json(200, await nextHealth(() => healthOf(source, snapshots), query.get('known')));
        default:
          return files.get(pathname) ?? { status: 404, headers: HEADERS };
      }
    } catch (error) {
      const isMisuse = error instanceof UsageError || error instanceof DefinitionError;
      return json(isMisuse ? 400 : 503, failureOf(error));
    }
  };
}

function healthOf({ host }: ConsoleSource, { busyMs }: SnapshotReader): Health {
  if (host) return host.health;
  if (busyMs < SLOW_READ_MS) return { phase: 'running' };
  const explanation = `The console has waited ${span(busyMs)} for AWS to answer. If that lasts, check the network.`;
  return { phase: 'waiting', explanation };
}

/** Waits a moment for the phase to change. A reload soon blocks this process, so the page must hear of it at once. */
async function nextHealth(read: () => Health, knownPhase: string | null): Promise<Health> {
  const endsAt = performance.now() + HEALTH_HELD_MS;
  while (read().phase === knownPhase && performance.now() < endsAt) await setTimeout(HEALTH_CHECKED_EVERY_MS);
  return read();
}

function failureOf(error: unknown): Failure {
  if (!BAD_CREDENTIALS.some((code) => failedWith(error, code))) return { error: messageOf(error) };
  // The SDK renews a session by itself, but reads keys from the environment or a file only once.
  const restart = 'If the page does not recover after that, start "millrace console" again.';
  return { error: `Your AWS credentials have expired or are not valid. ${messageOf(error)} ${restart}` };
}

function json(status: number, value: object): HttpReply {
  return reply(status, 'application/json', JSON.stringify(value));
}

function reply(status: number, type: string, body: string): HttpReply {
  return { status, headers: { ...HEADERS, 'content-type': `${type}; charset=utf-8` }, body };
}
