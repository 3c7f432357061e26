import { systemWatchdog } from '../adapters/watchdog.ts';
import type { Watchdog } from '../ports/watchdog.ts';
import type { Activity, Scheduler } from './scheduler.ts';

/** A simulated handler throws this to end its sandbox, as running out of memory would. */
export class SimulatedExit extends Error {
  override readonly name = 'SimulatedExit';
}

export interface WatchedSandbox extends Activity {
  readonly isDead: boolean;
  exit(reason: string): void;
}

export interface WatchdogSetting {
  /** Stops a handler that blocks. It costs more than most handlers take, so it is for jobs that set a `timeout`. */
  readonly interrupts: boolean;
  /** Times user code by this, and not by the real clock. Its handlers must then wait for nothing but the engine. */
  readonly scheduler?: Scheduler;
}

/** Sandboxes share one thread here, so a handler that blocks it is stopped in place, and only its sandbox ends. */
export function sandboxWatchdog(sandbox: WatchedSandbox, { interrupts, scheduler }: WatchdogSetting): Watchdog {
  const call = <T>(limitMs: number, handler: () => T): T => {
    if (!interrupts || scheduler) return handler();
    let result: T | undefined;
    const work = (): void => {
      result = handler();
    };
    if (systemWatchdog.finishes(limitMs, work)) return result as T;
    throw new SimulatedExit(`It blocked for longer than ${limitMs} ms.`);
  };
  const timed = { ...systemWatchdog, ...(scheduler && simulatedTime(sandbox, scheduler)) };
  return {
    ...timed,
    // A sandbox that is dead must not be woken by its alarm, and go on to run handlers.
    after: (ms, expire) => (sandbox.isDead ? () => undefined : timed.after(ms, () => sandbox.isDead || expire())),
    exitIfBlocked: () => async () => undefined,
    call: (limitMs, handler) => {
      try {
        return call(limitMs, handler);
      } catch (error) {
        if (!(error instanceof SimulatedExit)) throw error;
        sandbox.exit(error.message);
        return new Promise(() => undefined) as never;
      }
    },
  };
}

function simulatedTime(sandbox: Activity, scheduler: Scheduler): Pick<Watchdog, 'now' | 'after' | 'finishes'> {
  return {
    now: () => scheduler.time,
    finishes: (_limitMs, work) => {
      work();
      return true;
    },
    after: (ms, expire) => {
      let isPending = true;
      const end = (): void => {
        if (isPending) sandbox.waiting--;
        isPending = false;
      };
      sandbox.waiting++;
      const cancel = scheduler.after(ms, () => {
        end();
        expire();
      });
      return () => {
        end();
        cancel();
      };
    },
  };
}
