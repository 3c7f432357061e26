import type { Failure } from '../model.ts';

export const NOT_CONNECTED: Failure = {
  error:
    'The console\'s process has stopped. Start "millrace dev" or "millrace console" again, and this page will carry on.',
};

export const NOT_RESPONDING: Failure = {
  error:
    "The console's process is not responding. It may be suspended, as after Ctrl-Z, or held by a debugger. This page will carry on when it does.",
};

export async function ask<T>(path: string, timeoutMs?: number): Promise<T | Failure> {
  const signal = timeoutMs === undefined ? undefined : AbortSignal.timeout(timeoutMs);
  try {
    return await (await fetch(path, { signal })).json();
  } catch {
    return signal?.aborted ? NOT_RESPONDING : NOT_CONNECTED;
  }
}
