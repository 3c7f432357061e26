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
import { StateFolder } from './state-folder.ts';
import { watchModule } from './watch.ts';

const SAVE_EVERY_MS = 5000;
/** A save writes everything, so a large state is saved less often, and takes at most this share of the time. */
const SAVING_SHARE = 0.1;

/** The command runs until `signal` is aborted, and then cleans up and throws the reason. */
export async function devCommand(
  path: string,
  given: DevOptions,
  terminal: Terminal,
  signal: AbortSignal,
): Promise<void> {
  const options = await abortable(withOwnS3(given), signal);
  const { stateDir, shards } = options;
  const stateFolder = stateDir === undefined ? undefined : await StateFolder.open(stateDir, shards);
  try {
    await serve(path, { options, stateFolder, terminal }, signal);
  } finally {
    stateFolder?.close();
  }
}

interface Setting {
  readonly options: DevOptions;
  readonly stateFolder: StateFolder | undefined;
  readonly terminal: Terminal;
}

async function serve(path: string, { options, stateFolder, terminal }: Setting, signal: AbortSignal): Promise<void> {
  const region = await LocalRegion.start({
    ...stateFolder?.regionOptions,
    listen: (service) => listen('--aws-port', service, { port: options.awsPort }),
    onLine: showLines(terminal),
  });
  const session = new DevSession(path, region, options, terminal, stateFolder);
  // These run from last to first. The last save follows the region's stop, so that it holds every record that was accepted.
  const cleanUps: (() => unknown)[] = [() => session.save(), () => region.stop(), () => session.stop()];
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
    if (stateFolder !== undefined) {
      terminal.print(describeState(options, stateFolder));
      cleanUps.push(keepSaving(session, terminal));
    }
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

/** Bounds what a kill can lose. Gives a function that stops the saving. */
function keepSaving(session: DevSession, terminal: Terminal): () => void {
  const stopping = new AbortController();
  const saveRepeatedly = async (): Promise<void> => {
    for (let tookMs = 0; ; ) {
      await setTimeout(Math.max(SAVE_EVERY_MS, tookMs / SAVING_SHARE), undefined, { signal: stopping.signal });
      const startedAt = performance.now();
      await session.save().catch((error: unknown) => terminal.warn(messageOf(error)));
      tookMs = performance.now() - startedAt;
    }
  };
  // Only the stop ends the loop, by rejecting its wait.
  saveRepeatedly().catch(() => {});
  return () => stopping.abort();
}

function describeState({ stateDir, restoreFrom }: DevOptions, { found }: StateFolder): string {
  if (found === undefined) return `The job's state will be kept in ${stateDir}.`;
  const snapshot = restoreFrom === undefined ? '' : `, and not from ${restoreFrom}`;
  return `The job goes on from the state that was saved in ${stateDir} at ${new Date(found.savedAt).toISOString()}${snapshot}.`;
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
