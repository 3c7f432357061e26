import { backOff } from '../async/backoff.ts';
import {
  type DestinationAddress,
  type DestinationClient,
  type DestinationRecord,
  describeDestination,
  isFifoQueue,
  MAX_WRITE_RECORDS,
  type RecordOrigin,
} from '../ports/destinations.ts';
import type { Deadline } from '../ports/functions.ts';
import { type DeliveryPorts, firstOfEachKey } from './stream-delivery.ts';

export interface DestinationRoute {
  readonly address: DestinationAddress;
  readonly origin: RecordOrigin;
  readonly isOrdered: boolean;
}

/** The SDK has retried each request by then, so this many rounds with no success are a failure and no busy moment. */
const MAX_FRUITLESS_ROUNDS = 3;

/** Sends one commit's values to a destination, and after a partial failure sends only those that failed. */
export class DestinationDelivery {
  /** Why the destination can never take a value, by the value's id. */
  readonly refusals = new Map<string, string>();
  readonly #ports: DeliveryPorts;
  readonly #route: DestinationRoute;
  #unsent: readonly DestinationRecord[];

  constructor(ports: DeliveryPorts, route: DestinationRoute, records: readonly DestinationRecord[]) {
    this.#ports = ports;
    this.#route = route;
    this.#unsent = records;
  }

  get unsent(): readonly DestinationRecord[] {
    return this.#unsent;
  }

  /** False if time ran out first. */
  async run(deadline: Deadline): Promise<boolean> {
    for (let fruitless = 0; this.#unsent.length > 0; ) {
      const round = this.#nextRound();
      const errors = await this.#send(round);
      fruitless = errors.length < round.length ? 0 : fruitless + 1;
      const isOutOfTime = deadline.remainingMs() <= 0;
      // A service that never answers uses up the time in one round, and must still be reported.
      if (fruitless >= (isOutOfTime ? 1 : MAX_FRUITLESS_ROUNDS)) throw errors[0];
      if (isOutOfTime) break;
      if (errors.length > 0) await backOff(this.#ports, fruitless + 2);
    }
    return this.#unsent.length === 0;
  }

  /** A FIFO queue drops a second copy, so no resend could put right a value that had overtaken one that failed. */
  #nextRound(): DestinationRecord[] {
    const { address, isOrdered } = this.#route;
    const hasOneInFlight = isOrdered || isFifoQueue(address);
    const ready = hasOneInFlight ? [...firstOfEachKey(this.#unsent, ({ key }) => key)] : this.#unsent;
    return ready.slice(0, MAX_WRITE_RECORDS);
  }

  /** Returns the errors of the records that are still to be sent. */
  async #send(round: readonly DestinationRecord[]): Promise<unknown[]> {
    const { address, origin } = this.#route;
    const results = await this.#client().write(address, origin, round);
    const settled = new Set<DestinationRecord>();
    const errors: unknown[] = [];
    for (const [at, result] of results.entries()) {
      const record = round[at] as DestinationRecord;
      if (result.status === 'failed') errors.push(result.error);
      else settled.add(record);
      if (result.status !== 'rejected') continue;
      const message = `Output "${origin.output}" could not put it in ${describeDestination(address)}: ${result.reason}`;
      this.refusals.set(record.id, message);
    }
    this.#unsent = this.#unsent.filter((record) => !settled.has(record));
    return errors;
  }

  #client(): DestinationClient {
    const { address, origin } = this.#route;
    const client = this.#ports.destinations?.[address.kind];
    if (client) return client;
    throw new Error(
      `Output "${origin.output}" goes to ${describeDestination(address)}, but this function was built without a ` +
        'client for it. Its values wait for the deploy that is under way.',
    );
  }
}
