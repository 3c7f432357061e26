import { once } from 'node:events';
import { get } from 'node:http';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { awsRefusal, HangUp, openGateway, signerOf, targetOf } from '../../cli/local/services/gateway.ts';
import { EVENTUALLY, millrace } from '../e2e/command.fixture.ts';
import { provision } from '../e2e/deployment.fixture.ts';
import { MARKUP, STATE, useBrowser } from './browser.fixture.ts';
import { reading, TOTAL, USAGE, WIDE_ROW, WINDOW } from './readings.fixture.ts';

const open = useBrowser();

const ACCESS_KEY = 'console';
const REFRESH_MS = 5000;
const READS = /^(GetItem|BatchGetItem|Query|ListShards|GetShardIterator|GetRecords|DescribeStreamSummary|GET .*)$/;

/** Deploys the awkward job, and starts its console. `aws.fault` answers the console's requests in AWS's place. */
async function deployWithConsole() {
  const aws = { calls: [], fault: undefined };
  const listen = (service) =>
    openGateway(async (request) => {
      if (signerOf(request).key !== ACCESS_KEY) return service(request);
      aws.calls.push(
        request.headers['x-amz-target'] ? targetOf(request).operation : `${request.method} ${request.url}`,
      );
      return (aws.fault ?? service)(request);
    });
  const job = await provision('awkward', { listen });
  await job.deploy();
  const address = ['--name', 'test', '--endpoint-url', job.region.config.endpoint];
  const started = millrace(['console', ...address, '--port', '0'], { env: { AWS_ACCESS_KEY_ID: ACCESS_KEY } });
  await expect.poll(() => started.printed.stdout + started.printed.stderr, EVENTUALLY).toContain('is at http');
  const [url] = started.printed.stdout.match(/http:\S+/);
  const send = (...values) => job.send('readings', values, () => 'a');
  return { ...job, aws, started, url, send };
}

describe('millrace console', () => {
  it('shows a deployed job from its stored plan, reading only while a page is on screen', async () => {
    const { aws, started, url, send, deployment } = await deployWithConsole();
    const callsToFindJob = aws.calls.length;
    await send(reading(1, { units: 5, copy: WIDE_ROW }), reading(61, { units: 7 }), { at: MARKUP });
    await deployment.caughtUp();
    await deployment.flush({ once: true });
    expect(aws.calls).toHaveLength(callsToFindJob);

    const { page, card, textOf, rowsOf, badge, alerts, lookUp, showOutput, shoot, errors } = await open(url);
    await badge().toBe('running');
    expect(await card('Graph').locator('.kind').allTextContents()).toEqual([
      'input',
      'window',
      'sink',
      'output',
      'output',
      'timer',
    ]);
    await showOutput('audit');
    await textOf('Outputs').toContain('no stream');
    await showOutput(USAGE);
    await rowsOf('Outputs').toEqual([expect.arrayContaining(['a', '1', '5', 'on-time'])]);
    await textOf('Dead letters').toMatch(/1 kept.*dead-letters --name test --endpoint-url http\S+ --redrive/);
    await lookUp(TOTAL, 'a');
    await textOf(STATE).toMatch(/12Read at/);
    expect(aws.calls.filter((call) => !READS.test(call))).toEqual([]);

    await lookUp(WINDOW, 'a');
    await rowsOf(STATE).toEqual([['2025-04-03T12:01:00Z', '2025-04-03T12:02:00Z', '1', '7']]);
    await send(reading(62, { units: 1 }));
    await deployment.caughtUp();
    await send(reading(63, { outage: `The database is down. ${MARKUP}` }));
    await badge().toBe('stuck');
    await alerts().toMatch(
      /has been stuck for .* at record \d+ in shardId-0+ of input "readings".*The database is down.*millrace skip/s,
    );
    await textOf(STATE).toContain('The job has committed since');
    expect(aws.calls.filter((call) => !READS.test(call))).toEqual([expect.stringMatching(/^POST .*test_group_/)]);
    await showOutput('copies');
    await shoot('deployed');

    // Chromium never hides a page that it runs headless, so the page is only told that it is hidden.
    await page.evaluate(() => Object.defineProperty(document, 'hidden', { value: true }));
    await fetch(`${url}/api/snapshot`);
    const callsWhenHidden = aws.calls.length;
    await setTimeout(REFRESH_MS + 1000);
    expect(aws.calls).toHaveLength(callsWhenHidden);

    const [rebound] = await once(get(url, { headers: { host: 'rebound.example' } }), 'response');
    expect(rebound.resume().statusCode).toBe(403);
    expect((await fetch(`${url}/api/snapshot`, { method: 'POST' })).status).toBe(405);
    process.kill(started.pid, 'SIGINT');
    expect((await started.ended).code).toBe(130);
    expect(errors).toEqual([]);
  });

  it('says why AWS cannot be read, and then follows the job through a deploy and a destroy', async () => {
    const { aws, url, send, deploy, deployment } = await deployWithConsole();
    let refuse;
    const refusal = new Promise((resolve) => {
      refuse = resolve;
    });
    aws.fault = () => refusal;
    const { card, badge, alerts, rowsOf, shoot } = await open(url);
    await badge().toBe('waiting for AWS');

    refuse(awsRefusal('ExpiredTokenException', 'The security token included in the request is expired'));
    await alerts().toMatch(/^Your AWS credentials have expired.*token included in the request is expired.*Sign in/);
    await badge().toBe('cannot read the job');

    aws.fault = () => Promise.reject(new HangUp());
    await send(reading(1, { units: 5 }));
    await deployment.caughtUp();
    await deploy('awkward-regrouped');
    await alerts().toMatch(/^Cannot reach DynamoDB.*Check the network/);
    await shoot('unreachable');

    aws.fault = undefined;
    await badge().toBe('running');
    await rowsOf('Groups').toHaveLength(2);
    const point = [expect.stringMatching(/\.\d{3}Z$/), expect.any(String), 'before a deploy'];
    await rowsOf('Restore points').toEqual([point, point]);
    expect(await card('Restore points').textContent()).toContain('millrace rewind --name test');
    await shoot('restore-points');

    deployment.destroy();
    await badge().toBe('destroyed');
    await alerts().toContain('its stack has been destroyed');
  });
});
