import { hash } from 'node:crypto';
import { messageOf } from '../api/errors.ts';
import type { OutputDefinition } from '../api/graph.ts';
import { type Deployment, streamOf } from '../deploy/wiring.ts';
import type { Emitted } from '../formats/commit.ts';
import { encodeFrame, type Frame } from '../formats/frame.ts';
import { outputRecord } from '../formats/output-record.ts';
import { middleOf } from '../plan/partitions.ts';
import type { Deadline } from '../ports/functions.ts';
import { type Rejection, rejectionsIn } from './sink-result.ts';
import { type Delivery, type DeliveryPorts, StreamDelivery } from './stream-delivery.ts';

const SINK_BATCH_SIZE = 500;

/** Each lane has one frame in flight, and is pinned to one hash, so its frames arrive in order. */
export function frameDeliveries(ports: DeliveryPorts, deployment: Deployment, frames: readonly Frame[]): Delivery[] {
  return [...new Set(frames.map(({ shuffle }) => shuffle))].map((shuffle) => {
    const records = frames
      .filter((frame) => frame.shuffle === shuffle)
      .map((frame) => ({
        partitionKey: `${frame.partition}/${hash('md5', frame.source).slice(0, 8)}`,
        explicitHash: middleOf(frame.partition, deployment.plan.partitions),
        data: encodeFrame(frame),
      }));
    return new StreamDelivery(ports, streamOf(deployment, shuffle), records, true);
  });
}

export function outputDelivery(
  ports: DeliveryPorts,
  deployment: Deployment,
  output: OutputDefinition,
  values: readonly Emitted[],
): Delivery {
  if (output.kind === 'sink') return new SinkDelivery(output, values);
  const records = values.map((emitted) => outputRecord(output, emitted));
  return new StreamDelivery(ports, streamOf(deployment, output.name), records, output.ordered);
}

class SinkDelivery implements Delivery {
  readonly rejections: Rejection[] = [];
  readonly #sink: OutputDefinition;
  #unsent: readonly Emitted[];

  constructor(sink: OutputDefinition, values: readonly Emitted[]) {
    this.#sink = sink;
    this.#unsent = values;
  }

  async run(deadline: Deadline): Promise<boolean> {
    while (this.#unsent.length > 0) {
      const beforeMs = deadline.remainingMs();
      const batch = this.#unsent.slice(0, SINK_BATCH_SIZE);
      const ids = batch.map(({ id }) => id);
      const rejected = rejectionsIn(await this.#write(batch), this.#sink.name, ids);
      for (const emitted of batch.filter(({ id }) => rejected.has(id))) {
        this.rejections.push({
          emitted,
          message: `Sink "${this.#sink.name}" rejected it: ${rejected.get(emitted.id)}`,
        });
      }
      this.#unsent = this.#unsent.slice(SINK_BATCH_SIZE);
      // A time-out would forget what has gone, so a slow sink stops while another batch might still have fitted.
      if (deadline.remainingMs() <= 2 * (beforeMs - deadline.remainingMs())) break;
    }
    return this.#unsent.length === 0;
  }

  async #write(batch: readonly Emitted[]): Promise<unknown> {
    try {
      return await this.#sink.write?.(
        batch.map(({ id, key, time, json }) => ({ id, key, time, value: JSON.parse(json) })),
      );
    } catch (cause) {
      const outlook = 'Its batch is committed, and the job waits until the sink takes it.';
      throw new Error(`Sink "${this.#sink.name}" threw: ${messageOf(cause)} ${outlook}`, { cause });
    }
  }
}
