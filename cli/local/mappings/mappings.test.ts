import { describe, expect, it, onTestFinished } from 'vitest';
import { MemoryStreams } from '../../../shared/adapters/memory/streams.ts';
import type { KinesisEvent } from '../../../shared/ports/events.ts';
import { FunctionError, MAX_PAYLOAD_BYTES, UnavailableError } from '../../../shared/ports/functions.ts';
import { changelogEvent } from '../../../shared/ports/mapping-events.ts';
import { ShardLimits } from '../services/shard-limits.ts';
import { ChangelogMapping } from './changelog-mapping.ts';
import { allCaughtUp } from './mapping.ts';
import { MappingState } from './mapping-state.ts';
import type { Failure, RetryOptions } from './retry.ts';
import { StreamMapping } from './stream-mapping.ts';

function retryOptions(failures: Failure[] = []): RetryOptions {
  const stopping = new AbortController();
  onTestFinished(() => stopping.abort());
  return { signal: stopping.signal, onFailure: (failure) => failures.push(failure) };
}

function streamsNamed(...names: string[]) {
  const streams = new MemoryStreams({ now: () => 0 });
  for (const name of names) streams.create(name, 1);
  const put = (stream: string, text: string): void =>
    streams.append(stream, { partitionKey: 'k', data: Buffer.from(text) });
  const follow = (
    stream: string,
    onBatch: (texts: string[]) => void,
    failures?: Failure[],
    state?: MappingState,
  ): StreamMapping => {
    const invoke = async (_name: string, event: object): Promise<void> => {
      expect(JSON.stringify(event).length).toBeLessThanOrEqual(MAX_PAYLOAD_BYTES);
      onBatch((event as KinesisEvent).Records.map(({ kinesis }) => atob(kinesis.data)));
    };
    const options = { input: stream, stream, streams, functionName: 'router', functions: { invoke } };
    const lambda = state && { state, fanOut: false, limits: new ShardLimits(undefined) };
    return new StreamMapping({ ...options, lambda, ...retryOptions(failures) });
  };
  return { streams, put, follow };
}

describe('a stream mapping', () => {
  it("delivers a key's records in order through splits and merges", async () => {
    const { streams, put, follow } = streamsNamed('in');
    const sent = Array.from({ length: 2100 }, (_, at) => String(at));
    for (const [generation, shards] of [3, 2, 1].entries()) {
      for (const text of sent.slice(generation * 700, (generation + 1) * 700)) put('in', text);
      streams.reshard('in', shards);
    }
    const seen: string[] = [];

    await allCaughtUp([follow('in', (texts) => seen.push(...texts))]);

    expect(seen).toEqual(sent);
  });

  it('goes on from where an earlier one had come to', async () => {
    const { put, follow } = streamsNamed('in');
    const [earlier, later] = [new MappingState('router', 'in'), new MappingState('router', 'in')];
    put('in', 'old');
    await allCaughtUp([follow('in', () => {}, [], earlier)]);
    later.resumeFrom(earlier.progress);
    put('in', 'new');
    const seen: string[] = [];

    await allCaughtUp([follow('in', (texts) => seen.push(...texts), [], later)]);

    expect(seen).toEqual(['new']);
  });

  it('cuts a page that is too large for one invocation', async () => {
    const { put, follow } = streamsNamed('in');
    for (const letter of 'abcdef') put('in', letter.repeat(1_000_000));
    const batches: string[] = [];

    await allCaughtUp([follow('in', (texts) => batches.push(texts.map((text) => text[0]).join('')))]);

    expect(batches).toEqual(['abcd', 'ef']);
  });

  it('repeats a failed batch, and counts no throttle as a failure', async () => {
    const { put, follow } = streamsNamed('in');
    put('in', 'a');
    const errors = [new UnavailableError('throttled'), new FunctionError('no good')];
    const failures: Failure[] = [];
    const seen: string[] = [];
    const onBatch = (texts: string[]): void => {
      seen.push(...texts);
      if (errors.length > 0) throw errors.shift();
    };

    const mapping = follow('in', onBatch, failures);
    await allCaughtUp([mapping]);

    expect(seen).toEqual(['a', 'a', 'a']);
    expect(mapping.delivered).toBe(1);
    expect(failures).toMatchObject([{ what: 'a batch of "in"', message: 'no good', attempts: 1 }]);
  });

  it('is caught up only once what its batches wrote to other streams is delivered too', async () => {
    const { put, follow } = streamsNamed('first', 'second', 'third');
    const seen: string[] = [];
    const mappings = [
      follow('third', (texts) => seen.push(...texts)),
      follow('second', (texts) => put('third', `${texts}c`)),
      follow('first', (texts) => put('second', `${texts}b`)),
    ];
    put('first', 'a');

    await allCaughtUp(mappings);

    expect(seen).toEqual(['abc']);
  });
});

describe('the changelog mapping', () => {
  it('wakes the materializer only for the commits that ask for it', async () => {
    const calls: unknown[] = [];
    const invoke = async (...call: unknown[]): Promise<void> => void calls.push(call);
    const mapping = new ChangelogMapping({
      ...retryOptions(),
      name: 'job',
      functions: { invoke },
      state: new MappingState('job_materializer', 'changelog'),
    });

    mapping.notice({ TableName: 'job_changelog', Item: { pk: { S: 'asks' }, wake: { BOOL: true } } });
    mapping.notice({ TableName: 'job_changelog', Item: { pk: { S: 'quiet' } } });
    mapping.notice({ TableName: 'job_state', Item: { pk: { S: 'elsewhere' }, wake: { BOOL: true } } });
    await mapping.drained();

    expect(calls).toEqual([['job_materializer', changelogEvent(['asks'])]]);
  });
});
