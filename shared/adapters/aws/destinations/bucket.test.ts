import { createServer } from 'node:http';
import { describe, expect, it, onTestFinished } from 'vitest';
import { serve } from '../loopback.fixture.ts';
import { skipPauses } from '../mock.fixture.ts';
import { createClient } from './bucket.ts';
import { ORIGIN, recordsOf, statusesOf } from './records.fixture.ts';

const refusal = (status, code) => (response) => response.writeHead(status).end(`<Error><Code>${code}</Code></Error>`);
const stored = (revision) => (response) =>
  response.writeHead(200, { etag: '"old"', 'x-amz-meta-deployment': 'blue', 'x-amz-meta-revision': revision }).end();
const taken = (response) => response.end();

/** `replyTo` chooses a reply from the request's method and headers. */
async function write(records, replyTo) {
  skipPauses();
  const server = createServer((request, response) => request.resume().on('end', () => replyTo(request)(response)));
  const { config, stop } = await serve(server);
  onTestFinished(stop);
  return createClient(config).write({ kind: 'bucket', resource: 'reports', prefix: 'minutes/' }, ORIGIN, records);
}

describe('a mock of S3', () => {
  it.each([
    [503, 'SlowDown'],
    [403, 'AccessDenied'],
    [409, 'ConditionalRequestConflict'],
  ])('that answers %d %s fails that object alone', async (status, code) => {
    const replyTo = ({ headers }) => (headers['content-length'] === '2' ? refusal(status, code) : taken);

    const results = await write(recordsOf([1, 22, 3]), replyTo);

    expect(statusesOf(results)).toEqual(['delivered', 'failed', 'delivered']);
    expect(results[1].error.message).toContain(`PutObject failed on the bucket "reports" (${code}`);
  });

  it('whose object changes between the look and the write is left for the next round', async () => {
    const conditions = [];
    const replyTo = ({ method, headers }) => {
      if (method === 'HEAD') return stored(0);
      conditions.push(headers['if-none-match'] ?? headers['if-match']);
      return refusal(412, 'PreconditionFailed');
    };

    const results = await write(recordsOf([1], { revision: 1 }), replyTo);

    expect(statusesOf(results)).toEqual(['failed']);
    expect(conditions).toEqual(['*', '"old"']);
  });
});
