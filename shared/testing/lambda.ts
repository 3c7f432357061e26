import type { FunctionSpec } from '../deploy/wiring.ts';
import { errorText, traceOf } from '../errors/describe-error.ts';
import { messageOf } from '../errors/errors.ts';
import {
  ConcurrencyQuotaError,
  type Deadline,
  FunctionError,
  type Functions,
  type LambdaContext,
  MAX_PAYLOAD_BYTES,
  SandboxDiedError,
  UnavailableError,
} from '../ports/functions.ts';
import type { Cloud, Sandbox } from './sandbox.ts';

/** What a sandbox keeps between invocations. */
export interface RoleInstance {
  handle(event: never, deadline: Deadline, context: LambdaContext): Promise<unknown>;
  stop?(): Promise<void>;
}

interface Warm {
  readonly sandbox: Sandbox;
  readonly role: RoleInstance;
}

interface Deployed {
  readonly spec: FunctionSpec;
  readonly create: (sandbox: Sandbox) => RoleInstance;
  idle: Warm[];
  running: number;
}

/** The death of the sandbox that was called, as opposed to a death that its role passes on from a call of its own. */
class Death extends SandboxDiedError {}

interface LambdaHost extends Pick<Cloud, 'scheduler' | 'faults' | 'random'> {
  createSandbox(functionName: string): Sandbox;
}

const MAX_IDLE_UNDER_CHAOS = 3;

/** Lambda, in one process. A group has one sandbox, except under chaos, where it has several and most are stale. */
export class SimulatedLambda implements Functions {
  invocations = 0;
  /** The whole region is down. */
  isDown = false;
  /** The account's quota of concurrent invocations. */
  concurrency = Number.POSITIVE_INFINITY;
  #concurrent = 0;
  readonly #cloud: LambdaHost;
  readonly #functions = new Map<string, Deployed>();
  readonly #running = new Set<Sandbox>();

  constructor(cloud: LambdaHost) {
    this.#cloud = cloud;
  }

  get names(): string[] {
    return [...this.#functions.keys()];
  }

  /** Invocations that are under way carry on with the old code. */
  async deploy(spec: FunctionSpec, create: Deployed['create']): Promise<void> {
    const replaced = this.#functions.get(spec.name);
    this.#functions.set(spec.name, { spec, create, idle: [], running: 0 });
    await shutDown(replaced);
  }

  async remove(name: string): Promise<void> {
    const removed = this.#functions.get(name);
    this.#functions.delete(name);
    await shutDown(removed);
  }

  /** Ends every idle sandbox in good order. */
  async shutDown(): Promise<void> {
    for (const deployed of this.#functions.values()) await shutDown(deployed);
  }

  /** Every sandbox loses its memory, without warning. */
  crash(): void {
    for (const deployed of this.#functions.values()) deployed.idle = [];
    for (const sandbox of [...this.#running]) sandbox.exit();
  }

  async invoke(name: string, payload: object): Promise<unknown> {
    const { faults } = this.#cloud;
    const deployed = this.#functions.get(name);
    if (this.isDown) throw new Error('The region is down.');
    if (deployed === undefined) throw new UnavailableError(`The function "${name}" does not exist.`);
    const isReserved = deployed.spec.role === 'group' && !faults.isChaotic && !faults.script;
    if ((isReserved && deployed.running > 0) || faults.strikes('throttle', 2)) {
      throw new UnavailableError('Rate exceeded.');
    }
    if (this.#concurrent >= this.concurrency) throw new ConcurrencyQuotaError('Rate exceeded.');
    const json = JSON.stringify(payload);
    if (Buffer.byteLength(json) > MAX_PAYLOAD_BYTES) {
      throw new Error(`The payload for "${name}" is over Lambda's limit.`);
    }
    this.invocations++;
    deployed.running++;
    this.#concurrent++;
    try {
      return JSON.parse(JSON.stringify((await this.#run(deployed, JSON.parse(json))) ?? null));
    } catch (cause) {
      const message = `The function "${name}" failed: ${errorText({ message: messageOf(cause), ...traceOf(cause) })}`;
      throw cause instanceof Death ? new SandboxDiedError(message, cause.death) : new FunctionError(message, { cause });
    } finally {
      deployed.running--;
      this.#concurrent--;
    }
  }

  #run(deployed: Deployed, event: unknown): Promise<unknown> {
    const { scheduler, faults, random } = this.#cloud;
    const warm = this.#takeSandbox(deployed);
    const { sandbox, role } = warm;
    const isShort = deployed.spec.role !== 'coordinator' && faults.strikes('short-deadline', 2);
    const endsAt = scheduler.time + (isShort ? random.between(5, 500) : deployed.spec.timeoutMs);
    const remainingMs = (): number => endsAt - scheduler.time;
    const context = {
      awsRequestId: `invocation-${this.invocations}`,
      functionName: deployed.spec.name,
      getRemainingTimeInMillis: remainingMs,
    };
    return new Promise((resolve, reject) => {
      let isReusable = true;
      // The caller gives up, but the sandbox may be only frozen, and then carries on as a zombie.
      const cancelTimeout = scheduler.after(endsAt - scheduler.time, () => {
        isReusable = false;
        reject(new Death('It timed out.', 'timeout'));
      });
      const end = (): void => {
        cancelTimeout();
        scheduler.end(sandbox);
        this.#running.delete(sandbox);
      };
      sandbox.onCrash = (reason) => {
        end();
        reject(reason === undefined ? new Error('It crashed (a simulated fault).') : new Death(reason, 'exit'));
      };
      scheduler.begin(sandbox);
      this.#running.add(sandbox);
      const settle = (reply: () => void): void => {
        end();
        if (isReusable && !sandbox.isDead) deployed.idle.push(warm);
        reply();
      };
      role.handle(event as never, { remainingMs }, context).then(
        (result) => settle(() => resolve(result)),
        (error: unknown) => settle(() => reject(error)),
      );
    });
  }

  /** Takes the sandbox that ran last or, now and then under chaos, an older one or a new one. */
  #takeSandbox({ idle, spec, create }: Deployed): Warm {
    const { faults, random } = this.#cloud;
    const picksAny = faults.isChaotic && random.chance(0.2);
    const [warm] = idle.splice(picksAny ? random.between(0, Math.min(idle.length, MAX_IDLE_UNDER_CHAOS - 1)) : -1, 1);
    if (warm) return warm;
    const sandbox = this.#cloud.createSandbox(spec.name);
    return { sandbox, role: create(sandbox) };
  }
}

async function shutDown(deployed: Deployed | undefined): Promise<void> {
  for (const { role } of deployed?.idle.splice(0) ?? []) await role.stop?.();
}
