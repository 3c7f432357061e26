import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { describe, expect, it, onTestFinished } from 'vitest';
import { mockAws, ok } from '../../shared/adapters/aws/mock.fixture.ts';
import { EVENTUALLY } from './command.fixture.ts';
import { provision } from './deployment.fixture.ts';

const TRACE_ID = '1-5759e988-bd862e3fe1be46a994272793';

/** Plays the X-Ray daemon. Each datagram is a header line and then a segment. */
async function startDaemon() {
  const socket = createSocket('udp4');
  const segments = [];
  socket.on('message', (datagram) => segments.push(JSON.parse(datagram.toString().split('\n')[1])));
  await once(socket.bind(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void socket.close());
  return { address: `127.0.0.1:${socket.address().port}`, segments };
}

describe("Powertools' tracer and middy's Secrets Manager middleware, in the real bundles,", () => {
  it.each([
    ["in the group's function", 2],
    ['in a router that runs its group', 1],
  ])('trace the handlers and give them a secret, %s', async (_, shards) => {
    const [daemon, secrets] = [await startDaemon(), await mockAws(ok({ SecretString: 'hunter2' }))];
    const environment = {
      AWS_ENDPOINT_URL_SECRETS_MANAGER: secrets.config.endpoint,
      // Lambda sets these where tracing is active.
      AWS_EXECUTION_ENV: 'AWS_Lambda_nodejs24.x',
      AWS_XRAY_DAEMON_ADDRESS: daemon.address,
      LAMBDA_TASK_ROOT: '/var/task',
      _HANDLER: 'index.handler',
      _X_AMZN_TRACE_ID: `Root=${TRACE_ID};Parent=53995c3f42cd8ad8;Sampled=1`,
    };
    const job = await provision('traced', { shards, environment });
    await job.deploy();

    await job.send('orders', ['a'], () => 'north');
    await job.deployment.caughtUp();

    expect(await job.output('signed')).toEqual([['a', 'hunter2']]);
    const annotated = () => daemon.segments.find(({ annotations }) => annotations?.order === 'a');
    await expect.poll(annotated, EVENTUALLY).toMatchObject({ name: '## index.handler', trace_id: TRACE_ID });
    expect(job.failures).toEqual([]);
  });
});
