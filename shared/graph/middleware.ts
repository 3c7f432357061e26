import { DefinitionError, show } from '../errors/errors.ts';
import type { LambdaContext } from '../ports/functions.ts';

/** What middy gives each of a middleware's functions. */
export interface MiddlewareRequest {
  /** Names the job and the group. It holds no records, so a middleware that logs it gives nothing away. */
  readonly event: { readonly job: string; readonly group: string };
  /** What is set on this, handlers find in `ctx.lambda`. */
  context: LambdaContext;
  /** In `onError`, what was thrown. */
  readonly error?: unknown;
  /** Middy's place for what one middleware tells another. */
  readonly internal: Record<string, unknown>;
}

/** A middy middleware. `Request` is given only by one that is written against middy's own types. */
export interface Middleware<Request = MiddlewareRequest> {
  /** Runs before the group handles anything. It must return nothing, since middy takes a result for a reply. */
  readonly before?: (request: Request) => unknown;
  /** Runs once the group's work is committed. */
  readonly after?: (request: Request) => unknown;
  /** Runs when the invocation fails. It can't make the invocation succeed. */
  readonly onError?: (request: Request) => unknown;
}

const PHASES = ['before', 'after', 'onError'] as const;

export function checkMiddleware(middleware: unknown): void {
  const functions = PHASES.map((phase) => (middleware as Middleware | undefined)?.[phase]).filter(Boolean);
  if (functions.length > 0 && functions.every((fn) => typeof fn === 'function')) return;
  const remedy =
    typeof middleware === 'function'
      ? 'Call it, and pass what it returns.'
      : 'Give a middy middleware: an object with a before, after or onError function.';
  throw new DefinitionError(`The argument of use() is ${show(middleware)}. ${remedy}`);
}
