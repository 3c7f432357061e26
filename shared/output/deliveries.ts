import { type Deployment, destinationOf, streamOf } from '../deploy/wiring.ts';
import { withDeclaration } from '../errors/describe-error.ts';
import { messageOf } from '../errors/errors.ts';
import type { Emitted } from '../formats/commit.ts';
import type { OutputBlocker } from '../formats/stall.ts';
import type { OutputDefinition } from '../graph/graph.ts';
import type { LogView } from '../log/log-view.ts';
import type { RecordOrigin } from '../ports/destinations.ts';
import type { Deadline } from '../ports/functions.ts';
import { type Skips, skipMessage, withContext } from '../stalls/blockers.ts';
import { DestinationDelivery } from './destination-delivery.ts';
import { bodyOf, outputRecord } from './output-record.ts';
import { type Rejection, rejectionsIn } from './sink-result.ts';
import { type Delivery, type DeliveryPorts, StreamDelivery } from './stream-delivery.ts';

const SINK_BATCH_SIZE = 500;

/** Tells operators of a batch that fails, and knows which they have asked to skip. */
export interface DeliveryWatch {
  readonly skips: Skips;
  deliver<T>(blocker: OutputBlocker, view: LogView, isResend: boolean, send: () => Promise<T>): Promise<T>;
}

export interface OutputSetting {
  readonly ports: DeliveryPorts;
  readonly deployment: Deployment;
  /** The log whose last commit holds the values. */
  readonly view: LogView;
  readonly watch: DeliveryWatch;
  /** True if that commit is another sandbox's. */
  readonly isResend: boolean;
  /** The job's revision. */
  readonly revision: number;
  /** Whose log it is. */
  readonly writer: Pick<RecordOrigin, 'deploymentId' | 'epoch' | 'group'>;
}

export function outputDelivery(setting: OutputSetting, output: OutputDefinition, values: readonly Emitted[]): Delivery {
  return output.kind === 'sink'
    ? new SinkDelivery(setting, output, values)
    : new SkippableDelivery(setting, output, values);
}

/** The id names the commit, so a request to skip these can't hit the same values when they are redriven. */
function blockerOf(
  { view }: OutputSetting,
  { kind, name }: OutputDefinition,
  batch: readonly Emitted[],
): OutputBlocker {
  const [firstId = '', lastId = ''] = [batch[0]?.id, batch.at(-1)?.id];
  const id = [view.log, view.head, kind, name, firstId].join('/');
  return { kind, id, output: name, count: batch.length, firstId, lastId };
}

function watched<T>(
  { watch, view, isResend }: OutputSetting,
  blocker: OutputBlocker,
  send: () => Promise<T>,
): Promise<T> {
  return watch.deliver(blocker, view, isResend, send).catch((error: unknown) => {
    throw withContext(error, { blocker });
  });
}

/** What sends an output's values to its stream or its destination. */
interface Sender extends Delivery {
  readonly unsent: readonly { readonly id?: string }[];
  readonly refusals?: ReadonlyMap<string, string>;
}

function senderFor(setting: OutputSetting, output: OutputDefinition, values: readonly Emitted[]): Sender {
  const { ports, deployment, view, revision, writer } = setting;
  const revised = values.map((emitted) => ({ revision, ...emitted }));
  const address = destinationOf(deployment, output.name);
  if (address === undefined) {
    const records = revised.map((emitted) => outputRecord(output, emitted));
    return new StreamDelivery(ports, streamOf(deployment, output.name), records, output.ordered);
  }
  const origin = { ...writer, job: output.job, output: output.name, commit: view.head };
  const records = revised.map((emitted, offset) => ({ ...emitted, body: bodyOf(output, emitted), offset }));
  return new DestinationDelivery(ports, { address, origin, isOrdered: output.ordered }, records);
}

/** All that one commit has for an output. If an operator skips it, what is still unsent becomes dead letters. */
class SkippableDelivery implements Delivery {
  readonly #setting: OutputSetting;
  readonly #blocker: OutputBlocker;
  readonly #values: readonly Emitted[];
  readonly #sender: Sender;
  #skipMessage: string | undefined;

  constructor(setting: OutputSetting, output: OutputDefinition, values: readonly Emitted[]) {
    this.#setting = setting;
    this.#blocker = blockerOf(setting, output, values);
    this.#values = values;
    this.#sender = senderFor(setting, output, values);
  }

  get rejections(): Rejection[] {
    const { unsent, refusals } = this.#sender;
    if (unsent.length === 0 && !refusals?.size) return [];
    const unsentIds = new Set(unsent.map(({ id }) => id));
    return this.#values.flatMap((emitted) => {
      const message = unsentIds.has(emitted.id) ? this.#skipMessage : refusals?.get(emitted.id);
      return message === undefined ? [] : [{ emitted, message }];
    });
  }

  async run(deadline: Deadline): Promise<boolean> {
    const skip = this.#setting.watch.skips.get(this.#blocker.id);
    if (skip) this.#skipMessage = skipMessage(skip);
    return this.#skipMessage !== undefined || watched(this.#setting, this.#blocker, () => this.#sender.run(deadline));
  }
}

class SinkDelivery implements Delivery {
  readonly rejections: Rejection[] = [];
  readonly #setting: OutputSetting;
  readonly #sink: OutputDefinition;
  #unsent: readonly Emitted[];

  constructor(setting: OutputSetting, sink: OutputDefinition, values: readonly Emitted[]) {
    this.#setting = setting;
    this.#sink = sink;
    this.#unsent = values;
  }

  async run(deadline: Deadline): Promise<boolean> {
    while (this.#unsent.length > 0) {
      const beforeMs = deadline.remainingMs();
      this.rejections.push(...(await this.#offer(this.#unsent.slice(0, SINK_BATCH_SIZE))));
      this.#unsent = this.#unsent.slice(SINK_BATCH_SIZE);
      // A time-out would forget what has gone, so a slow sink stops while another batch might still have fitted.
      if (deadline.remainingMs() <= 2 * (beforeMs - deadline.remainingMs())) break;
    }
    return this.#unsent.length === 0;
  }

  async #offer(batch: readonly Emitted[]): Promise<Rejection[]> {
    const { name } = this.#sink;
    const blocker = blockerOf(this.#setting, this.#sink, batch);
    const skip = this.#setting.watch.skips.get(blocker.id);
    if (skip) return batch.map((emitted) => ({ emitted, message: skipMessage(skip) }));
    const ids = batch.map(({ id }) => id);
    const rejected = await watched(this.#setting, blocker, async () =>
      rejectionsIn(await this.#write(batch), name, ids),
    );
    return batch
      .filter(({ id }) => rejected.has(id))
      .map((emitted) => ({ emitted, message: `Sink "${name}" rejected it: ${rejected.get(emitted.id)}` }));
  }

  async #write(batch: readonly Emitted[]): Promise<unknown> {
    try {
      return await this.#sink.write?.(
        batch.map(({ id, revision = this.#setting.revision, key, time, json }) => ({
          id,
          revision,
          key,
          time,
          value: JSON.parse(json),
        })),
      );
    } catch (cause) {
      const outlook = 'Its batch is committed, and the job waits until the sink takes it.';
      const message = messageOf(cause);
      const sentence = /[.!?]$/.test(message) ? message : `${message}.`;
      throw new Error(`Sink "${this.#sink.name}" threw: ${sentence} ${outlook}`, {
        cause: withDeclaration(cause, this.#sink.declaredAt),
      });
    }
  }
}
