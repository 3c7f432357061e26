import { HaltedError, isRetryable } from '../errors/errors.ts';
import { hasEffects } from '../formats/commit.ts';
import { type Control, deploymentIdOf } from '../formats/control.ts';
import { groupLog } from '../formats/item-keys.ts';
import { BOOTSTRAPPED } from '../formats/shared-entry.ts';
import { EpochLease } from '../log/epoch-lease.ts';
import { LogReader } from '../log/log-reader.ts';
import type { LogView } from '../log/log-view.ts';
import { SupersededError } from '../lsm/pages.ts';
import type { CursorsCall, GroupReply, Outcome, TurnCall, Wait } from '../protocol/calls.ts';
import { wait } from '../protocol/calls.ts';
import { FeedFollower } from '../shared-store/feed-follower.ts';
import { Replica } from '../shared-store/replica.ts';
import { Interruption } from '../supervision/attempt.ts';
import type { GroupSetting, Invocation } from './call-processor.ts';
import { CallProcessor } from './call-processor.ts';
import { Committer, StaleTurnError } from './committer.ts';
import { onlyRepeats } from './empty-commit.ts';
import { JobPausedError, PauseGate } from './pause-gate.ts';
import { Publisher } from './publisher.ts';
import { TaskSet } from './task-set.ts';

/** How a turn ends: with the reply to its call, or with the need for another turn. */
export type TurnResult = GroupReply | { readonly status: 'again' };

/** A turn is stopped by an error that leaves the tasks as they were before its value, so the rest can be committed. */
type Progress = Outcome | { readonly status: 'stopped'; readonly error: unknown };

type CommitResult = 'committed' | 'lost' | 'empty';

const AGAIN: TurnResult = { status: 'again' };
const MORE: TurnResult = { status: 'more' };

/** A cache may be made tiny to force state to spill, but a replica can't spill. */
const MIN_REPLICA_BYTES = 16 * 1024 * 1024;

/** One sandbox's memory of a group within one epoch, and the loop that changes it. */
export class CommitLoop {
  readonly #setting: GroupSetting;
  readonly #control: Control;
  readonly #committer: Committer;
  readonly #processor: CallProcessor;
  readonly #replica: Replica;
  readonly #follower: FeedFollower;
  readonly #pause: PauseGate;
  readonly #hasSharedStores: boolean;
  /** The tasks can be used again only while the log's head is the commit that they were built from, or last made. */
  #current: { readonly tasks: TaskSet; head: number } | undefined;

  private constructor(setting: GroupSetting, control: Control, reader: LogReader, lease: EpochLease) {
    const { graph, deployment, ports, cacheBytes } = setting;
    const stores = deployment.plan.states.filter(({ kind }) => kind === 'shared').map(({ name }) => name);
    const publisher = new Publisher(graph, {
      ports,
      deployment,
      view: reader.view,
      watch: setting.stalls,
      revision: control.revision ?? 0,
      writer: { deploymentId: deploymentIdOf(control), epoch: control.epoch, group: setting.group.name },
    });
    this.#setting = setting;
    this.#control = control;
    this.#committer = new Committer(ports, reader, lease, publisher, cacheBytes);
    this.#replica = new Replica([...stores, BOOTSTRAPPED], Math.max(MIN_REPLICA_BYTES, cacheBytes));
    this.#follower = new FeedFollower(ports, reader.view.feed, this.#replica);
    this.#pause = new PauseGate(ports.state);
    this.#processor = new CallProcessor(setting, control, this.#committer, this.#replica, this.#pause);
    this.#hasSharedStores = stores.length > 0;
  }

  static async open(setting: GroupSetting, control: Control): Promise<CommitLoop> {
    const { ports, group, cacheBytes } = setting;
    const lease = new EpochLease(ports, control.epoch);
    const reader = await LogReader.open(ports, groupLog(control.epoch, group.name), { cacheBytes });
    const loop = new CommitLoop(setting, control, reader, lease);
    await loop.#pause.refresh();
    return loop;
  }

