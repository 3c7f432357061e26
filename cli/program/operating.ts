import { type Command, Option } from 'commander';
import type { ConsoleOptions } from '../commands/console.ts';
import type { DeadLettersOptions } from '../commands/dead-letters/dead-letters.ts';
import { REASONS } from '../commands/dead-letters/filter.ts';
import type { FailoverOptions } from '../commands/failover/failover.ts';
import type { GetOptions } from '../commands/get.ts';
import { LEVELS } from '../commands/logs/entry.ts';
import type { LogsOptions } from '../commands/logs/logs.ts';
import type { SendOptions } from '../commands/send/send.ts';
import type { TailOptions } from '../commands/tail.ts';
import type { JobAddress, OperatorOptions } from '../deployed/find-job.ts';
import { CONSOLE_PORT } from '../local/services/environment.ts';
import { abortable } from '../support/abortable.ts';
import type { Terminal } from '../terminal/terminal.ts';
import {
  addInput,
  addRegion,
  parseCount,
  parseDeploymentName,
  parseEndpoint,
  parsePartitionKey,
  parsePort,
  parseRegion,
  parseSince,
} from './arguments.ts';
import { examples, FILES } from './examples.ts';

export const DONT_ASK = "don't ask; needed where there is no terminal";

export function addOperatingCommands(program: Command, terminal: Terminal, signal: AbortSignal): void {
  const everyday = [addStatus, addConsole, addSend, addTail, addGet, addDeadLetters];
  const forIncidents = [addFailover, addLogs, addSkip, addAcceptLoss, addPauseAndResume];
  for (const add of [...everyday, ...forIncidents]) add(program, terminal, signal);
}

function addStatus(program: Command, terminal: Terminal, signal: AbortSignal): void {
  operatorCommand(program, 'status')
    .description('say why a job is stuck, how far behind it is, and what its windows wait for')
    .option('--json', 'print it as JSON')
    .addHelpText('after', examples('status --local', 'status --name delays --json | jq .heldBy'))
    .action(async (options: OperatorOptions) => {
      const { statusCommand } = await import('../commands/status.ts');
      await abortable(statusCommand(options, terminal), signal);
    });
}

function addConsole(program: Command, terminal: Terminal, signal: AbortSignal): void {
  operatorCommand(program, 'console')
    .summary('serve the console for a deployed job')
    .description(
      "Serves a page on 127.0.0.1 that shows a job's graph, progress, outputs, state, restore points and dead letters. " +
        'It never changes the job, and reads from AWS only while the page is on screen.',
    )
    .option('--port <port>', "the console's", parsePort, CONSOLE_PORT)
    .addHelpText('after', examples('console --name delays', 'console --name delays --profile staging --port 8080'))
    .action(async (options: ConsoleOptions) => {
      const { consoleCommand } = await import('../commands/console.ts');
      await consoleCommand(options, terminal, signal);
    });
}

function addSend(program: Command, terminal: Terminal, signal: AbortSignal): void {
  const fixedKey = new Option('--partition-key <text>', 'one partition key for every record');
  const unconfirmed = new Option('--unconfirmed <action>', 'for history that was on its way too long ago to look for');
  operatorCommand(program, 'send')
    .summary("put files into a job's inputs")
    .description(
      "Puts each line, element or row of the files into an input's stream, as one record. " +
        'Where the input has a key function, a file goes to one shard by default, so that it keeps its order. ' +
        'History, which is a folder, S3, or any file for a bounded input, is packed, and a second run sends only the rest.',
    )
    .option('-i, --input <name=path...>', FILES, addInput)
    .option('--end [names...]', "then end bounded inputs: those named, or those of --input, or the job's only one")
    .addOption(
      new Option('-k, --key <field>', 'the field, such as user.id, that gives the partition key').conflicts('text'),
    )
    .addOption(fixedKey.argParser(parsePartitionKey).conflicts('key'))
    .option('--text', 'the files are lines of any text, for an input with its own decode')
    .option('--ordered', 'keep one record for each partition key in flight, so that not even throttling reorders them')
    .addOption(unconfirmed.choices(['resend', 'skip']))
    .option('--json', 'print the counts as JSON')
    .addHelpText(
      'after',
      examples(
        'send --local --input flights=flights.ndjson',
        'send --name delays --input flights=2001.ndjson.gz --key origin --profile staging',
        'send --name delays --input history=s3://archive/flights/2001 --key origin --end',
        'send --name logs --input lines=- --text --partition-key web-1 < access.log',
      ),
    )
    .action(async (options: SendOptions) => {
      const { sendCommand } = await import('../commands/send/send.ts');
      await sendCommand(options, terminal, signal);
    });
}

