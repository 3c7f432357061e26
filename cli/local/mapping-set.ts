import type { Deployment } from '../../shared/deploy/wiring.ts';
import { sourceArn } from '../../shared/ports/mapping-events.ts';
import type { Streams } from '../../shared/ports/streams.ts';
import { MappingState } from './mappings/mapping-state.ts';
import type { RetryOptions } from './mappings/retry.ts';
import { StreamMapping } from './mappings/stream-mapping.ts';
import type { LocalRegion } from './region.ts';

export interface MappingSetOptions extends RetryOptions {
  readonly region: LocalRegion;
  readonly streams: Streams;
  readonly functionName: string;
  /** The inputs that are read with enhanced fan-out. */
  readonly fanOut?: readonly string[];
  /** How long a new mapping takes to start. */
  readonly startsAfterMs?: number;
}

/** The Kinesis mappings of one function, by input. */
export class MappingSet {
  readonly #options: MappingSetOptions;
  readonly #byInput = new Map<string, { readonly mapping: StreamMapping; readonly state: MappingState }>();

  constructor(options: MappingSetOptions) {
    this.#options = options;
  }

  get all(): StreamMapping[] {
    return [...this.#byInput.values()].map(({ mapping }) => mapping);
  }

  get(input: string): StreamMapping | undefined {
    return this.#byInput.get(input)?.mapping;
  }

  /** Creates the missing mappings. A mapping outlives deploys, so it keeps its position and stays disabled. */
  add(inputs: Deployment['streams']): void {
    const { region, fanOut: fannedOut = [], startsAfterMs, ...common } = this.#options;
    for (const [input, stream] of Object.entries(inputs).filter(([name]) => !this.#byInput.has(name))) {
      const fanOut = fannedOut.includes(input);
      const state = new MappingState(common.functionName, sourceArn(stream, fanOut), startsAfterMs);
      const earlier = region.earlierMappings.get(state.sourceArn);
      if (earlier !== undefined) state.resumeFrom(earlier);
      const lambda = { state, fanOut, limits: region.shardLimits };
      const mapping = new StreamMapping({ ...common, input, stream, functions: region.lambda, lambda });
      this.#byInput.set(input, { mapping, state });
      region.mappings.add(state);
    }
  }

  keepOnly(inputs: Deployment['streams']): void {
    for (const [input, { mapping, state }] of this.#byInput) {
      if (Object.hasOwn(inputs, input)) continue;
      mapping.stop();
      this.#byInput.delete(input);
      this.#options.region.mappings.delete(state);
    }
  }
}
