import { EventEmitter } from 'node:events';
import { type TemporaryDirectory, temporaryDirectory } from '../support/temporary.ts';
import { answerControl, answerInvoke, INVOKE_PATH, invokedFunction } from './lambda/api.ts';
import { LambdaHost } from './lambda/host.ts';
import type { ItemPut } from './mappings/changelog-mapping.ts';
import type { MappingProgress, MappingState } from './mappings/mapping-state.ts';
import { dynamoEmulator, kinesisEmulator } from './services/emulators.ts';
import { type LocalConfig, localConfig, sandboxVariables } from './services/environment.ts';
import {
  awsRefusal,
  type Gateway,
  type HttpReply,
  type HttpRequest,
  openGateway,
  type Service,
  signerOf,
  targetOf,
} from './services/gateway.ts';
import { withPartitionLimits } from './services/partition-limits.ts';
import { ShardLimits } from './services/shard-limits.ts';
import { TimedQueue } from './services/timed-queue.ts';
import { UsageMeter } from './services/usage-meter.ts';

export interface RegionOptions {
  /** `us-east-1` by default. */
  readonly region?: string;
  /** Answers Kinesis's requests. The embedded emulator by default. */
  readonly kinesis?: Service;
  /** Answers DynamoDB's requests. The embedded emulator by default. */
  readonly dynamodb?: Service;
  /** The mappings of an earlier region whose data those two hold. None by default. */
  readonly earlierMappings?: readonly MappingProgress[];
  /** Whether shards and partition keys have AWS's rate limits, as they do by default. */
  readonly isRateLimited?: boolean;
  /** The time in milliseconds by which rate limits refill. The process's own by default. */
  readonly clock?: () => number;
  /** Gives the region its endpoint. By default a loopback port of its own. */
  readonly listen?: (service: Service) => Promise<Gateway>;
  /** Takes each line that a function prints, as it was printed. */
  readonly onLine: (label: string, line: string) => void;
}

/** Kinesis, DynamoDB and Lambda behind one endpoint. A region knows nothing of jobs or of other regions. */
export class LocalRegion extends EventEmitter<{ itemPut: [put: ItemPut] }> {
  readonly config: LocalConfig;
  readonly lambda: LambdaHost;
  readonly meter = new UsageMeter();
  /** The mappings that Lambda's API lists. */
  readonly mappings = new Set<MappingState>();
  /** Where a mapping that is created on one of these streams goes on from, by the stream's ARN. */
  readonly earlierMappings: Map<string, MappingProgress>;
  readonly shardLimits: ShardLimits;
  /** How many requests each emulator has had, by operation. */
  readonly requests = { dynamodb: new Map<string, number>(), kinesis: new Map<string, number>() };
  readonly #gateway: Gateway;
  readonly #directory: TemporaryDirectory = temporaryDirectory();
  readonly #emulators: { readonly dynamodb: Service; readonly kinesis: Service };
  readonly #queue = new TimedQueue();

  static async start(options: RegionOptions): Promise<LocalRegion> {
    // No request can arrive before the endpoint is known, which is after `region` is set.
    const gateway = await (options.listen ?? openGateway)((request) => region.#route(request));
    const region: LocalRegion = new LocalRegion(gateway, options);
    return region;
  }

  private constructor(gateway: Gateway, options: RegionOptions) {
    super();
    const {
      region,
      kinesis = kinesisEmulator(),
      dynamodb: tables = dynamoEmulator(),
      isRateLimited = true,
      onLine,
    } = options;
    const clock = options.clock ?? ((): number => performance.now());
    this.#gateway = gateway;
    this.earlierMappings = new Map(options.earlierMappings?.map((mapping) => [mapping.sourceArn, mapping]));
    this.shardLimits = new ShardLimits(isRateLimited ? clock : undefined);
    const dynamodb = isRateLimited ? withPartitionLimits(tables, clock) : tables;
    this.#emulators = { dynamodb, kinesis: this.shardLimits.guard(kinesis) };
    this.config = localConfig(gateway.endpoint, region);
    const { directory, meter } = this;
    this.lambda = new LambdaHost({ directory, meter, environment: sandboxVariables(this.config), onLine });
  }

  /** For files that should last as long as the region, such as bundles. */
  get directory(): string {
    return this.#directory.path;
  }

  /** Sandboxes go first, because `onStop` may still call the services. */
  async stop(): Promise<void> {
    await this.lambda.stop();
    await this.#gateway.close();
    this.#directory.remove();
  }

  async #route(request: HttpRequest): Promise<HttpReply> {
    if (INVOKE_PATH.test(request.url)) {
      this.meter.addCall(signerOf(request).key, invokedFunction(request));
      return answerInvoke(this.lambda, request);
    }
    const { api, operation } = targetOf(request);
    if (api.startsWith('Kinesis_')) return this.#emulate('kinesis', operation, request);
    if (api.startsWith('DynamoDB_')) return this.#emulate('dynamodb', operation, request);
    if (api.startsWith('Logs_')) return this.lambda.logs.answer(operation, request);
    const message = 'A local run has only Kinesis, DynamoDB and Lambda, and never reaches AWS.';
    return answerControl(this.lambda, this.mappings, request) ?? awsRefusal('UnknownOperationException', message);
  }

  async #emulate(service: 'dynamodb' | 'kinesis', operation: string, request: HttpRequest): Promise<HttpReply> {
    const counts = this.requests[service];
    counts.set(operation, (counts.get(operation) ?? 0) + 1);
    const reply = await this.#queue.run(() => this.meter[service](this.#emulators[service], operation, request));
    // The event stands in for DynamoDB Streams, which the emulator lacks.
    if (operation === 'PutItem' && reply.status === 200) this.emit('itemPut', JSON.parse(request.body.toString()));
    return reply;
  }
}
