import middy, { type MiddlewareObj } from '@middy/core';
import { messageOf } from '../errors/errors.ts';
import type { JobGraph } from '../graph/graph.ts';
import type { LambdaContext } from '../ports/functions.ts';

/**
 * Runs a job's middleware around a group's work. A caller acknowledges records on the strength of the group's reply, so
 * a middleware can fail an invocation, but can neither answer for the group nor hide its failure.
 */
export class MiddlewareChain {
  /** The context of the invocation that is under way, as the middleware has left it. */
  context!: LambdaContext;
  readonly #graph: JobGraph;
  readonly #group: string;

  constructor(graph: JobGraph, group: string) {
    this.#graph = graph;
    this.#group = group;
  }

  async around<T>(context: LambdaContext, work: () => Promise<T>): Promise<T> {
    const { name: job, middleware } = this.#graph;
    this.context = context;
    if (middleware.length === 0) return work();

    let working: Promise<T> | undefined;
    let failure: { readonly cause: unknown } | undefined;
    // The group watches its own deadline, and middy's early time-out would abandon it in mid-step.
    const handler = middy({ timeoutEarlyInMillis: 0 })
      .use(middleware as MiddlewareObj[])
      .handler(async (_event, changed) => {
        this.context = changed as unknown as LambdaContext;
        working = work();
        await working;
      });
    try {
      await handler({ job, group: this.#group }, context as never);
    } catch (cause) {
      failure = { cause: unwrapped(cause) };
    }

    const reply = await working;
    if (failure) throw new Error(`A middleware of job "${job}" threw: ${messageOf(failure.cause)}`, failure);
    if (working === undefined) throw endedEarly(job);
    return reply as T;
  }
}

/** Middy's own middleware says only "Failed to resolve internal values", and lists the real errors in its cause. */
function unwrapped(error: unknown): unknown {
  const { data } = Object((Object(error) as Error).cause) as { data?: unknown };
  return Array.isArray(data) && data[0] instanceof Error ? data[0] : error;
}

function endedEarly(job: string): Error {
  return new Error(
    `A middleware of job "${job}" answered in place of the handlers, so the records wait. Middy ends an invocation ` +
      'when "before" or "onError" returns a value. Make it return nothing.',
  );
}