  get view(): LogView {
    return this.#committer.view;
  }

  get revision(): number {
    return this.#control.revision ?? 0;
  }

  get isPaused(): boolean {
    return this.#pause.isPaused;
  }

  /** False once the group must open a later epoch. */
  answers(leastEpoch: number, leastRevision = 0): boolean {
    return !this.#committer.hasEnded && this.#control.epoch >= leastEpoch && this.revision >= leastRevision;
  }

  async takeTurn(call: TurnCall, invocation: Invocation): Promise<TurnResult> {
    try {
      return await this.#turn(call, invocation);
    } catch (error) {
      this.#dropUncommitted();
      if (error instanceof StaleTurnError) await this.#committer.catchUp();
      else if (error instanceof SupersededError) await this.#committer.reader.recoverFrom(error);
      else if (!(error instanceof JobPausedError)) throw error;
      return AGAIN;
    }
  }

  async #turn(call: TurnCall, invocation: Invocation): Promise<TurnResult> {
    const committer = this.#committer;

    // 1. Catch up with the log.
    await committer.prepare(call.kind === 'tick' || call.kind === 'cursors');
    if (committer.hasEnded) return AGAIN;
    if (call.kind === 'cursors') return this.#cursors(call);

    // 2. Recover. A sandbox may have died between the last commit and its publishing, so that is published first.
    const obstacle = await this.#recover(call, invocation);
    if (obstacle) return obstacle;

    // 3. Process the call in memory.
    const tasks = await this.#currentTasks();
    const progress = await this.#setting.supervisor
      .supervise(() => this.#processor.process(call, tasks, invocation))
      .catch(stopOrThrow);
    if (this.#mustDiscard(progress)) return this.#discard(progress);

    // 4. Commit state, cursors and effects in one conditional put.
    const commit = await this.#commit(call, tasks, invocation, progress);
    if (commit === 'lost') throw new StaleTurnError();

    // 5. Publish the effects.
    if (!(await committer.publish(invocation.publishBy))) return MORE;

    // 6. Reply. Only `done` lets the router acknowledge its batch.
    return progress.status === 'done' ? this.#done(call, tasks, invocation) : this.#notDone(progress, commit);
  }

  /** Commits nothing, so that even a group which is stuck can answer. */
  async #cursors(call: CursorsCall): Promise<TurnResult> {
    const reply = await this.#processor.cursors(call, await this.#currentTasks());
    this.#dropUncommitted();
    return reply;
  }