function addTail(program: Command, terminal: Terminal, signal: AbortSignal): void {
  operatorCommand(program, 'tail')
    .description("print the records of a job's outputs as they come")
    .argument('[outputs...]', 'all by default')
    .option('--since <when>', '"oldest", a duration such as 5m, or a time (default: now)', parseSince)
    .option('--no-follow', 'stop once caught up; then --since is "oldest" by default')
    .option('--limit <n>', 'stop after this many records', parseCount)
    .option('--json', 'print each with its output, shard, sequence, partition key and arrival time')
    .addHelpText('after', examples('tail --local', 'tail daily --name delays --since 1h --no-follow --json'))
    .action(async (outputs: string[], options: TailOptions) => {
      const { tailCommand } = await import('../commands/tail.ts');
      await tailCommand(outputs, options, terminal, signal);
    });
}

function addGet(program: Command, terminal: Terminal, signal: AbortSignal): void {
  operatorCommand(program, 'get')
    .description("print one key's state or open windows, as of the last commit")
    .argument('<state>', 'the name of a value, map, list, set, shared store or aggregating window')
    .argument('[key]', 'may be left out for all of a shared store')
    .option('--limit <n>', 'the most entries of a collection to print', parseCount, 1000)
    .option('--json', 'print it on one line')
    .addHelpText('after', examples('get totals SFO --local', 'get states --name delays --limit 5000 --json'))
    .action(async (state: string, key: string | undefined, options: GetOptions) => {
      const { getCommand } = await import('../commands/get.ts');
      await abortable(getCommand(state, key, options, terminal), signal);
    });
}

function addDeadLetters(program: Command, terminal: Terminal, signal: AbortSignal): void {
  operatorCommand(program, 'dead-letters')
    .description("list, redrive or delete a job's dead letters")
    .option('-i, --input <name...>', 'only those from these inputs, keyBys or outputs')
    .addOption(new Option('--reason <reason...>', 'only those with these reasons').choices(REASONS))
    .option('--id <id...>', 'only those with these ids')
    .addOption(new Option('--redrive', 'have the job handle each again, once').conflicts('delete'))
    .option('--delete', 'delete them for good; needs a filter or --all')
    .option('-y, --yes', "don't ask before deleting")
    .addOption(new Option('--all', 'every dead letter').conflicts(['input', 'reason', 'id']))
    .option('--json', 'print JSON: a line for each letter, or the outcome of --redrive or --delete')
    .addHelpText(
      'after',
      examples(
        'dead-letters --local',
        'dead-letters --name delays --json | jq -r .message | sort | uniq -c',
        'dead-letters --name delays --input flights --reason schema --redrive',
        'dead-letters --name delays --reason late --delete',
      ),
    )
    .action(async (options: DeadLettersOptions) => {
      const { deadLettersCommand } = await import('../commands/dead-letters/dead-letters.ts');
      await abortable(deadLettersCommand(options, terminal), signal);
    });
}

function addFailover(program: Command, terminal: Terminal, signal: AbortSignal): void {
  const to = new Option('--to <region>', 'the region that is to run the job').argParser(parseRegion);
  withAddress(program.command('failover'), [nameOption().makeOptionMandatory(), to.makeOptionMandatory()])
    .summary('move a job that has regions to another of them')
    .description(
      'Shows how far behind a standby is, asks, and makes it the active region. ' +
        'It needs no other region to be up, and is safe to run again. Failing back is the same command.',
    )
    .option('--lost <region...>', 'let time go on without these regions, until they are next heard from', addRegion)
    .option('-y, --yes', DONT_ASK)
    .option('--json', 'print the outcome as JSON')
    .addHelpText(
      'after',
      examples(
        'failover --name metering --to eu-central-1',
        'failover --name metering --to eu-central-1 --lost eu-west-1 --yes --json',
      ),
    )
    .action(async (options: FailoverOptions) => {
      const { failoverCommand } = await import('../commands/failover/failover.ts');
      await abortable(failoverCommand(options, terminal), signal);
    });
}

