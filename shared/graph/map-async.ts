import { DefinitionError, show } from '../errors/errors.ts';
import { checkFunction, checkOptions } from './checks.ts';
import type { Context } from './context.ts';
import { checkedTimeout, type Duration, MAX_TIMEOUT_MS } from './duration.ts';

/** What the function of a `mapAsync` knows. Many run at once, so it has no state and can't emit. */
export interface AsyncContext extends Pick<Context, 'key' | 'time' | 'id' | 'log' | 'lambda'> {
  /** Aborted when the call times out, or its invocation ends. Pass it to `fetch` or to your client. */
  readonly signal: AbortSignal;
}

/** Options of `mapAsync`. */
export interface MapAsyncOptions {
  /** The most calls that each group makes at once. 10 by default. */
  readonly concurrency?: number;
  /** A value whose call takes longer is a dead letter. By default `'10s'`, or the job's `timeout` if that is less. */
  readonly timeout?: Duration;
  /**
   * Names the values that wait for their calls, and their dead letters. By default it is made from the name of what
   * comes before, as in `orders.mapAsync`.
   */
  readonly name?: string;
}

export interface MapAsyncDefinition {
  readonly kind: 'mapAsync';
  /** One that was made for it changes while the module loads, as others are added after the same source. */
  name: string;
  readonly isNamed: boolean;
  /** The name of the input, `keyBy` or operator that it follows. */
  readonly source: string;
  readonly call: (value: unknown, ctx: AsyncContext) => unknown;
  readonly concurrency: number;
  readonly timeoutMs: number;
}

const DEFAULT_TIMEOUT_MS = 10_000;

/** Leaves room for the suffix, within the length of any name. */
const MAX_SOURCE_LENGTH = 44;

export function defineMapAsync(
  source: string,
  call: MapAsyncDefinition['call'],
  options: MapAsyncOptions,
  jobTimeoutMs = MAX_TIMEOUT_MS,
): MapAsyncDefinition {
  const owner = `The mapAsync after "${source}"`;
  checkFunction(call, 'The argument of mapAsync()');
  checkOptions(options, ['concurrency', 'timeout', 'name'], owner);
  const { concurrency = 10, timeout = `${Math.min(DEFAULT_TIMEOUT_MS, jobTimeoutMs)}ms`, name } = options;
  if (!Number.isSafeInteger(concurrency) || concurrency < 1) {
    throw new DefinitionError(`${owner}: concurrency is ${show(concurrency)}. Give a whole number above zero.`);
  }
  const timeoutMs = checkedTimeout(timeout, owner);
  const stem = source.slice(0, MAX_SOURCE_LENGTH);
  const isNamed = name !== undefined;
  return { kind: 'mapAsync', name: name ?? `${stem}.mapAsync`, isNamed, source: stem, call, concurrency, timeoutMs };
}

/**
 * Names several that follow one source. Each name tells how many there are, so a deploy that adds or removes one can't
 * hand a waiting value to another's function.
 */
export function numberSiblings(siblings: readonly MapAsyncDefinition[]): void {
  for (const [at, sibling] of siblings.entries()) {
    if (!sibling.isNamed) sibling.name = `${sibling.source}.mapAsync-${at + 1}-of-${siblings.length}`;
  }
}
