import { failedWith } from '../shared/adapters/aws/errors.ts';
import { systemRandom } from '../shared/adapters/system.ts';
import { backoffMs } from '../shared/async/backoff.ts';
import { messageOf } from '../shared/errors/errors.ts';
import type { Clock } from '../shared/ports/clock.ts';
import type { Deadline } from '../shared/ports/functions.ts';
import type { Logger } from '../shared/ports/telemetry.ts';

/** The part of CloudFormation's custom resource request that Millrace reads. */
export interface CustomResourceEvent {
  readonly RequestType: 'Create' | 'Update' | 'Delete';
  readonly ResponseURL: string;
  readonly StackId: string;
  readonly RequestId: string;
  readonly LogicalResourceId: string;
  /** Absent on Create. */
  readonly PhysicalResourceId?: string;
  readonly ResourceProperties: Readonly<Record<string, unknown>>;
  /** Only on Update. */
  readonly OldResourceProperties?: Readonly<Record<string, unknown>>;
}

export type Attributes = Readonly<Record<string, string>>;

export interface CustomResourceResponse {
  readonly Status: 'SUCCESS' | 'FAILED';
  readonly Reason?: string;
  readonly Data?: Attributes;
  readonly PhysicalResourceId: string;
  readonly StackId: string;
  readonly RequestId: string;
  readonly LogicalResourceId: string;
}

export interface CustomResourceOptions {
  /** Names a resource that is being created. */
  readonly physicalId: (event: CustomResourceEvent) => string;
  /** Does the work of a Create or an Update. It may be run again after it fails. */
  readonly apply: (event: CustomResourceEvent, deadline: Deadline) => Promise<Attributes>;
  /** Does the work of a Delete. A failure is only logged, so that a stack can always be destroyed. */
  readonly remove: (event: CustomResourceEvent) => Promise<void>;
  readonly clock: Clock;
  readonly log: Logger;
}

type Outcome = Pick<CustomResourceResponse, 'Status' | 'Reason' | 'Data'>;

const LOGS_COMMAND = '"millrace logs coordinator --name NAME --since 1h"';

const MAX_RESPONSE_BYTES = 4096;
const PUT_TRIES = 5;
const PUT_TIMEOUT_MS = 3000;
const PUT_DELAYS = { firstMs: 200, longestMs: 1600 };

/** This much time is kept back from the work, so that every try at answering fits before Lambda stops the function. */
export const ANSWER_RESERVE_MS = 20_000;

/** The work is told of an earlier deadline than the one enforced, since its own message says more than ours. */
const WIND_DOWN_MS = 5000;

/** IAM is eventually consistent, so a role or a policy that this deploy made may be refused for a while. */
const IAM_REFUSALS = ['AccessDeniedException', 'KMSAccessDeniedException', 'UnrecognizedClientException'];
const IAM_TRIES = 24;
const IAM_RETRY_MS = 5000;

/** A custom resource that always answers, because a stack left unanswered hangs. */
export class CustomResource {
  readonly #options: CustomResourceOptions;

  constructor(options: CustomResourceOptions) {
    this.#options = options;
  }

  /** CloudFormation ignores the result. It is for a test that stands in where an emulator skips custom resources. */
  async handle(event: CustomResourceEvent, deadline: Deadline): Promise<Outcome> {
    const outcome = await (event.RequestType === 'Delete' ? this.#remove(event) : this.#apply(event, deadline));
    const body = fitted({
      ...outcome,
      // A new id would tell CloudFormation that the resource was replaced.
      PhysicalResourceId: event.PhysicalResourceId ?? this.#options.physicalId(event),
      StackId: event.StackId,
      RequestId: event.RequestId,
      LogicalResourceId: event.LogicalResourceId,
    });
    await this.#answer(event.ResponseURL, body);
    return outcome;
  }

  async #apply(event: CustomResourceEvent, deadline: Deadline): Promise<Outcome> {
    const allowedMs = (): number => deadline.remainingMs() - ANSWER_RESERVE_MS;
    let timer: NodeJS.Timeout | undefined;
    const expiry = new Promise<never>((_, reject) => {
      const message = `The coordinator ran out of time. Run ${LOGS_COMMAND} for what it waited on, then deploy again.`;
      timer = setTimeout(() => reject(new Error(message)), Math.max(0, allowedMs()));
    });
    try {
      const work = this.#applyOnceAllowed(event, { remainingMs: () => allowedMs() - WIND_DOWN_MS });
      return { Status: 'SUCCESS', Data: await Promise.race([work, expiry]) };
    } catch (error) {
      this.#options.log.error('The deploy failed', { error });
      return { Status: 'FAILED', Reason: messageOf(error) || `The coordinator failed. Run ${LOGS_COMMAND}.` };
    } finally {
      clearTimeout(timer);
    }
  }

  async #applyOnceAllowed(event: CustomResourceEvent, deadline: Deadline): Promise<Attributes> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#options.apply(event, deadline);
      } catch (error) {
        const mayPass = IAM_REFUSALS.some((code) => failedWith(error, code));
        if (!mayPass || attempt === IAM_TRIES || deadline.remainingMs() < IAM_RETRY_MS) throw error;
        this.#options.log.info('Waiting for IAM to apply new permissions', { reason: messageOf(error) });
        await this.#options.clock.sleep(IAM_RETRY_MS);
      }
    }
  }

  async #remove(event: CustomResourceEvent): Promise<Outcome> {
    try {
      await this.#options.remove(event);
    } catch (error) {
      this.#options.log.error(`The deletion of ${event.LogicalResourceId} could not be recorded`, { error });
    }
    return { Status: 'SUCCESS' };
  }

  /** Throwing after the last try makes Lambda deliver the request again, which a deploy tolerates. */
  async #answer(url: string, body: Buffer): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await put(url, body);
      } catch (cause) {
        if (attempt === PUT_TRIES) throw new Error(`Could not answer CloudFormation: ${messageOf(cause)}`, { cause });
        await this.#options.clock.sleep(backoffMs(systemRandom, attempt - 1, PUT_DELAYS));
      }
    }
  }
}

/** The URL is signed for no content type, and `fetch` adds none to bytes as it would to a string. */
async function put(url: string, body: Buffer): Promise<void> {
  const response = await fetch(url, { method: 'PUT', body, signal: AbortSignal.timeout(PUT_TIMEOUT_MS) });
  await response.arrayBuffer();
  if (!response.ok) throw new Error(`the response URL gave status ${response.status}`);
}

/** CloudFormation rejects a longer response whole, and the reason would be lost with it. */
function fitted(response: CustomResourceResponse): Buffer {
  const body = Buffer.from(JSON.stringify(response));
  if (body.length <= MAX_RESPONSE_BYTES) return body;
  if (response.Reason === undefined) {
    const Reason = `The starting times pass CloudFormation's ${MAX_RESPONSE_BYTES} bytes. Give fewer inputs a startAt.`;
    return fitted({ ...response, Status: 'FAILED', Data: undefined, Reason });
  }
  const characters = [...response.Reason.slice(0, MAX_RESPONSE_BYTES)];
  const kept = Math.floor(characters.length * 0.9) - 1;
  if (kept <= 0) return body;
  return fitted({ ...response, Reason: `${characters.slice(0, kept).join('')}…` });
}