function addLogs(program: Command, terminal: Terminal, signal: AbortSignal): void {
  operatorCommand(program, 'logs')
    .description("print what a job's functions have logged, oldest first")
    .argument('[functions...]', 'such as router, group, flush, materializer or coordinator; all by default')
    .option('-g, --group <name...>', 'the functions of these groups')
    .option('--since <when>', '"oldest", a duration such as 1h, or a time (default: 10m)', parseSince)
    .option('-f, --follow', 'go on printing until Ctrl-C')
    .addOption(new Option('--level <level>', 'only lines that are at least this severe').choices(LEVELS))
    .option('--all', "also print metrics, and Lambda's own lines about each invocation")
    .option('--json', 'print each as a line of JSON')
    .addHelpText(
      'after',
      examples(
        'logs --local --follow',
        'logs router --name delays --level error --since 1h',
        'logs --name delays --group p0 --json | jq .fields.location',
      ),
    )
    .action(async (functions: string[], options: LogsOptions) => {
      const { logsCommand } = await import('../commands/logs/logs.ts');
      await abortable(logsCommand(functions, options, terminal, signal), signal);
    });
}

function addSkip(program: Command, terminal: Terminal, signal: AbortSignal): void {
  operatorCommand(program, 'skip')
    .summary('turn the record or batch that a job is stuck on into dead letters')
    .description(
      'Shows the record, firing or batch that a job is stuck on, asks, and turns just that into dead letters, ' +
        'which can be redriven later. It needs no deploy, and is safe to run again.',
    )
    .option('-y, --yes', DONT_ASK)
    .addHelpText('after', examples('skip --local', 'skip --name delays --yes'))
    .action(async (options: OperatorOptions) => {
      const { skipCommand } = await import('../commands/skip.ts');
      await abortable(skipCommand(options, terminal), signal);
    });
}

function addAcceptLoss(program: Command, terminal: Terminal, signal: AbortSignal): void {
  operatorCommand(program, 'accept-loss')
    .summary('let a job go on without records that expired before it read them')
    .description('Shows what has expired from its streams unread, asks, and lets the job go on without it.')
    .option('-y, --yes', DONT_ASK)
    .addHelpText('after', examples('accept-loss --name delays'))
    .action(async (options: OperatorOptions) => {
      const { acceptLossCommand } = await import('../commands/accept-loss.ts');
      await abortable(acceptLossCommand(options, terminal), signal);
    });
}

function addPauseAndResume(program: Command, terminal: Terminal, signal: AbortSignal): void {
  operatorCommand(program, 'pause')
    .summary('stop a job from handling records, firing timers and closing windows')
    .description(
      'Stops a job from handling records, firing timers and closing windows. ' +
        'Records wait in their streams, for as long as those retain them. It is safe to run again.',
    )
    .addHelpText('after', examples('pause --local', 'pause --name delays'))
    .action(async (address: JobAddress) => {
      const { pauseCommand } = await import('../commands/pause/pause.ts');
      await abortable(pauseCommand(address, terminal), signal);
    });

  operatorCommand(program, 'resume')
    .description('end a pause, and enable any mapping that is disabled')
    .addHelpText('after', examples('resume --local', 'resume --name delays'))
    .action(async (address: JobAddress) => {
      const { resumeCommand } = await import('../commands/pause/resume.ts');
      await abortable(resumeCommand(address, terminal), signal);
    });
}

/** A command with the options that `findJob` takes. */
export function operatorCommand(program: Command, name: string): Command {
  return withAddress(program.command(name), [
    nameOption(),
    new Option('-l, --local', 'the job that "millrace dev" is running').conflicts(['profile', 'region']),
    new Option('--region <region>', "the AWS region (default: AWS_REGION, or the profile's)"),
  ]);
}

function withAddress(command: Command, options: readonly Option[]): Command {
  command.optionsGroup('Finding the job:');
  for (const option of options) command.addOption(option);
  return command
    .option('--profile <name>', 'the AWS profile (default: AWS_PROFILE)')
    .option(
      '--endpoint-url <url>',
      'where to reach AWS, such as an emulator (default: AWS_ENDPOINT_URL)',
      parseEndpoint,
    )
    .optionsGroup('Options:');
}

function nameOption(): Option {
  return new Option('-n, --name <name>', "the deployment's name, which its stack outputs").argParser(
    parseDeploymentName,
  );
}
