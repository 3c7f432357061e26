import { Duration, Names, RemovalPolicy, Stack, Token, Validations } from 'aws-cdk-lib';
import {
  CfnStream,
  type IStream,
  Stream,
  StreamEncryption,
  StreamMode,
  type StreamProps,
} from 'aws-cdk-lib/aws-kinesis';
import { Construct } from 'constructs';
import {
  DEFAULT_TICKER_RECORDS,
  type Deployment,
  mergedStreamName,
  streamNames,
  streamOutputs,
} from '../shared/deploy/wiring.ts';
import { DefinitionError, show } from '../shared/errors/errors.ts';
import type { PlannedInput } from '../shared/plan/plan.ts';
import type { InputSettings } from './inputs.ts';
import { foreignPlacement } from './placement.ts';
import type { Settings } from './settings.ts';

/** Some streams hold the only copy of what a halted stage or a lost region has yet to read, so they keep it longer. */
const OUTAGE_RETENTION = Duration.days(7);

/** Kinesis refuses to have more streams than this in the state `CREATING`. */
const CREATED_AT_ONCE = 5;

/** An on-demand stream starts with this many shards. */
const ON_DEMAND_SHARDS = 4;

/** The streams that all of a stack's jobs create, in order. */
const createdIn = new WeakMap<Stack, Stream[]>();

type OwnStreamProps = Pick<StreamProps, 'streamName' | 'retentionPeriod' | 'removalPolicy'>;

/** A stream that a mapping reads, once however many inputs share it. */
export interface MappedStream {
  /**
   * The id follows the stream and not its inputs, since Lambda refuses a second mapping while the first still stands.
   */
  readonly id: string;
  readonly stream: IStream;
  /** The first of the stream's inputs. The others are read in the same way. */
  readonly input: InputSettings;
}

/** A job's Kinesis streams: those that it was given, and the rest created. */
export class JobStreams extends Construct {
  readonly byName: Readonly<Record<string, IStream>>;
  /** The streams that producers write to. */
  readonly inputs: readonly IStream[];
  /** By input: every region's records. Empty for a job with no regions. */
  readonly merged: ReadonlyMap<string, IStream>;
  /** By the name of the `keyBy`. */
  readonly shuffles: ReadonlyMap<string, IStream>;
  readonly outputs: readonly IStream[];
  /** What the router reads. */
  readonly routed: readonly MappedStream[];
  /** What each replicator reads. Empty for a job with no regions. */
  readonly replicated: readonly MappedStream[];
  readonly #settings: Settings;

