import { type JobGraph, timeoutOf } from '../graph/graph.ts';
import type { Deadline } from '../ports/functions.ts';
import type { Ports } from '../ports/index.ts';
import type { Isolation } from '../protocol/isolation.ts';
import { NO_SKIPS, type Skips } from '../stalls/blockers.ts';
import { AsyncCalls } from './async-calls.ts';
import type { TurnFate } from './attempt.ts';
import { Grace } from './grace.ts';
import { Isolator } from './isolator.ts';
import { MiddlewareChain } from './middleware-chain.ts';
import { MissingAwaits } from './missing-awaits.ts';
import { StateReads } from './state-reads.ts';
import { TimeLimit } from './time-limit.ts';

/** One sandbox's defences against user code that hangs, ends the sandbox or outlives its handler. */
export class Supervisor {
  readonly reads: StateReads;
  readonly limit: TimeLimit;
  readonly calls: AsyncCalls;
  readonly missingAwaits: MissingAwaits;
  readonly middleware: MiddlewareChain;
  readonly grace = new Grace();
  isolator = new Isolator();
  skips = NO_SKIPS;
  turn: TurnFate = { isCommitted: false };
  hasRunHandlers = false;
  readonly #graph: JobGraph;
  readonly #watchdog: Ports['watchdog'];
  #isWorking = false;

  constructor(ports: Pick<Ports, 'log' | 'watchdog'>, graph: JobGraph, group: string) {
    this.#graph = graph;
    this.#watchdog = ports.watchdog;
    this.reads = new StateReads(ports.watchdog);
    this.limit = new TimeLimit(ports.watchdog, this.reads, timeoutOf(graph));
    this.calls = new AsyncCalls(ports.watchdog, timeoutOf(graph));
    this.missingAwaits = new MissingAwaits(ports);
    this.middleware = new MiddlewareChain(ports.watchdog, graph, group);
  }

  /** No user code is waited for past `workBy`. */
  beginInvocation(workBy: Deadline, isolation: Isolation | undefined, skips: Skips): void {
    this.skips = skips;
    this.limit.beginInvocation(workBy);
    this.isolator = new Isolator(isolation, this.#graph.nodes);
  }

  /** True if the turn that has just been supervised lacks something that its handlers did, and must be done again. */
  get isTurnSpoiled(): boolean {
    return this.missingAwaits.spoils(this.turn) || this.grace.spoils(this.turn);
  }

  /** False once it is too late to spoil the turn. */
  isWorkingOn(turn: TurnFate): boolean {
    return this.#isWorking && turn === this.turn;
  }

  /** Returns the error to throw at the code that came too late. Nothing awaits that code, so nothing will catch it. */
  redoWithGrace(step: number): Error {
    const error = new Error('A ctx was used just after its handler had returned. Its value will be tried again.');
    this.#watchdog.tolerate(error);
    this.grace.claim(step, this.turn);
    return error;
  }

  /** Runs a turn's user code, and then lets any that was not awaited show itself before the commit. */
  async supervise<T>(work: () => Promise<T>): Promise<T> {
    this.turn = { isCommitted: false };
    this.hasRunHandlers = false;
    this.isolator.beginTurn();
    this.#isWorking = true;
    try {
      return await work();
    } finally {
      this.limit.endTurn();
      if (this.hasRunHandlers) await this.reads.settled();
      this.#isWorking = false;
    }
  }
}
