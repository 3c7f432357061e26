// A job that has one group and one shard needs no hop: the router's sandbox runs the group itself. To the log that is
// just one more sandbox of the group, so nothing about commits changes.

import { SerialQueue } from '../async/serial-queue.ts';
import { type Deployment, functionName, GROUP_TIMEOUT_MS, groupFunctionName } from '../deploy/wiring.ts';
import { describeError, errorText } from '../errors/describe-error.ts';
import { type Deadline, FunctionError, type Functions, type LambdaContext } from '../ports/functions.ts';
import type { Ports } from '../ports/index.ts';
import type { GroupReply, GroupRequest } from '../protocol/calls.ts';
import type { ColocatedCallEvent } from '../protocol/events.ts';
import { Trial } from './trial.ts';

/** The group's role, as a sandbox of the router holds it. */
export interface HostedGroup {
  handle(request: GroupRequest, deadline: Deadline, context: LambdaContext): Promise<GroupReply>;
  stop(): Promise<void>;
}

export interface RouterInvocation {
  /** With several shards, routers run side by side, and would each hold the group's state and race for its log. */
  readonly hasOneShard: boolean;
  readonly isBatch: boolean;
  readonly deadline: Deadline;
  readonly context: LambdaContext;
}

/** The most of its time that a router gives to one call, so that it can still report a failure. */
const SHARE_FOR_GROUP = 0.9;

/**
 * Stands between a router and Lambda, and answers calls to the group in process.
 *
 * The search for a poison pill needs a caller that outlives the group's sandbox. So a sandbox that may be the successor
 * of one that a value has killed calls the group's own function, until a batch has gone through. So does every call of
 * a search.
 */
export class Colocation implements Functions {
  readonly #group: HostedGroup;
  readonly #name: string;
  readonly #functions: Functions;
  /** That a sandbox has lived through a tick says nothing of the batch that is waiting, so each has its own trial. */
  readonly #batches: Trial;
  readonly #otherWork: Trial;
  /** A group's sandbox takes one call at a time. */
  readonly #calls = new SerialQueue();
  /** The invocation that is under way, if it runs the group in process. */
  #hosting: RouterInvocation | undefined;

  constructor(deployment: Deployment, group: HostedGroup, ports: Pick<Ports, 'functions' | 'random' | 'state'>) {
    this.#group = group;
    this.#name = onlyGroupFunction(deployment);
    this.#functions = ports.functions;
    this.#batches = new Trial(ports, 'batches');
    this.#otherWork = new Trial(ports, 'other-work');
  }

  /** Runs one invocation of the router. */
  async during<T>(invocation: RouterInvocation, work: () => Promise<T>): Promise<T> {
    if (!invocation.hasOneShard) return work();
    const trial = invocation.isBatch ? this.#batches : this.#otherWork;
    this.#hosting = (await trial.begin()) ? invocation : undefined;
    try {
      const result = await work();
      if (invocation.isBatch) for (const each of [this.#batches, this.#otherWork]) await each.clearSuspicion();
      return result;
    } finally {
      this.#hosting = undefined;
      await trial.survive();
    }
  }

  /** Undefined if this invocation does not run the group, whose own function must then be called. */
  async answer(request: GroupRequest): Promise<GroupReply | undefined> {
    const hosting = this.#hosting;
    if (hosting === undefined || request.isolation !== undefined) return undefined;
    return this.#calls.run(() => this.#group.handle(request, groupDeadline(hosting.deadline), hosting.context));
  }

  async invoke(name: string, payload: object): Promise<unknown> {
    const failAsLambdaWould = (cause: unknown): never => {
      throw new FunctionError(`The function "${name}" failed: ${errorText(describeError(cause))}`, { cause });
    };
    const reply = name === this.#name ? await this.answer(payload as GroupRequest).catch(failAsLambdaWould) : undefined;
    return reply ?? this.#functions.invoke(name, payload);
  }
}

/** Offers each call to the router first, so that flush's ticks don't make a rival of the group's own function. */
export function viaRouter(deployment: Deployment, functions: Functions): Functions {
  const [router, group] = [functionName(deployment.name, 'router'), onlyGroupFunction(deployment)];
  return {
    async invoke(name: string, payload: object): Promise<unknown> {
      const event: ColocatedCallEvent = { groupCall: payload as GroupRequest };
      const isOffered = name === group && event.groupCall.isolation === undefined;
      // A router that is not running the group returns nothing.
      const reply = isOffered ? await functions.invoke(router, event) : undefined;
      return reply ?? functions.invoke(name, payload);
    },
  };
}

function onlyGroupFunction({ name, plan }: Deployment): string {
  return groupFunctionName(name, plan.groups[0]?.name ?? '');
}

/** The group has no longer than it would in its own function, so a value's time limits are the same in both. */
function groupDeadline(router: Deadline): Deadline {
  const leftMs = router.remainingMs();
  const spareMs = leftMs - Math.min(GROUP_TIMEOUT_MS, leftMs * SHARE_FOR_GROUP);
  return { remainingMs: () => router.remainingMs() - spareMs };
}
