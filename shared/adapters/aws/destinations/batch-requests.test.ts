import { hash } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { range } from '../../../testing/scenario.fixture.ts';
import { failure, mockAws, ok, skipPauses } from '../mock.fixture.ts';
import { createClient as eventBus } from './event-bus.ts';
import { createClient as queue } from './queue.ts';
import { ORIGIN, recordsOf, statusesOf } from './records.fixture.ts';

// Each value says, in `code`, which error the mock is to give for its entry.
const SERVICES = [
  {
    name: 'SQS',
    createClient: queue,
    address: { kind: 'queue', resource: 'https://sqs.us-east-1.amazonaws.com/111111111111/alerts' },
    valueIn: ({ MessageBody }) => JSON.parse(MessageBody),
    reply: (entries) => ({
      Successful: entries
        .filter(({ code }) => !code)
        .map(({ Id, MessageBody }) => ({ Id, MessageId: Id, MD5OfMessageBody: hash('md5', MessageBody) })),
      Failed: entries.filter(({ code }) => code).map(({ Id, code }) => ({ Id, Code: code, SenderFault: true })),
    }),
    valueFault: 'InvalidMessageContents',
    tooLarge: 'BatchRequestTooLong',
    serviceFaults: ['InternalError', 'KMS.AccessDeniedException', 'RequestThrottled'],
    permission: 'sqs:SendMessage',
  },
  {
    name: 'EventBridge',
    createClient: eventBus,
    address: { kind: 'eventBus', resource: 'arn:aws:events:us-east-1:111111111111:event-bus/alerts' },
    valueIn: ({ Detail }) => JSON.parse(Detail),
    reply: (entries) => ({ Entries: entries.map(({ code }) => (code ? { ErrorCode: code } : { EventId: 'e' })) }),
    valueFault: 'MalformedDetail',
    tooLarge: 'ValidationException',
    serviceFaults: [
      'InternalFailure',
      'ThrottlingException',
      'AccessDeniedException',
      'NotAuthorizedForSourceException',
    ],
    permission: 'events:PutEvents',
  },
];

describe.each(SERVICES)('a mock of $name', ({ createClient, address, valueIn, reply, ...service }) => {
  const valuesIn = ({ body }) => body.Entries.map(valueIn);
  const answer = (response, request) =>
    ok(reply(request.body.Entries.map((entry) => ({ ...entry, code: valueIn(entry).code }))))(response, request);

  async function write(values, replies = answer) {
    skipPauses();
    const { config, requests } = await mockAws(replies);
    const results = await createClient(config).write(address, ORIGIN, recordsOf(values));
    return { results, batches: requests.map(valuesIn) };
  }

  it('is sent ten entries at a time', async () => {
    const { results, batches } = await write(range(25).map((n) => ({ n })));

    expect(batches.map(({ length }) => length).sort()).toEqual([10, 10, 5]);
    expect(statusesOf(results)).toEqual(range(25).map(() => 'delivered'));
  });

  it('is sent large values in smaller requests, counted in bytes', async () => {
    const sizes = [50_000, 50_000, 50_000, 450_000, 1];

    const { batches } = await write(sizes.map((size, n) => ({ n, text: 'é'.repeat(size) })));

    expect(batches.map((batch) => batch.map(({ n }) => n)).sort()).toEqual([[0, 1], [2], [3], [4]]);
  });

  it('gives each entry its own result, and rejects only for a code that blames the value', async () => {
    const { valueFault, serviceFaults } = service;

    const { results } = await write([{}, { code: valueFault }, ...serviceFaults.map((code) => ({ code })), {}]);

    expect(statusesOf(results)).toEqual(['delivered', 'rejected', ...serviceFaults.map(() => 'failed'), 'delivered']);
    expect(results[1].reason).toContain(valueFault);
    expect(results[2].error.message).toContain(`"${address.resource}" (${serviceFaults[0]}`);
  });

  it('finds the one value for which a whole request is refused', async () => {
    const refusing = (response, request) =>
      (valuesIn(request).some(({ isBad }) => isBad) ? failure(service.tooLarge) : answer)(response, request);

    const { results } = await write([{}, { isBad: true }, {}], refusing);

    expect(statusesOf(results)).toEqual(['delivered', 'rejected', 'delivered']);
  });

  it('fails an entry that the reply leaves out', async () => {
    const { results } = await write([{}], ok(reply([])));

    expect(statusesOf(results)).toEqual(['failed']);
  });

  it('names the permission that is missing', async () => {
    const { results, batches } = await write([{}, {}], failure('AccessDeniedException'));

    expect(statusesOf(results)).toEqual(['failed', 'failed']);
    expect(results[0].error.message).toContain(`Allow the caller ${service.permission}`);
    expect(batches).toHaveLength(1);
  });
});

it("rejects nothing for a bus in another region, though EventBridge's code is one that may blame a value", async () => {
  const body = JSON.stringify({ __type: 'ValidationException', message: 'Cross-region api call is not allowed.' });
  const { config } = await mockAws((response) => response.writeHead(400).end(body));

  const results = await eventBus(config).write(SERVICES[1].address, ORIGIN, recordsOf([{}, {}]));

  expect(statusesOf(results)).toEqual(['failed', 'failed']);
});
