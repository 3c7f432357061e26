import { useEffect, useState } from 'preact/hooks';
import type { Failure, Health, Snapshot } from '../model.ts';
import { ask, NOT_CONNECTED } from './ask.ts';

const RETRY_MS = 1000;

/** The server holds a request for its health for up to a second. */
const HEALTH_TIMEOUT_MS = 4000;
/** Bundling a job blocks the server, which is no sign that it has been suspended. */
const BUNDLING_TIMEOUT_MS = 20_000;

export interface Reading {
  /** The last snapshot stays on show while a new one can't be had. */
  readonly snapshot?: Snapshot;
  readonly failure?: Failure;
}

export function useSnapshot(): Reading {
  const [reading, setReading] = useState<Reading>({});
  useRepeated(async () => {
    const reply = await ask<Snapshot>('/api/snapshot');
    setReading(({ snapshot }) => ('error' in reply ? { snapshot, failure: reply } : { snapshot: reply }));
    await sleep('error' in reply ? RETRY_MS : reply.refreshMs);
  });
  return reading;
}

export function useHealth(): Health | Failure | undefined {
  const [health, setHealth] = useState<Health | Failure>();
  let known: Health['phase'] | undefined;
  useRepeated(async () => {
    const timeoutMs = known === 'starting' || known === 'reloading' ? BUNDLING_TIMEOUT_MS : HEALTH_TIMEOUT_MS;
    const reply = await ask<Health>(`/api/health?known=${known ?? ''}`, timeoutMs);
    known = 'error' in reply ? undefined : reply.phase;
    setHealth(reply);
    if (reply === NOT_CONNECTED) await sleep(RETRY_MS);
  });
  return health;
}

/** Repeats the first render's step while the page is on screen, so that a forgotten tab reads nothing from AWS. */
function useRepeated(step: () => Promise<void>): void {
  useEffect(() => {
    const repeat = async (): Promise<void> => {
      for (;;) {
        while (document.hidden) await nextVisibilityChange();
        await step();
      }
    };
    void repeat();
  }, []);
}

function nextVisibilityChange(): Promise<unknown> {
  return new Promise((resolve) => document.addEventListener('visibilitychange', resolve, { once: true }));
}

function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}