  /** Returns the reply for a call that can't be processed yet, if it is one. */
  async #recover(call: TurnCall, { publishBy }: Invocation): Promise<TurnResult | undefined> {
    await this.#pause.beginTurn(call);
    const bringsValues = call.kind === 'records' || call.kind === 'frames';
    if (this.#pause.isPaused && bringsValues) return wait('the job is paused', { isPaused: true });
    if (!(await this.#committer.publish(publishBy))) return MORE;
    return this.#committer.isFull ? wait('the materializer is behind', { fullLog: this.view.log }) : undefined;
  }

  async #currentTasks(): Promise<TaskSet> {
    const { view } = this;
    const { graph, deployment, group, ports, supervisor } = this.#setting;
    const replica = this.#replica;
    if (this.#current?.head !== view.head) {
      // The group's own writes count at once, whether or not they have reached the feed.
      for (const write of view.tail.flatMap(({ shared }) => shared)) replica.merge(write.store, write.key, write);
      const confirmHead = async (): Promise<void> => {
        await this.#committer.confirmHead();
        await this.#pause.confirmRunning();
      };
      const { windows } = this.#control;
      const runtime = { graph, windows, replica, supervisor, clock: ports.clock, log: ports.log, confirmHead };
      this.#current = { tasks: new TaskSet(view, deployment, group, runtime), head: view.head };
    }
    if (this.#hasSharedStores || !this.#processor.bootstrap.isOver) await this.#follower.refresh();
    return this.#current.tasks;
  }

  /** True of a canary's turn, of one with a missing `await`, and of one that only asks its caller a question. */
  #mustDiscard(progress: Progress): boolean {
    const { isolator, isTurnSpoiled } = this.#setting.supervisor;
    return isolator.isCanaryTurn || isTurnSpoiled || isQuestion(progress);
  }

  async #discard(progress: Progress): Promise<TurnResult> {
    const { isolator, isTurnSpoiled } = this.#setting.supervisor;
    this.#dropUncommitted();
    if (isolator.isCanaryTurn) return canaryReply(progress);
    if (isTurnSpoiled || !isQuestion(progress)) return AGAIN;
    // A stale sandbox's question may have been answered already.
    return (await this.#committer.catchUp()) ? AGAIN : progress;
  }

  async #commit(call: TurnCall, tasks: TaskSet, invocation: Invocation, { status }: Progress): Promise<CommitResult> {
    const { view } = this;
    const { pending, isEmpty, deadLetters } = tasks.takePendingCommit(call.kind !== 'tick' && call.kind !== 'fence');
    // Even an empty commit shows that the one before was published, so that the next cold start repeats nothing.
    const endsFlushRound = call.kind === 'tick' && (call.proofs !== undefined || call.checkPause === true);
    const marksPublished = endsFlushRound && hasEffects(view.last.effects);
    if (!marksPublished && (isEmpty || (status === 'stopped' && onlyRepeats(pending, view)))) return 'empty';
    if (!(await this.#committer.commit(pending))) return 'lost';
    this.#setting.supervisor.turn.isCommitted = true;
    this.#replica.markCommitted();
    this.#current = { tasks, head: view.head };
    invocation.sentFrames ||= pending.effects.frames.length > 0;
    if (deadLetters > 0) this.#setting.ports.metrics.record('DeadLetters', deadLetters);
    return 'committed';
  }

  #done(call: TurnCall, tasks: TaskSet, invocation: Invocation): TurnResult {
    // What a sink has rejected must become dead letters first, which takes another commit.
    if (this.#committer.rejections.length > 0) return AGAIN;
    const report = call.kind === 'tick' ? this.#processor.report(call, tasks, invocation) : undefined;
    return { status: 'done', head: { [this.view.log]: this.view.head }, report };
  }

  async #notDone(progress: Exclude<Progress, { status: 'done' }>, commit: CommitResult): Promise<TurnResult> {
    if (progress.status === 'suspended') return AGAIN;
    if (progress.status === 'stopped') this.#dropUncommitted();
    // With no commit to prove otherwise, this sandbox may be stale, and held up by something that is long past.
    if (commit === 'empty' && (await this.#committer.catchUp())) return AGAIN;
    if (progress.status !== 'stopped') return progress;
    if (progress.error instanceof Interruption) return { status: 'more', finding: progress.error.finding };
    throw progress.error;
  }

  #dropUncommitted(): void {
    this.view.rollBack();
    this.#replica.rollBack(0);
    this.#current = undefined;
  }
}

function stopOrThrow(error: unknown): Progress {
  if (error instanceof HaltedError || error instanceof Interruption || isRetryable(error)) {
    return { status: 'stopped', error };
  }
  throw error;
}

/** The caller comes straight back with the answer to such a reply, so a commit before it would be wasted. */
function isQuestion(progress: Progress): progress is Wait {
  if (progress.status !== 'wait') return false;
  return progress.isBehind === true || (progress.probes !== undefined && progress.probes.about !== 'ancestors');
}

/** A canary that gets through interrupts its turn. So a turn that runs to its end has found no value to be one. */
function canaryReply(progress: Progress): GroupReply {
  if (progress.status === 'wait' || progress.status === 'fenced') return progress;
  if (progress.status !== 'stopped') return { status: 'more', finding: { kind: 'canary', result: 'none' } };
  const finding = progress.error instanceof Interruption ? progress.error.finding : undefined;
  return { status: 'more', finding: finding?.kind === 'canary' ? finding : { kind: 'canary', result: 'failed' } };
}
