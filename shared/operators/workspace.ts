import { HaltedError, isRetryable, messageOf } from '../api/errors.ts';
import type { JobGraph } from '../api/graph.ts';
import { DEAD_LETTERS, type DeadLetter, type OriginFacts } from '../formats/dead-letter.ts';
import { BadValueError, type DeadLetterReason } from '../formats/limits.ts';
import type { LateHint, TaskClocks } from '../formats/progress.ts';
import { numberKey } from '../formats/state-keys.ts';
import type { TaskView } from '../log/log-view.ts';
import type { Outbox } from '../log/outbox.ts';
import type { Ports } from '../ports/index.ts';
import { Deferred } from '../state/deferred.ts';
import type { StateHost } from '../state/keyed/stored-state.ts';
import { Lookahead } from '../state/lookahead.ts';
import type { Pages } from '../state/pages.ts';
import type { Replica } from '../state/replica.ts';
import type { SharedHost } from '../state/shared-access.ts';
import type { TaskStore } from '../state/task-store.ts';

/** What a group lends to all of its tasks. */
export interface Surroundings extends Pick<Ports, 'clock' | 'log'> {
  readonly graph: JobGraph;
  readonly pages: Pages;
  readonly outbox: Outbox;
  readonly replica: Replica;
}

/** The record or firing that is being handled. It is asked to describe itself only if it goes wrong. */
export interface Origin {
  readonly isBroadcast?: boolean;
  readonly lateHint?: LateHint;
  describe(): OriginFacts | Promise<OriginFacts>;
}

const MAX_MESSAGE_LENGTH = 2000;

/** A halt is logged, and the messages of these reasons may quote the record. */
const UNQUOTED: Partial<Record<DeadLetterReason, string>> = {
  decode: 'It could not be decoded.',
  schema: 'It, or a value emitted for it, does not fit its schema.',
  time: 'Its time is missing, unreadable or too far ahead.',
};

/** All that user code can change in one task, and the means to undo it. */
export class Workspace implements StateHost, SharedHost {
  readonly around: Surroundings;
  readonly task: string;
  readonly partition: number;
  readonly store: TaskStore;
  readonly replica: Replica;
  readonly clocks: TaskClocks;
  readonly lookahead: Lookahead;
  readonly deferred = new Deferred();
  origin: Origin | undefined;
  #halted: HaltedError | undefined;

  constructor(view: TaskView, around: Surroundings) {
    this.around = around;
    this.task = view.name;
    this.partition = view.partition;
    this.store = view.store;
    this.replica = around.replica;
    this.clocks = structuredClone(view.clocks);
    this.lookahead = new Lookahead(view.store);
  }

  halt(error: HaltedError): never {
    this.#halted ??= error;
    throw error;
  }

  writeShared(store: string, key: string, json: string): void {
    const writer = { now: this.around.clock.now(), task: this.task, counter: this.clocks.arrivals++ };
    this.replica.write(store, key, json, writer);
  }

  /** Returns a function that undoes all that is done from now on. */
  savePoint(): () => void {
    const { outbox, replica } = this.around;
    const writes = this.store.journal.length;
    const effects = outbox.length;
    const shared = replica.pending;
    return () => {
      this.store.journal.rollBack(writes);
      outbox.rollBack(effects);
      replica.rollBack(shared);
    };
  }

  /** Runs user code for one origin, all or nothing. A fault of the value's own makes it a dead letter. */
  async attempt(origin: Origin, work: () => Promise<void>): Promise<void> {
    const undo = this.savePoint();
    this.origin = origin;
    try {
      await work();
      if (!this.deferred.isDone) await this.deferred.finish();
      this.#throwIfNotTheValuesFault();
    } catch (error) {
      await this.deferred.abandon();
      undo();
      this.#throwIfNotTheValuesFault();
      if (isRetryable(error)) throw error;
      await this.reject(origin, error instanceof BadValueError ? error.reason : 'handler', messageOf(error));
    }
  }

  async reject(origin: Origin, reason: DeadLetterReason, message: string): Promise<void> {
    const facts = await origin.describe();
    if (this.around.graph.halts) throw haltedAt(facts, UNQUOTED[reason] ?? message);
    this.keepDeadLetter(facts, reason, message);
  }

  keepDeadLetter(facts: OriginFacts, reason: DeadLetterReason, message: string): void {
    const at = this.around.clock.now();
    const letter: DeadLetter = { ...facts, reason, message: message.slice(0, MAX_MESSAGE_LENGTH), at, task: this.task };
    this.store.put(DEAD_LETTERS, numberKey(at) + numberKey(this.clocks.arrivals++) + this.task, JSON.stringify(letter));
    this.around.outbox.addDeadLetter();
  }

  /** User code may have caught these, and carried on as if the state were empty. */
  #throwIfNotTheValuesFault(): void {
    this.around.pages.throwIfFailed();
    if (this.#halted) throw this.#halted;
  }
}

function haltedAt({ input, shard, sequence, firedBy }: OriginFacts, message: string): HaltedError {
  let thing = `a value of "${input}"`;
  if (firedBy !== undefined) thing = `a firing of "${firedBy}"`;
  else if (sequence !== undefined) thing = `record ${sequence} in ${shard} of input "${input}"`;
  return new HaltedError(
    `The job has halted at ${thing}: ${message} Deploy a fix that keeps every record's key, or remove onError: 'halt' to make it a dead letter.`,
  );
}
