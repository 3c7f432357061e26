import type { Command } from 'commander';
import type { BundlingOptions } from '../../shared/deploy/bundle.ts';
import type { CostOptions } from '../commands/cost/cost.ts';
import type { DevOptions } from '../commands/dev/session.ts';
import type { PlanOptions } from '../commands/plan/plan.ts';
import type { RunOptions } from '../commands/run/run.ts';
import { DEV_AWS_PORT, DEV_CONSOLE_PORT } from '../local/services/environment.ts';
import { abortable } from '../support/abortable.ts';
import type { Terminal } from '../terminal/terminal.ts';
import { addInput, addVariable, parseBatchWindow, parsePort, parseRate, parseShards } from './arguments.ts';
import { examples, FILES } from './examples.ts';
import { operatorCommand } from './operating.ts';

const JOB = 'the handler module, whose default export is the job';
const VARIABLE = 'a variable for the handler module; may be repeated';
const BUNDLING = "a module or JSON file with the options of the construct's handler.bundling";

/** A command's options as they are on the command line, where `--bundling` names a file. */
type Given<Options> = Omit<Options, 'bundling'> & { readonly bundling?: string };

export function addBuildingCommands(program: Command, terminal: Terminal, signal: AbortSignal): void {
  for (const add of [addInit, addRun, addDev, addPlan, addCost]) add(program, terminal, signal);
}

function addInit(program: Command, terminal: Terminal): void {
  program
    .command('init')
    .summary('write a project that runs, tests and deploys')
    .description('Writes a job, sample data, a test, a CDK app and a linter. It never overwrites a file.')
    .argument('<dir>', 'the folder, which is created if need be')
    .addHelpText('after', examples('init my-job', 'init .'))
    .action(async (directory: string) => {
      const { initCommand } = await import('../commands/init/init.ts');
      initCommand(directory, terminal);
    });
}

function addRun(program: Command, terminal: Terminal, signal: AbortSignal): void {
  localCommand(program, 'run')
    .summary('run a job over files')
    .description(
      "Runs a job's real bundles over files, on local Kinesis, Lambda and DynamoDB, then closes its windows. " +
        'It never reaches AWS, except to read an s3:// location with your own credentials.',
    )
    .requiredOption('-i, --input <name=path...>', FILES, addInput)
    .requiredOption('-o, --out <dir>', 'where <output>.ndjson, dead-letters.ndjson and stats.json go')
    .addHelpText(
      'after',
      examples(
        'run job.ts --input flights=flights.ndjson --out out',
        'run job.ts --input airports=airports.json flights=2001.ndjson.gz --out out --shards 4',
        'run job.ts --input history=s3://archive/flights/2001 flights=today.ndjson --out out',
        'run job.ts --input flights=- --out out < flights.ndjson',
      ),
    )
    .action(async (job: string, options: Given<RunOptions>) => {
      const { runCommand } = await import('../commands/run/run.ts');
      await runCommand(job, await withBundling(options), terminal, signal);
    });
}

function addDev(program: Command, terminal: Terminal, signal: AbortSignal): void {
  localCommand(program, 'dev')
    .summary('keep a job running, reload it on save, and serve the console')
    .description(
      'Runs a job on local Kinesis, Lambda and DynamoDB until Ctrl-C. ' +
        'Saving the module, or a file that it imports, deploys it again with its state kept. ' +
        'It never reaches AWS, except to read an s3:// location with your own credentials.',
    )
    .option('-i, --input <name=path...>', `sent once, at the start: ${FILES}`, addInput)
    .option('--state-dir <dir>', 'keep the streams and the state in this folder, and go on from them at the next start')
    .option('--port <port>', "the console's", parsePort, DEV_CONSOLE_PORT)
    .option('--aws-port <port>', 'for Kinesis, DynamoDB and Lambda', parsePort, DEV_AWS_PORT)
    .addHelpText(
      'after',
      examples(
        'dev job.ts',
        'dev job.ts --state-dir .millrace',
        'dev job.ts --input airports=airports.json --shards 2 --port 8080',
      ),
    )
    .action(async (job: string, options: Given<DevOptions>) => {
      const { devCommand } = await import('../commands/dev/dev.ts');
      await devCommand(job, await withBundling(options), terminal, signal);
    });
}

function addPlan(program: Command, terminal: Terminal, signal: AbortSignal): void {
  operatorCommand(program, 'plan')
    .summary("print a job's groups, and what deploying it would change")
    .description(
      "Prints a job's groups and their slices. With --name or --local, it also says what a deploy would keep, start " +
        'empty or delete, and fails if the deploy would be refused. It changes nothing.',
    )
    .argument('<job>', JOB)
    .option('--bundling <file>', BUNDLING)
    .option('--json', 'print the whole plan as JSON')
    .addHelpText(
      'after',
      examples('plan job.ts', 'plan job.ts --json | jq ".groups[].name"', 'plan job.ts --name delays'),
    )
    .action(async (job: string, options: Given<PlanOptions>) => {
      const { planCommand } = await import('../commands/plan/plan.ts');
      await abortable(planCommand(job, await withBundling(options), terminal), signal);
    });
}

function addCost(program: Command, terminal: Terminal, signal: AbortSignal): void {
  program
    .command('cost')
    .summary("model a job's monthly bill on AWS, from a sample")
    .description(
      "Plays a sample through a job's real bundles at a steady rate, and prices what they use: a month's whole bill " +
        "by line, beside managed Flink's, and the settings that would lower it. It is a model, and nothing runs on AWS.",
    )
    .argument('<job>', JOB)
    .requiredOption('-i, --input <name=path...>', `the sample: ${FILES}`, addInput)
    .requiredOption('--rate <n>', 'events a second, over all inputs', parseRate)
    .option('--shards <n>', 'provisioned shards in each stream; on demand if left out', parseShards)
    .option('--batch-window <duration>', 'how long Lambda gathers records, such as 5s', parseBatchWindow)
    .option('-e, --env <name[=value]>', VARIABLE, addVariable)
    .option('--bundling <file>', BUNDLING)
    .option('--json', 'print the bill as JSON, with its total in dollars')
    .addHelpText(
      'after',
      examples(
        'cost job.ts --input orders=data/orders.ndjson --rate 10 --shards 1',
        'cost job.ts --input orders=orders.ndjson --rate 500 --batch-window 5s --json',
      ),
    )
    .action(async (job: string, options: Given<CostOptions>) => {
      const { costCommand } = await import('../commands/cost/cost.ts');
      await costCommand(job, await withBundling(options), terminal, signal);
    });
}

function localCommand(program: Command, name: string): Command {
  return program
    .command(name)
    .argument('<job>', JOB)
    .option('--shards <n>', "shards in each input's stream", parseShards, 1)
    .option('--restore-from <folder>', 'start with the state of a snapshot, in a folder or at s3://BUCKET/FOLDER')
    .option('-e, --env <name[=value]>', VARIABLE, addVariable)
    .option('--bundling <file>', BUNDLING);
}

async function withBundling<Options extends { readonly bundling?: string }>({
  bundling: path,
  ...others
}: Options): Promise<Omit<Options, 'bundling'> & { readonly bundling?: BundlingOptions }> {
  if (path === undefined) return others;
  const { loadBundling } = await import('../local/load-bundling.ts');
  return { ...others, bundling: await loadBundling(path) };
}
