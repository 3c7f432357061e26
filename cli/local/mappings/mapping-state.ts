import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';

/** What Lambda keeps of a mapping while no function runs. */
export interface MappingProgress {
  readonly sourceArn: string;
  readonly isDisabled: boolean;
  /** By shard, the sequence number up to which the function has accepted every record. */
  readonly checkpoints: Readonly<Record<string, string>>;
}

/** What Lambda's API shows of one mapping, and the switch that its pollers obey. */
export class MappingState {
  readonly uuid: string = randomUUID();
  readonly functionName: string;
  readonly sourceArn: string;
  state: 'Creating' | 'Enabled' | 'Disabled' = 'Creating';
  reason = 'User action';
  lastResult = 'No records processed';
  readonly checkpoints = new Map<string, string>();
  // Every shard's poller listens, and a stream may have any number.
  readonly #events = new EventEmitter().setMaxListeners(0);

  constructor(functionName: string, sourceArn: string, startsAfterMs = 0) {
    this.functionName = functionName;
    this.sourceArn = sourceArn;
    if (startsAfterMs === 0) this.enable();
    else setTimeout(() => this.state === 'Creating' && this.enable(), startsAfterMs).unref();
  }

  get progress(): MappingProgress {
    const { sourceArn, state, checkpoints } = this;
    return { sourceArn, isDisabled: state === 'Disabled', checkpoints: Object.fromEntries(checkpoints) };
  }

  resumeFrom({ isDisabled, checkpoints }: MappingProgress): void {
    for (const [shard, sequence] of Object.entries(checkpoints)) this.checkpoints.set(shard, sequence);
    if (isDisabled) this.disable();
  }

  enable(): void {
    this.state = 'Enabled';
    this.reason = 'User action';
    this.lastResult = 'No records processed';
    this.#events.emit('enabled');
  }

  /** With a `problem`, it is Lambda that disables the mapping. As on AWS, a batch in flight runs to its end. */
  disable(problem?: string): void {
    this.state = 'Disabled';
    this.reason = problem === undefined ? 'User action' : 'Lambda action';
    if (problem !== undefined) this.lastResult = `PROBLEM: ${problem}`;
  }

  async whenEnabled<T>(action: () => Promise<T>, signal: AbortSignal): Promise<T> {
    while (this.state !== 'Enabled') await once(this.#events, 'enabled', { signal });
    return action();
  }
}
