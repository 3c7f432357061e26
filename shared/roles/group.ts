import { readControl } from '../control/control.ts';
import { describeError, errorText } from '../errors/describe-error.ts';
import { type Control, isRunning } from '../formats/control.ts';
import { groupLog } from '../formats/item-keys.ts';
import { timeoutOf } from '../graph/graph.ts';
import type { WindowDefinition } from '../graph/windows.ts';
import { routeWholeBatch } from '../ingest/whole-batch.ts';
import { LogReader } from '../log/log-reader.ts';
import { openWindowsIn } from '../operators/windows/open-windows.ts';
import { checkPlanDescribes } from '../plan/make-plan.ts';
import { CALL_VERSION } from '../plan/plan.ts';
import type { Deadline, LambdaContext } from '../ports/functions.ts';
import type { GroupReply, GroupRequest, TurnCall } from '../protocol/calls.ts';
import { type WindowsCall, wait } from '../protocol/calls.ts';
import type { Isolation } from '../protocol/isolation.ts';
import { sourcesOf } from '../regions/origin-sources.ts';
import type { GroupSetting, Invocation } from '../runtime/call-processor.ts';
import { CommitLoop } from '../runtime/commit-loop.ts';
import { NO_SKIPS, withContext } from '../stalls/blockers.ts';
import { GroupStalls } from '../stalls/group-stalls.ts';
import { Supervisor } from '../supervision/supervisor.ts';

export interface GroupOptions extends Pick<GroupSetting, 'graph' | 'deployment' | 'ports'> {
  readonly name: string;
  /** Differs whenever the job's code does. */
  readonly buildId?: string;
  /** The memory that keyed state may take. Shared stores may take as much again. */
  readonly cacheBytes?: number;
}

type WorkRequest = Exclude<GroupRequest, WindowsCall>;

const DEFAULT_CACHE_BYTES = 128 * 1024 * 1024;

/** The shares of an invocation's time that are kept back, to commit what has been done and then to reply. */
const KEPT_TO_COMMIT = 0.25;
const KEPT_TO_REPLY = 0.1;
/** A value that is still running when only this share is left is undone, and begins the next invocation. */
const KEPT_FROM_HANDLERS = 0.15;
/** The share of the time that parsing a whole batch may take, since that can't be suspended. */
const SPENT_READING = 0.2;

const NOT_OPEN = "its plan's epoch is not open";

/** One sandbox of a group's function. Several may run at once, and any may be stale, but only one wins each commit. */
export class Group {
  readonly #setting: GroupSetting;
  readonly #buildId: string;
  #loop: CommitLoop | undefined;
  #hooksRun = 0;
  #hasStarted = false;

  constructor({ name, buildId = '', cacheBytes = DEFAULT_CACHE_BYTES, ...rest }: GroupOptions) {
    const { plan } = rest.deployment;
    checkPlanDescribes(plan, rest.graph);
    const group = plan.groups.find((planned) => planned.name === name);
    if (group === undefined) throw new Error(`Job "${plan.job}" has no group "${name}". Deploy it again.`);
    const supervisor = new Supervisor(rest.ports, rest.graph, name);
    const ports = { ...rest.ports, state: supervisor.reads.timed(rest.ports.state) };
    this.#buildId = buildId;
    const sources = sourcesOf(rest.deployment, ports);
    this.#setting = { ...rest, ports, sources, group, cacheBytes, supervisor, stalls: new GroupStalls(ports, name) };
  }

  async handle(request: GroupRequest, deadline: Deadline, context: LambdaContext): Promise<GroupReply> {
    const { deployment, stalls, supervisor } = this.#setting;
    if (request.format !== CALL_VERSION) {
      return wait(`its Millrace reads call format ${CALL_VERSION}, and its caller's sent ${request.format}`);
    }
    if (request.plan !== deployment.plan.id) return wait('it has another plan than its caller');
    if (request.kind === 'windows') return this.#readWindows(request);
    // Only the build that holds the token may give records their keys, so its router must read this batch.
    if (request.kind === 'batch' && request.token && request.token.buildId !== this.#buildId) return { status: 'more' };
    if (request.isolation?.stall) return this.#recordStall(request, request.isolation.stall);
    // A router may call its own group several times in one invocation, and gives each call less time than it has.
    const ownContext = { ...context, getRemainingTimeInMillis: (): number => deadline.remainingMs() };
    return stalls.watch(
      request,
      () => this.#loop,
      () => supervisor.middleware.around(ownContext, () => this.#startAndHandle(request, deadline)),
    );
  }

  /** Reads the log afresh, and so answers even while the group is stuck or paused. */
  async #readWindows({ window, partition, key }: WindowsCall): Promise<GroupReply> {
    const { graph, group, ports, cacheBytes } = this.#setting;
    const control = await this.#runningControl();
    if (control === undefined) return wait(NOT_OPEN);
    const reader = await LogReader.open(ports, groupLog(control.epoch, group.name), { cacheBytes });
    const definition = graph.states.get(window) as WindowDefinition;
    const windows = await reader.read((view) => openWindowsIn(view.task(partition), control, definition, key));
    return { status: 'done', windows };
  }

  /** Records a stall that the caller's search has found. The log is read afresh, as this sandbox may be stale. */
  async #recordStall(
    request: GroupRequest,
    { blocker, message }: NonNullable<Isolation['stall']>,
  ): Promise<GroupReply> {
    const loop = await this.#openEpoch(request.epoch ?? 0);
    await this.#setting.stalls.record(request, withContext(new Error(message), { blocker }), loop?.view);
    return { status: 'more' };
  }

