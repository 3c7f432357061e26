import { type Deployment, streamOf } from '../../shared/deploy/wiring.ts';
import { messageOf } from '../../shared/errors/errors.ts';
import type { ReadFrom } from '../../shared/ports/streams.ts';
import type { FoundJob } from '../deployed/find-job.ts';
import { RecentOutputs } from './recent-outputs.ts';
import type { OutputsRead } from './source.ts';

const LOOK_BACK_MS = 3_600_000;
const RECORDS_PER_READ = 200;
const SHARDS_PER_OUTPUT = 8;
/** After a full page, the next read begins no earlier than this long ago. */
const SKIP_TO_MS = 5000;

const NOTHING_RECENT = 'Nothing was written in the last hour. "millrace tail --since" reads further back.';
const SAMPLED = 'This is a sample, since the output has more than the console reads. "millrace tail" prints it all.';

export function hasStream({ streams }: Pick<Deployment, 'streams'>, output: string): boolean {
  return Object.hasOwn(streams, output);
}

/**
 * Reads a page from each shard of a deployed job's outputs, and only when it is asked to. Following a busy stream
 * record by record would be billed, and would take the throughput that the stream's real consumers need.
 */
export class OutputSampler {
  readonly #recent = new RecentOutputs();
  /** Where the next read begins, by stream and shard. */
  readonly #positions = new Map<string, ReadFrom>();
  /** The outputs of which some records have been passed over. */
  readonly #sampled = new Set<string>();

  /** An output that can't be read gets a note, and the others are still shown. */
  async read(job: FoundJob): Promise<OutputsRead> {
    const { deployment } = job.control;
    const outputs = deployment.plan.outputs.map(({ name }) => name).filter((name) => hasStream(deployment, name));
    const failures = new Map<string, string>();
    await Promise.all(
      outputs.map((output) => this.#readOutput(job, output).catch((error) => failures.set(output, messageOf(error)))),
    );
    const { rows } = this.#recent;
    const notes = new Map<string, string>();
    for (const output of outputs) {
      if (!rows.some((row) => row.output === output)) notes.set(output, NOTHING_RECENT);
      if (this.#sampled.has(output)) notes.set(output, SAMPLED);
    }
    return { rows, notes: new Map([...notes, ...failures]) };
  }

  async #readOutput(job: FoundJob, output: string): Promise<void> {
    const stream = streamOf(job.control.deployment, output);
    const open = (await job.streams.listShards(stream)).filter((shard) => shard.open);
    if (open.length > SHARDS_PER_OUTPUT) this.#sampled.add(output);
    await Promise.all(open.slice(0, SHARDS_PER_OUTPUT).map(({ id }) => this.#readShard(job, output, id)));
  }

  async #readShard({ streams, clock, control }: FoundJob, output: string, shard: string): Promise<void> {
    const stream = streamOf(control.deployment, output);
    const place = `${stream}/${shard}`;
    const from = this.#positions.get(place) ?? { at: clock.now() - LOOK_BACK_MS };
    // A read that finds only empty pages goes on from where it stopped, provided that it is given the same position.
    this.#positions.set(place, from);
    const { records } = await streams.read(stream, shard, from, RECORDS_PER_READ);
    for (const { data, ...record } of records) {
      this.#recent.add({ ...record, output, shard, text: Buffer.from(data).toString() });
    }
    const last = records.at(-1);
    if (last === undefined) return;
    const skipTo = clock.now() - SKIP_TO_MS;
    const skips = records.length === RECORDS_PER_READ && last.arrivedAt < skipTo;
    if (skips) this.#sampled.add(output);
    this.#positions.set(place, skips ? { at: skipTo } : { after: last.sequence });
  }
}
