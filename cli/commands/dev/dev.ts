import { setTimeout } from 'node:timers/promises';
import { messageOf } from '../../../shared/errors/errors.ts';
import { suggestedSend } from '../../console/commands.ts';
import { openConsole } from '../../console/server.ts';
import { withOwnS3 } from '../../local/local-job.ts';
import { LocalRegion } from '../../local/region.ts';
import type { Gateway } from '../../local/services/gateway.ts';
import { listen } from '../../local/services/listen.ts';
import { abortable } from '../../support/abortable.ts';
import { showLines } from '../../terminal/log-line.ts';
import type { Terminal } from '../../terminal/terminal.ts';
import { DevSource } from './console-source.ts';
import { DEV_FLUSH_EVERY_MS, type DevOptions, DevSession } from './session.ts';
import { watchModule } from './watch.ts';

/** The command runs until `signal` is aborted, and then cleans up and throws the reason. */
export async function devCommand(
  path: string,
  given: DevOptions,
  terminal: Terminal,
  signal: AbortSignal,
): Promise<void> {
  const options = await abortable(withOwnS3(given), signal);
  const region = await LocalRegion.start({
    listen: (service) => listen('--aws-port', service, { port: options.awsPort }),
    onLine: showLines(terminal),
  });
  const session = new DevSession(path, region, options, terminal);
  const cleanUps: (() => unknown)[] = [() => region.stop(), () => session.stop()];
  try {
    const page = await openConsole(new DevSource(session, region), options.port);
    cleanUps.push(() => page.close());
    cleanUps.push(await watchModule(path, options.bundling, () => void session.reload()));
    await abortable(session.start(), signal);
    // Each version of the module is loaded into this process too, and its stray errors must not cost the job its state.
    process.setUncaughtExceptionCaptureCallback((error) =>
      terminal.note(`error: Nothing caught this: ${messageOf(error)}`),
    );
    cleanUps.push(() => process.setUncaughtExceptionCaptureCallback(null));
    terminal.print(...welcome(path, session, page, region));
    await abortable(session.sendFiles(), signal);
    await abortable(keepFlushing(session, signal), signal);
  } finally {
    for (const cleanUp of cleanUps.reverse()) await cleanUp();
  }
}

/** Flush runs one round at a time, since the schedule's minute-long invocations would outlive a reload. */
async function keepFlushing(session: DevSession, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    await session.flush();
    await setTimeout(DEV_FLUSH_EVERY_MS);
  }
}

function welcome(path: string, session: DevSession, page: Gateway, { config }: LocalRegion): string[] {
  const { graph, plan } = session.job;
  const [input = ''] = graph.inputs.keys();
  const stream = session.deployment.streamOf(input);
  return [
    `Job "${graph.name}" is running. Saving ${path} reloads it, and Ctrl-C stops it.`,
    '',
    `  Console   ${page.endpoint}`,
    `  AWS       ${config.endpoint}  (Kinesis, DynamoDB and Lambda, in ${config.region}, with any credentials)`,
    `  Inputs    ${[...graph.inputs.keys()].map((name) => session.deployment.streamOf(name)).join(', ')}`,
    '',
    'Feed it with any AWS SDK, or:',
    `  ${suggestedSend({ local: true, endpointUrl: config.endpoint }, plan, input)}`,
    `  AWS_ACCESS_KEY_ID=local AWS_SECRET_ACCESS_KEY=local aws kinesis put-record --endpoint-url ${config.endpoint} \\`,
    `    --region ${config.region} --stream-name ${stream} --partition-key a --cli-binary-format raw-in-base64-out --data '{}'`,
  ];
}