  async #startAndHandle(request: WorkRequest, deadline: Deadline): Promise<GroupReply> {
    const { graph, ports, supervisor } = this.#setting;
    await this.#start();
    // In a search, a blocked event loop ends the sandbox at once. Lambda's time-out would take a minute.
    const stopWatching = request.isolation?.mode && ports.watchdog.exitIfBlocked(timeoutOf(graph));
    try {
      return await this.#handle(request, deadline);
    } finally {
      await supervisor.calls.endInvocation();
      await stopWatching?.();
    }
  }

  /** Runs every `onStop`, whichever of them throw. A sandbox that has had no call has nothing to close. */
  async stop(): Promise<void> {
    const { graph, ports } = this.#setting;
    for (const hook of this.#hasStarted ? graph.onStop : []) {
      try {
        await hook();
      } catch (error) {
        ports.log.warn(`An onStop hook threw: ${errorText(describeError(error))}`);
      }
    }
  }

  async #handle(request: WorkRequest, deadline: Deadline): Promise<GroupReply> {
    const { graph, deployment, ports, supervisor, stalls } = this.#setting;
    const totalMs = deadline.remainingMs();
    const workBy = { remainingMs: (): number => deadline.remainingMs() - totalMs * KEPT_FROM_HANDLERS };
    // A redrive ignores skips: its value has the id of the one that was skipped.
    supervisor.beginInvocation(workBy, request.isolation, request.kind === 'redrive' ? NO_SKIPS : stalls.skips);
    const invocation: Invocation = {
      startedAt: ports.clock.now(),
      hasTimeToWork: () =>
        deadline.remainingMs() >
        Math.max(totalMs * KEPT_TO_COMMIT, totalMs * KEPT_FROM_HANDLERS + supervisor.limit.longestMs),
      publishBy: { remainingMs: () => deadline.remainingMs() - totalMs * KEPT_TO_REPLY },
      sentFrames: false,
    };
    const isSlow = (): boolean => deadline.remainingMs() < totalMs * (1 - SPENT_READING);
    const reading = { watchdog: ports.watchdog, limitMs: Math.min(timeoutOf(graph), totalMs * SPENT_READING), isSlow };
    const calls =
      request.kind === 'batch' ? await routeWholeBatch(graph, deployment.plan, request, reading) : [request];
    let reply: GroupReply = { status: 'more' };
    for (const call of calls ?? []) {
      reply = await this.#answer(call, request, invocation);
      if (reply.status !== 'done') break;
    }
    return reply;
  }

  async #answer(call: TurnCall, { epoch = 0, revision }: GroupRequest, invocation: Invocation): Promise<GroupReply> {
    do {
      if (!this.#loop?.answers(epoch, revision)) this.#loop = await this.#openEpoch(epoch);
      if (this.#loop === undefined) return wait(NOT_OPEN);
      if (revision !== undefined && revision !== this.#loop.revision)
        return { status: 'rewound', revision: this.#loop.revision };
      const result = await this.#loop.takeTurn(call, invocation);
      if (result.status !== 'again') return result;
    } while (invocation.hasTimeToWork() && !this.#setting.supervisor.isolator.isOver);
    return { status: 'more' };
  }

  /** A hook that throws fails the call, and the next call goes on from that hook. */
  async #start(): Promise<void> {
    this.#hasStarted = true;
    for (const hook of this.#setting.graph.onStart.slice(this.#hooksRun)) {
      await hook();
      this.#hooksRun++;
    }
  }

  async #openEpoch(leastEpoch: number): Promise<CommitLoop | undefined> {
    const control = await this.#runningControl();
    return control && control.epoch >= leastEpoch ? CommitLoop.open(this.#setting, control) : undefined;
  }

  /** Undefined unless an epoch of this function's plan is open. */
  async #runningControl(): Promise<Control | undefined> {
    const { ports, deployment } = this.#setting;
    const { control } = (await readControl(ports.state)) ?? {};
    return control?.deployment.plan.id === deployment.plan.id && isRunning(control) ? control : undefined;
  }
}
