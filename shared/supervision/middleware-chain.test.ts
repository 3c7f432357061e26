import secretsManager from '@middy/secrets-manager';
import { describe, expect, it } from 'vitest';
import { failure, mockAws, ok } from '../adapters/aws/mock.fixture.ts';
import { allInOne, defineJob, RetryableError } from '../api/index.ts';
import { ledger, pay, range, start } from '../testing/scenario.fixture.ts';

/** Emits what each kind of handler finds in `ctx.lambda.token`. */
function reporting(middleware, options) {
  const job = defineJob('reporting', { partitions: 2, ...options }).use(middleware);
  const seen = job.output('seen');
  const timer = job.timer('later', (ctx) => ctx.emit(seen, `timer ${ctx.lambda.token}`));
  const values = job.input('values');
  values.on((_, ctx) => {
    ctx.emit(seen, `on ${ctx.lambda.token}`);
    ctx.setTimer(timer, ctx.time + 1);
  });
  values.mapAsync(async (_, { lambda }) => `mapAsync ${lambda.token}`).to(seen);
  return job;
}

const setting = (fields) => ({ before: ({ context }) => void Object.assign(context, fields) });

describe('job.use', () => {
  it.each([
    ['in the groups', {}],
    ['in a router that runs its group', { grouper: allInOne() }],
  ])('gives handlers, timers and mapAsync what a middleware sets, %s', async (_, options) => {
    const run = await start(reporting(setting({ token: 'abc' }), options));

    await run.send('values', [1]);
    await run.finish();

    expect(run.output('seen').sort()).toEqual(['mapAsync abc', 'on abc', 'timer abc']);
  });

  it('keeps what a middleware sets out of a ctx that is printed or copied', async () => {
    const job = defineJob('printing', { partitions: 1 }).use(setting({ token: 'secret' }));
    const print = (_, ctx) => JSON.stringify({ ...ctx, log: undefined });
    const [values, printed] = [job.input('values'), job.output('printed')];
    values.map(print).to(printed);
    values.mapAsync(print).to(printed);
    const run = await start(job);

    await run.send('values', [1]);

    expect(run.output('printed').map((text) => text.includes('secret'))).toEqual([false, false]);
  });

  it("runs once around an invocation, in middy's order, with an event that holds no record", async () => {
    const calls = [];
    const job = defineJob('ordered', { partitions: 1 });
    const noting = (name) => ({
      before: ({ event }) => void calls.push([`before ${name}`, event]),
      after: ({ response }) => void calls.push([`after ${name}`, response]),
    });
    job.use([noting('a'), noting('b')]).use(noting('c'));
    job.input('values').on((value) => void calls.push([value]));
    const run = await start(job);

    await run.send('values', [1, 2]);

    const event = { job: 'ordered', group: 'p0' };
    const before = ['a', 'b', 'c'].map((name) => [`before ${name}`, event]);
    const after = ['c', 'b', 'a'].map((name) => [`after ${name}`, undefined]);
    expect(calls.slice(-8)).toEqual([...before, [1], [2], ...after]);
  });

  it("gives ctx.lambda Lambda's own fields without any middleware, and the group's time", async () => {
    const job = defineJob('plain', { partitions: 1 });
    job
      .input('values')
      .map((_, { lambda }) => [lambda.functionName, lambda.getRemainingTimeInMillis() <= 60_000])
      .to(job.output('seen'));
    const run = await start(job);

    await run.send('values', [1]);

    expect(run.output('seen')).toEqual([[expect.stringMatching(/^test_/), true]]);
  });

  describe.each([undefined, ...range(4)])('with chaos %s', (chaos) => {
    const boom = () => {
      throw new Error('Boom.');
    };

    it.each([
      ['throws before', (isBroken) => ({ before: () => (isBroken() ? boom() : undefined) }), /threw: Boom\./],
      ['throws after', (isBroken) => ({ after: () => (isBroken() ? boom() : undefined) }), /threw: Boom\./],
      [
        'answers for the group',
        (isBroken) => ({ before: () => (isBroken() ? { status: 'done' } : undefined) }),
        /answered in place of the handlers.*return nothing/,
      ],
    ])('holds records up while a middleware %s, and then counts each once', async (_, middleware, message) => {
      let isBroken = false;
      const run = await start(ledger().use(middleware(() => isBroken)), { chaos });

      isBroken = true;
      await run.send('payments', pay(1, 10));
      expect(run.failure().message).toMatch(message);
      isBroken = false;
      await run.send('payments', pay(100));

      expect(run.output('running')).toEqual([1, 11, 111]);
      expect(run.deadLetters()).toEqual([]);
    });
  });

  it.each(['before', 'after'])('names a middleware that hangs in %s, and no value pays for it', async (phase) => {
    let isHanging = false;
    const hanging = { [phase]: () => (isHanging ? new Promise(() => {}) : undefined) };
    const run = await start(ledger({ timeout: '50ms' }).use(hanging));

    isHanging = true;
    await run.send('payments', pay(1));
    expect(run.failure().message).toContain('A middleware of job "ledger" did not return within 50 ms');
    isHanging = false;
    await run.send('payments', pay(10));

    expect(run.output('running')).toEqual([1, 11]);
    expect(run.deadLetters()).toEqual([]);
  });

  it("can't hide a failure, or change a reply", async () => {
    const errors = [];
    let isDown = true;
    const job = defineJob('hiding', { partitions: 1 }).use({
      after: () => ({ status: 'nonsense' }),
      onError: ({ error }) => errors.push(error.message) && { status: 'done' },
    });
    const sent = job.output('sent');
    job.input('values').on((value, ctx) => {
      if (isDown) throw new RetryableError('The API is down.');
      ctx.emit(sent, value);
    });
    const run = await start(job);

    await run.send('values', [1]);
    expect(run.failure().message).toContain('The API is down.');
    expect(errors[0]).toContain('The API is down.');
    isDown = false;
    await run.send('values', [2]);

    expect(run.output('sent')).toEqual([1, 2]);
  });

  it.each([
    [() => ({ before() {} }), /Call it, and pass what it returns/],
    [{ befor() {} }, /an object with a before, after or onError function/],
    [[{ before: 1 }], /an object with a before/],
    [undefined, /use\(\) is undefined/],
  ])('refuses what is no middleware (%#)', (middleware, message) => {
    expect(() => defineJob('wrong', { partitions: 1 }).use(middleware)).toThrow(message);
  });
});

describe("middy's Secrets Manager middleware", () => {
  const fetching = ({ config }, cacheKey) =>
    secretsManager({
      fetchData: { token: 'api/token' },
      setToContext: true,
      disablePrefetch: true,
      awsClientOptions: config,
      cacheKey,
    });

  it('fetches a secret once, for every invocation', async () => {
    const mock = await mockAws(ok({ SecretString: 'hunter2' }));
    const run = await start(reporting(fetching(mock, 'once')));

    for (const value of [1, 2]) await run.send('values', [value]);

    expect(run.output('seen').filter((seen) => seen.startsWith('on'))).toEqual(['on hunter2', 'on hunter2']);
    expect(mock.requests).toEqual([{ action: 'GetSecretValue', body: { SecretId: 'api/token' } }]);
  });

  it('says why it could not, and no record becomes a dead letter', async () => {
    const run = await start(reporting(fetching(await mockAws(failure('AccessDeniedException')), 'denied')));

    await run.send('values', [1]);

    expect(run.failure().message).toMatch(/A middleware of job "reporting" threw.*refused by the mock/s);
    expect(run.deadLetters()).toEqual([]);
  });
});
