import type { MaybePromise } from '../async/maybe-promise.ts';
import { blameValue } from '../errors/value-faults.ts';
import { UNSPLITTABLE_CLOCK } from '../formats/progress.ts';
import { publicWatermark } from '../formats/times.ts';
import type { Context, TimerOptions } from '../graph/context.ts';
import { type OutputDefinition, outputOf, type StateDefinition, type TimerDefinition } from '../graph/graph.ts';
import type { Timer } from '../graph/handles.ts';
import type { TimerIdentity, TimerService } from '../operators/timer-service.ts';
import type { LambdaContext } from '../ports/functions.ts';
import type { Logger } from '../ports/telemetry.ts';
import type { StateUser } from '../state/keyed/stored-state.ts';
import type { Keyed } from '../state/prefetcher.ts';
import type { Attempt } from '../supervision/attempt.ts';
import { toKey } from '../values/limits.ts';
import type { TaskTransaction } from './task-transaction.ts';

export interface Identified extends Keyed {
  readonly id: string;
  /** A timer's tag. */
  readonly tag?: string;
}

/** What carries out the requests of a `ctx`. */
export interface ContextHost {
  readonly transaction: TaskTransaction;
  timerServiceAt(step: number): TimerService;
  open(handle: unknown, user: StateUser): object;
  timerOf(handle: unknown): TimerDefinition;
  emit(output: OutputDefinition, subject: Identified, value: unknown): void;
}

/** A handler's `ctx`. Its functions are fields, so that a handler may destructure them. */
export class HandlerContext implements Omit<Context, 'state'>, StateUser {
  readonly key: string;
  readonly time: number;
  readonly id: string;
  readonly tag: string | undefined;
  readonly task: string;
  readonly watermark: number;
  readonly log: Logger;
  readonly #runner: ContextHost;
  readonly #attempt: Attempt;
  readonly #step: number;
  #phase: 'open' | 'in-grace' | 'used-in-grace' | 'closed' | 'closed-without-grace' = 'open';

  constructor(runner: ContextHost, { key, time, id, tag }: Identified, step: number) {
    const { task, runtime, current } = runner.transaction;
    this.key = key;
    this.time = time;
    this.id = id;
    this.tag = tag;
    this.task = task;
    this.watermark = publicWatermark(runner.timerServiceAt(step).watermark);
    this.log = runtime.log;
    this.#runner = runner;
    this.#step = step;
    this.#attempt = current as Attempt;
  }

  /** It may hold secrets, so it is no field: a handler that logs or spreads its `ctx` gives none away. */
  get lambda(): LambdaContext {
    return this.#runner.transaction.runtime.supervisor.middleware.context;
  }

  readonly state = (handle: unknown): object => this.#runner.open(handle, this);

  readonly emit = (handle: unknown, value: unknown, options?: { readonly key?: string }): void => {
    this.#checkOpen();
    const output = outputOf(this.#runner.transaction.runtime.graph, handle, 'ctx.emit()');
    const key = options?.key === undefined ? this.key : toKey(options.key, 'The key given to ctx.emit()');
    this.#runner.emit(output, { id: this.#nextIdFor(output), key, time: this.time }, value);
  };

  readonly setTimer = (handle: Timer, at: number, options?: TimerOptions): void => {
    this.#checkOpen();
    const timer = this.#identify(handle, options);
    if (this.#attempt.record.isBroadcast) this.#markUnsplittable(timer.name);
    this.#inEngine(() => this.#runner.timerServiceAt(this.#step).set(timer, at, this.id));
  };

  readonly clearTimer = (handle: Timer, options?: TimerOptions): void => {
    this.#checkOpen();
    const timer = this.#identify(handle, options);
    this.#inEngine(() => this.#runner.timerServiceAt(this.#step).clear(timer));
  };

  checkWrite({ name, kind, per }: StateDefinition): void {
    this.#checkOpen();
    const { isBroadcast } = this.#attempt.record;
    if (kind !== 'shared' && per === 'task' && !isBroadcast) this.#markUnsplittable(name);
    if (kind === 'shared' || per === 'task' || !isBroadcast) return;
    const problem = `State "${name}" is per key, and a broadcast is handled in every task, whatever its key.`;
    throw blameValue(new TypeError(`${problem} Declare it with per: 'task'.`));
  }

  close(): void {
    this.#phase = 'closed';
  }

  /** Closes the `ctx` of a handler that has returned no promise: at once, or after a microtask's grace. */
  closeSoon(): MaybePromise<void> {
    const { grace } = this.#runner.transaction.runtime.supervisor;
    this.#phase = grace.isGiven(this.#step) ? 'in-grace' : 'closed-without-grace';
    if (this.#phase === 'closed-without-grace') return;
    return Promise.resolve().then(() => {
      grace.noteGiven(this.#step, this.#phase === 'used-in-grace');
      this.close();
    });
  }

  /** All of a value's handlers share one count, so that its outputs' ids don't depend on how many handlers there are. */
  #nextIdFor({ name }: OutputDefinition): string {
    const prefix = `${this.id}#${name}${this.#attempt.record.idMark ?? ''}`;
    this.#attempt.emitted ??= new Map();
    const count = this.#attempt.emitted.get(prefix) ?? 0;
    this.#attempt.emitted.set(prefix, count + 1);
    return `${prefix}.${count}`;
  }

  #identify(handle: Timer, options: TimerOptions | undefined): TimerIdentity {
    const { name } = this.#runner.timerOf(handle);
    if (typeof options === 'string') throw new TypeError(`Timer "${name}" was given a bare tag. Give { tag }.`);
    const tag = options?.tag === undefined ? undefined : toKey(options.tag, `The tag of timer "${name}"`);
    return { name, key: this.key, tag };
  }

  #markUnsplittable(state: string): void {
    this.#attempt.clocks.times[state + UNSPLITTABLE_CLOCK] = 1;
  }

  #inEngine(work: () => void): void {
    try {
      work();
    } catch (error) {
      this.#runner.transaction.escalate(error);
    }
  }

  #checkOpen(): void {
    if (this.#phase === 'in-grace') this.#phase = 'used-in-grace';
    const attempt = this.#attempt;
    if ((this.#phase === 'open' || this.#phase === 'used-in-grace') && attempt.status === 'running') return;
    const { supervisor } = this.#runner.transaction.runtime;
    if (this.#phase === 'closed-without-grace' && supervisor.isWorkingOn(attempt.turn)) {
      throw supervisor.redoWithGrace(this.#step);
    }
    throw supervisor.missingAwaits.report(attempt, 'A ctx was used to write');
  }
}