  constructor(scope: Construct, id: string, settings: Settings, given: Readonly<Record<string, IStream>>) {
    super(scope, id);
    this.#settings = settings;
    const { plan, destinations, regions } = settings;
    const existing = new Map(Object.entries(given));
    for (const [name, stream] of existing) this.#checkGiven(name, stream);
    const names = streamNames(plan, destinations);
    this.byName = Object.fromEntries(names.map((name) => [name, existing.get(name) ?? this.#create(name)]));

    this.inputs = namesOfKind(plan.inputs, 'stream').map((name) => this.#named(name));
    this.shuffles = new Map(namesOfKind(plan.inputs, 'shuffle').map((name) => [name, this.#named(name)]));
    this.outputs = streamOutputs(plan, destinations).map((name) => this.#named(name));
    this.#checkSharing();

    const mergedInputs = regions ? namesOfKind(plan.inputs, 'stream') : [];
    this.merged = new Map(mergedInputs.map((name) => [name, this.#createMerged(name)]));
    const mapped = this.#mappedStreams();
    this.replicated = mapped.filter(({ input }) => this.merged.has(input.name));
    this.routed = [...mapped.filter((stream) => !this.replicated.includes(stream)), ...this.#mappedMergedStreams()];
  }

  /** Each stream's name in Kinesis, which may be a token. */
  wiring(): Pick<Deployment, 'streams' | 'regions'> {
    const { name: deployment, regions } = this.#settings;
    const streams = Object.fromEntries(Object.entries(this.byName).map(([name, stream]) => [name, stream.streamName]));
    if (regions === undefined) return { streams };
    const inputs = [...this.merged.keys()];
    const merged = Object.fromEntries(inputs.map((input) => [input, mergedStreamName(deployment, input)]));
    const origins = Object.fromEntries(inputs.map((input) => [input, this.#named(input).streamName]));
    return {
      streams: { ...streams, ...merged },
      regions: { ...regions, origins, tickerRecords: DEFAULT_TICKER_RECORDS },
    };
  }

  /** Undefined unless this app defines the stream, and provisions it. */
  shardsOf(name: string): number | undefined {
    return ifResolved(resourceOf(this.#named(name))?.shardCount);
  }

  /** False if this app defines the stream, as on demand or with several shards. */
  mayHaveOneShard(name: string): boolean {
    const resource = resourceOf(this.#named(name));
    return resource === undefined || (resource.shardCount !== undefined && (this.shardsOf(name) ?? 1) === 1);
  }

  /**
   * Guesses that an on-demand stream has the shards that it starts with, and an imported one a shard for each
   * partition.
   */
  likelyShardsOf({ stream }: MappedStream): number {
    const resource = resourceOf(stream);
    return ifResolved(resource?.shardCount) ?? (resource ? ON_DEMAND_SHARDS : this.#settings.plan.partitions);
  }

  /** Undefined unless this app defines the stream, and gives it such a limit. */
  maxRecordKibOf(name: string): number | undefined {
    return ifResolved(resourceOf(this.#named(name))?.maxRecordSizeInKiB);
  }

  #named(name: string): IStream {
    return this.byName[name] as IStream;
  }

  /** CloudFormation names the stream, so one that a rollback retains is not in the way of the next deploy. */
  #create(name: string): IStream {
    const { name: deployment, plan, regions } = this.#settings;
    const kind = plan.inputs.find((input) => input.name === name)?.kind;
    // A renamed job numbers its frames from one again, and would take the old job's frames for its own.
    const suffix = kind === 'shuffle' ? `shuffle-${deployment}` : 'stream';
    // A region that is down catches up from its peers' input streams.
    const outlastsOutage = kind === 'shuffle' || (kind === 'stream' && regions !== undefined);
    // The CDK gives the ids "Default" and "Resource" meanings of their own, and a job may use either as a name.
    return this.#stream(`${name}-${suffix}`, name, outlastsOutage ? { retentionPeriod: OUTAGE_RETENTION } : {});
  }

  #createMerged(input: string): IStream {
    const streamName = mergedStreamName(this.#settings.name, input);
    // Peers copy into it as soon as it exists, and only once, so it must outlast even the deploy that created it.
    const { removalPolicy: asked } = this.#settings;
    const removalPolicy = asked === RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE ? RemovalPolicy.RETAIN : asked;
    return this.#stream(`${input}-merged`, input, { streamName, retentionPeriod: OUTAGE_RETENTION, removalPolicy });
  }

  /** The id does not depend on the shards, so that a deploy changes the stream's mode and does not replace it. */
  #stream(id: string, name: string, props: OwnStreamProps): IStream {
    const { encryptionKey, removalPolicy, shards } = this.#settings;
    const shardCount = shards.get(name);
    const stream = new Stream(this, id, {
      removalPolicy,
      ...props,
      streamMode: shardCount === undefined ? StreamMode.ON_DEMAND : StreamMode.PROVISIONED,
      shardCount,
      encryption: encryptionKey ? StreamEncryption.KMS : StreamEncryption.MANAGED,
      encryptionKey,
    });
    chainCreation(stream);
    Validations.of(stream).acknowledge({
      id: 'AwsSolutions-KDS3',
      reason: 'The stream is encrypted, with the key that the encryptionKey prop chooses.',
    });
    return stream;
  }

  #checkGiven(name: string, stream: IStream | undefined): void {
    const { owner, plan } = this.#settings;
    const names = streamNames(plan);
    if (!names.includes(name)) {
      throw new DefinitionError(
        `${owner}: streams has ${show(name)}, but job "${plan.job}" has no input, output or keyBy with that name ` +
          `and a stream. Use one of ${names.join(', ')}.`,
      );
    }
    if (stream === undefined) return;
    if (typeof stream?.streamArn !== 'string') {
      throw new DefinitionError(
        `${owner}: streams.${name} is ${show(stream)}. Give a Kinesis stream construct, as Stream.fromStreamArn() returns.`,
      );
    }
    const foreign = foreignPlacement(stream.env, Stack.of(this), ['account', 'region']);
    if (foreign === undefined) return;
    throw new DefinitionError(
      `${owner}: streams.${name} is in ${foreign}, but streams are found by name. Deploy the job beside the stream.`,
    );
  }

  /** A shuffle's stream must serve nothing else, and a bootstrap input's stream no other input. */
  #checkSharing(): void {
    const { owner, plan } = this.#settings;
    const sharerOf = (name: string, among: readonly string[]): string | undefined =>
      among.find((other) => other !== name && identityOf(this.#named(other)) === identityOf(this.#named(name)));
    for (const name of this.shuffles.keys()) {
      const other = sharerOf(name, Object.keys(this.byName));
      if (other === undefined) continue;
      throw new DefinitionError(
        `${owner}: keyBy "${name}" shares its stream with "${other}", but a shuffle has a format of its own. ` +
          `Leave "${name}" out of streams.`,
      );
    }
    const inputs = plan.inputs.map(({ name }) => name);
    for (const { name } of plan.inputs.filter(({ bootstrap }) => bootstrap)) {
      const other = sharerOf(name, inputs);
      if (other === undefined) continue;
      throw new DefinitionError(
        `${owner}: bootstrap input "${name}" shares its stream with "${other}". Other inputs wait for a ` +
          `bootstrap, and would block the stream that it needs. Give "${name}" a stream of its own.`,
      );
    }
  }

  /**
   * A merged stream needs no `startAt`, which the replicators have applied, and no fan-out, as it has one steady
   * reader.
   */
  #mappedMergedStreams(): MappedStream[] {
    return [...this.merged].map(([name, stream]) => ({
      id: mergedStreamName(this.#settings.name, name),
      stream,
      input: { name, startAt: 'oldest', fanOut: false },
    }));
  }

  #mappedStreams(): MappedStream[] {
    const byIdentity = new Map<string, MappedStream>();
    for (const input of this.#settings.inputs) {
      const stream = this.#named(input.name);
      const first = byIdentity.get(identityOf(stream))?.input;
      if (first === undefined) {
        const id = Token.isUnresolved(stream.streamName) ? Names.nodeUniqueId(stream.node) : stream.streamName;
        byIdentity.set(identityOf(stream), { id, stream, input });
      } else if (first.startAt !== input.startAt || first.fanOut !== input.fanOut) {
        throw new DefinitionError(
          `${this.#settings.owner}: inputs "${first.name}" and "${input.name}" share a stream, which is read once. ` +
            'Give both the same startAt and fanOut.',
        );
      }
    }
    return [...byIdentity.values()];
  }
}

/**
 * CloudFormation creates all independent resources at once, so the streams are made to depend on each other in chains.
 */
function chainCreation(stream: Stream): void {
  const stack = Stack.of(stream);
  const earlier = createdIn.get(stack) ?? [];
  const before = earlier.at(-CREATED_AT_ONCE);
  if (before) stream.node.addDependency(before);
  createdIn.set(stack, [...earlier, stream]);
}

/** Undefined for an imported stream. */
function resourceOf({ node }: IStream): CfnStream | undefined {
  return node.defaultChild instanceof CfnStream ? node.defaultChild : undefined;
}

function ifResolved(value: number | undefined): number | undefined {
  return Token.isUnresolved(value) ? undefined : value;
}

function namesOfKind(planned: readonly PlannedInput[], wanted: 'stream' | 'shuffle'): string[] {
  return planned.filter(({ kind }) => kind === wanted).map(({ name }) => name);
}

/** The identity is equal for two constructs that stand for one stream, as far as synth can tell. */
function identityOf(stream: IStream): string {
  return Token.isUnresolved(stream.streamName) ? stream.streamArn : stream.streamName;
}
