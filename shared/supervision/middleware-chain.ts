import middy, { type MiddlewareObj } from '@middy/core';
import { messageOf } from '../errors/errors.ts';
import { type JobGraph, timeoutOf } from '../graph/graph.ts';
import type { LambdaContext } from '../ports/functions.ts';
import type { Watchdog } from '../ports/watchdog.ts';

/** A middleware is given up on while there is still time to say so. */
const SHARE_OF_TIME_LEFT = 0.9;

/**
 * Runs a job's middleware around a group's work. A caller acknowledges records on the strength of the group's reply, so
 * a middleware can fail an invocation, but can neither answer for the group nor hide its failure.
 */
export class MiddlewareChain {
  /** The context of the invocation that is under way, as the middleware has left it. */
  context!: LambdaContext;
  readonly #watchdog: Watchdog;
  readonly #graph: JobGraph;
  readonly #group: string;

  constructor(watchdog: Watchdog, graph: JobGraph, group: string) {
    this.#watchdog = watchdog;
    this.#graph = graph;
    this.#group = group;
  }

  async around<T>(context: LambdaContext, work: () => Promise<T>): Promise<T> {
    this.context = context;
    if (this.#graph.middleware.length === 0) return work();

    const invocation = new MiddyInvocation(this.#graph, this.#group, context);
    this.context = await this.#inTime(invocation.begin(), context);
    const working = work();
    await working.catch(() => undefined);
    try {
      await this.#inTime(invocation.end(working), context);
    } catch (error) {
      // The group's own error says what the job is stuck on, so it comes before a middleware's.
      await working;
      throw error;
    }
    return working;
  }

  /** Left to Lambda's time-out, a middleware that hangs would be taken for a value that does. */
  async #inTime<T>(phase: Promise<T>, context: LambdaContext): Promise<T> {
    const limitMs = Math.min(
      timeoutOf(this.#graph),
      Math.ceil(context.getRemainingTimeInMillis() * SHARE_OF_TIME_LEFT),
    );
    const message =
      `A middleware of job "${this.#graph.name}" did not return within ${limitMs} ms, so the records wait. ` +
      'Check that the function can reach what the middleware calls.';
    let cancelAlarm: (() => void) | undefined;
    const expiry = new Promise<never>((_, reject) => {
      cancelAlarm = this.#watchdog.after(limitMs, () => reject(new Error(message)));
    });
    try {
      return await Promise.race([phase, expiry]);
    } finally {
      cancelAlarm?.();
    }
  }
}

/** One call of middy, cut in two at its handler. So the work can't begin behind a middleware that was given up on. */
class MiddyInvocation {
  readonly #job: string;
  readonly #reached: Promise<LambdaContext>;
  readonly #finished: Promise<void>;
  #resume: ((work: Promise<unknown>) => void) | undefined;

  constructor({ name: job, middleware }: JobGraph, group: string, context: LambdaContext) {
    this.#job = job;
    // The group watches its own deadline, and middy's early time-out would abandon it in mid-step.
    const handler = middy({ timeoutEarlyInMillis: 0 }).use(middleware as MiddlewareObj[]);
    this.#reached = new Promise((reach) => {
      handler.handler(async (_event, changed) => {
        await new Promise((resume) => {
          this.#resume = resume;
          reach(changed as unknown as LambdaContext);
        });
      });
    });
    this.#finished = handler({ job, group }, context as never).catch((error: unknown) => {
      const cause = unwrapped(error);
      throw new Error(`A middleware of job "${job}" threw: ${messageOf(cause)}`, { cause });
    });
  }

  /** Resolves once every `before` has run, with the context that they have left. */
  begin(): Promise<LambdaContext> {
    return Promise.race([this.#reached, this.#finished.then(() => Promise.reject(endedEarly(this.#job)))]);
  }

  /** Runs `after` or `onError`, according to how the work has ended. */
  end(work: Promise<unknown>): Promise<void> {
    this.#resume?.(work);
    return this.#finished;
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
