import { describe, expect, it } from 'vitest';
import { pauseCommand } from '../../cli/commands/pause/pause.ts';
import { resumeCommand } from '../../cli/commands/pause/resume.ts';
import { rewindCommand } from '../../cli/commands/rewind.ts';
import { statusCommand } from '../../cli/commands/status.ts';
import { refusal } from '../../cli/local/lambda/api.ts';
import { openGateway } from '../../cli/local/services/gateway.ts';
import { EVENTUALLY } from './command.fixture.ts';
import { provision } from './deployment.fixture.ts';

/** The echo job, and an operator whose requests to Lambda can be denied. */
async function operate(options = {}) {
  const denied = { pattern: undefined };
  const listen = (service) =>
    openGateway(async (request) =>
      denied.pattern?.test(`${request.method} ${request.url}`)
        ? refusal(403, 'AccessDeniedException', 'not authorized')
        : service(request),
    );
  const job = await provision('echo', { listen, ...options });
  await job.deploy();
  const run = async (command, more = {}) => {
    const lines = [];
    const print = (...printed) => lines.push(...printed);
    const terminal = { print, warn: (text) => print(`warning: ${text}`), progress() {}, endProgress() {} };
    await command({ name: 'test', endpointUrl: job.region.config.endpoint, ...more }, terminal);
    return lines;
  };
  return {
    ...job,
    denied,
    pause: () => run(pauseCommand),
    resume: () => run(resumeCommand),
    rewind: () => run(rewindCommand, { to: Date.now(), yes: true }),
    status: (more?) => run(statusCommand, more),
    mapping: () => [...job.region.mappings].find(({ functionName }) => functionName === 'test_router'),
    say: (say) => job.send('messages', [{ say, at: Date.now() }], () => 'any'),
    said: async () => (await job.output('echoes')).map(({ say }) => say),
  };
}

describe('pause and resume', () => {
  it('reads the inputs again before it returns, if the job was rewound meanwhile', async () => {
    const job = await operate();
    await job.say('once');
    await job.deployment.caughtUp();
    await job.pause();
    await job.rewind();
    expect(await job.said()).toEqual(['once']);

    expect((await job.resume()).at(-1)).toContain('It has read its inputs again');

    expect(await job.said()).toEqual(['once', 'once']);
  });

  it('hold records through a deploy, and change nothing when repeated', async () => {
    const job = await operate();
    await job.say('before');
    await job.deployment.caughtUp();
    expect(await job.resume()).toEqual([expect.stringMatching(/is not paused.*Nothing was changed/)]);

    expect(await job.pause()).toEqual([
      expect.stringContaining('"test" is paused'),
      expect.stringMatching(/^warning: The stream of "messages" keeps records for 24 hours.*before 20/),
    ]);
    await job.say('during');
    await job.deploy();
    await job.deployment.flushOnce();

    expect((await job.pause())[0]).toMatch(/has been paused for.*Nothing was changed/);
    expect((await job.status())[0]).toMatch(/^The job has been paused for .*millrace resume/);
    expect(job.mapping().state).toBe('Disabled');
    expect(await job.said()).toEqual(['before']);

    expect(await job.resume()).toEqual([expect.stringContaining('is running again')]);
    await job.deployment.caughtUp();
    expect(await job.said()).toEqual(['before', 'during']);
    expect((await job.status()).join('\n')).not.toContain('paused');
    expect(job.failures).toEqual([]);
  });

  it('finish when run again after an interruption', async () => {
    const job = await operate();
    job.denied.pattern = /^PUT/;
    await expect(job.pause()).rejects.toThrow('Allow the caller lambda:UpdateEventSourceMapping');
    expect((await job.status())[1]).toContain('Some of its mappings are enabled');
    job.denied.pattern = undefined;
    expect((await job.pause())[0]).toContain('is paused');
    await job.say('during');

    job.denied.pattern = /test_flush/;
    await expect(job.resume()).rejects.toThrow('"test" stays paused');
    expect(job.mapping().state).toBe('Disabled');
    job.denied.pattern = undefined;
    await job.resume();

    await expect.poll(job.said, EVENTUALLY).toEqual(['during']);
  });

  it('pause a job whose groups cannot be told', async () => {
    const job = await operate();
    job.denied.pattern = /test_flush/;

    expect((await job.pause())[0]).toContain('warning: Not every group could be told');
    expect(job.mapping().state).toBe('Disabled');
  });

  it('refuse to pause a job with regions, whose mappings can still be enabled', async () => {
    const job = await operate({ regions: ['us-east-1', 'eu-west-1'] });

    await expect(job.pause()).rejects.toThrow('has regions, and cannot be paused');
    for (const mapping of job.region.mappings) mapping.disable();
    expect(await job.resume()).toEqual([expect.stringContaining('"messages" to test_replicator_eu-west-1')]);
    expect(new Set([...job.region.mappings].map(({ state }) => state))).toEqual(new Set(['Enabled']));
  });
});

describe('status', () => {
  it("leads with a mapping that is still being created, or with Lambda's reason for a disabled one", async () => {
    const job = await operate({ mappingsStartAfterMs: 600_000 });
    await job.say('waiting');
    expect((await job.status())[0]).toMatch(/^The mapping of "messages" is still being created/);

    job.mapping().disable('Lambda may not use the KMS key');
    expect((await job.status())[0]).toMatch(/^The mapping of "messages" is disabled.*may not use the KMS key.*resume/);
    expect((await job.status()).at(-1)).toMatch(/^└/);
    expect(await job.said()).toEqual([]);

    expect(await job.resume()).toEqual(['"test" was not paused. Enabled the mapping of "messages".']);
    await expect.poll(job.said, EVENTUALLY).toEqual(['waiting']);

    job.mapping().lastResult = 'PROBLEM: KMSAccessDeniedException';
    expect((await job.status())[0]).toMatch(/^The mapping of "messages" is failing.*KMSAccessDeniedException/);
    job.mapping().lastResult = 'PROBLEM: Function call failed';
    expect((await job.status()).join('\n')).not.toContain('The mapping of');
  });

  it('says what it could not check, and what a destroyed stack has left', async () => {
    const job = await operate();
    job.denied.pattern = /event-source-mappings/;
    const lines = await job.status();
    expect(lines.join('\n')).toContain('p0');
    expect(lines.at(-1)).toMatch(/^Could not check whether a mapping is disabled.*lambda:ListEventSourceMappings/);
    job.denied.pattern = undefined;

    job.deployment.destroy();

    const destroyed = (await job.status()).join('\n');
    expect(destroyed).toMatch(/^"test" is not running: its stack has been destroyed/);
    expect(destroyed).toMatch(/test_changelog and test_state.*test_messages, is still there.*import-existing/s);
    expect(destroyed).not.toContain('is deployed');
    expect(JSON.parse((await job.status({ json: true }))[0]).delivery.retained.tables).toHaveLength(2);
    await expect(job.resume()).rejects.toThrow('has been destroyed');
  });
});
