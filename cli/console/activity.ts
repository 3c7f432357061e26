import type { Plan } from '../../shared/plan/plan.ts';
import { follow, type OutputRecord } from '../deployed/follow.ts';
import type { LocalDeployment } from '../local/deployment.ts';
import type { Failure } from '../local/mappings/retry.ts';
import { total } from '../terminal/text.ts';
import type { OutputRow, Throughput } from './model.ts';
import { RecentOutputs } from './recent-outputs.ts';

const SECONDS_KEPT = 60;

/** Keeps a local job's last minute of throughput, and its last outputs. */
export class Activity {
  readonly #deployment: LocalDeployment;
  readonly #onFailure: (failure: Failure) => void;
  readonly #stopping = new AbortController();
  readonly #timer = setInterval(() => this.#sample(), 1000);
  readonly #published = new Map<string, number>();
  readonly #outputs = new RecentOutputs();
  readonly #seconds = Array.from({ length: SECONDS_KEPT }, () => ({ in: 0, out: 0 }));
  #inputs: Plan['inputs'] = [];
  #sampled = { in: 0, out: 0 };

  constructor(deployment: LocalDeployment, onFailure: (failure: Failure) => void) {
    this.#deployment = deployment;
    this.#onFailure = onFailure;
  }

  get outputs(): OutputRow[] {
    return this.#outputs.rows;
  }

  get throughput(): Throughput {
    const delivered = this.#inputs.map(({ name }) => [name, this.#deployment.delivered(name)]);
    return { seconds: this.#seconds, totals: Object.fromEntries([...delivered, ...this.#published]) };
  }

  /** Call after each deploy, which may add outputs. */
  watch({ inputs, outputs }: Plan): void {
    this.#inputs = inputs.filter(({ kind }) => kind === 'stream');
    for (const { name: output, kind } of outputs) {
      if (kind !== 'stream' || this.#published.has(output)) continue;
      follow({
        output,
        stream: this.#deployment.streamOf(output),
        streams: this.#deployment.streams,
        signal: this.#stopping.signal,
        onFailure: this.#onFailure,
        onRecord: (record) => this.#keep(record),
      });
      this.#published.set(output, 0);
    }
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#stopping.abort();
  }

  #keep(record: OutputRecord): void {
    this.#published.set(record.output, (this.#published.get(record.output) ?? 0) + 1);
    this.#outputs.add(record);
  }

  #sample(): void {
    const before = this.#sampled;
    const delivered = this.#inputs.map(({ name }) => this.#deployment.delivered(name));
    this.#sampled = { in: total(delivered), out: total(this.#published.values()) };
    // The total falls when a reload removes an input.
    this.#seconds.push({ in: Math.max(0, this.#sampled.in - before.in), out: this.#sampled.out - before.out });
    this.#seconds.shift();
  }
}
