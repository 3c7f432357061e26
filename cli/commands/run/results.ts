import { accessSync, constants, createWriteStream, mkdirSync, realpathSync, type Stats, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { JobReader } from '../../../shared/client/job-reader.ts';
import { streamOutputs } from '../../../shared/deploy/wiring.ts';
import type { Plan } from '../../../shared/plan/plan.ts';
import type { UnsentLetter } from '../../input/record-maker.ts';
import type { LocalDeployment } from '../../local/deployment.ts';
import { readPages } from '../../local/services/pages.ts';
import { CommandError, reasonOf, UsageError } from '../../support/errors.ts';

const DEAD_LETTERS = 'dead-letters';
const NEWLINE = Buffer.from('\n');

/** The files that a run leaves in its `--out` folder. */
export class ResultFiles {
  readonly deadLetters: string;
  readonly stats: string;
  /** The path of each stream output's file. */
  readonly outputs: ReadonlyMap<string, string>;
  readonly #directory: string;

  constructor(directory: string, plan: Plan) {
    this.outputs = new Map(streamOutputs(plan).map((name) => [name, join(directory, `${name}.ndjson`)]));
    this.deadLetters = join(directory, `${DEAD_LETTERS}.ndjson`);
    this.stats = join(directory, 'stats.json');
    this.#directory = directory;
  }

  /** Finds out before the run, not after it, whether the results can be written without harm. */
  prepare(inputPaths: readonly string[]): void {
    if (this.outputs.has(DEAD_LETTERS)) {
      throw new CommandError(`Output "${DEAD_LETTERS}" would share its file with the dead letters. Rename it.`);
    }
    try {
      mkdirSync(this.#directory, { recursive: true });
      accessSync(this.#directory, constants.W_OK);
    } catch (cause) {
      throw new CommandError(`Cannot write to the folder ${this.#directory}: ${reasonOf(cause)}.`, { cause });
    }
    const results = [...this.outputs.values(), this.deadLetters, this.stats];
    const overwritten = inputPaths.find((input) => results.some((result) => isSameFile(input, result)));
    if (overwritten) throw new UsageError(`The results would overwrite the input ${overwritten}. Give another --out.`);
    const around = inputPaths.find((input) => isWithin(realpathSync(this.#directory), input));
    if (around) throw new UsageError(`A later run would read the results as part of ${around}. Give another --out.`);
  }

  /** Returns how many records each output had. */
  async writeOutputs(deployment: LocalDeployment): Promise<Map<string, number>> {
    const counts = new Map<string, number>();
    async function* linesOf(output: string): AsyncGenerator<Uint8Array> {
      counts.set(output, 0);
      for await (const records of readPages(deployment.streams, deployment.streamOf(output))) {
        counts.set(output, (counts.get(output) ?? 0) + records.length);
        yield Buffer.concat(records.flatMap(({ data }) => [data, NEWLINE]));
      }
    }
    for (const [output, path] of this.outputs) await write(path, linesOf(output));
    return counts;
  }

  /** Returns how many there were for each reason. */
  async writeDeadLetters(deployment: LocalDeployment, unsent: readonly UnsentLetter[]): Promise<Map<string, number>> {
    const counts = new Map<string, number>();
    async function* lines(): AsyncGenerator<string> {
      for (const letters of [new JobReader(deployment.tables, deployment.name).deadLetters(), unsent]) {
        for await (const letter of letters) {
          counts.set(letter.reason, (counts.get(letter.reason) ?? 0) + 1);
          yield `${JSON.stringify(letter)}\n`;
        }
      }
    }
    await write(this.deadLetters, lines());
    return counts;
  }

  writeStats(stats: object): Promise<void> {
    return write(this.stats, [`${JSON.stringify(stats, undefined, 2)}\n`]);
  }
}

function isSameFile(a: string, b: string): boolean {
  const [first, second] = [a, b].map((path): Stats | undefined => statSync(path, { throwIfNoEntry: false }));
  return first !== undefined && first.dev === second?.dev && first.ino === second.ino;
}

function isWithin(path: string, folder: string): boolean {
  return isSameFile(path, folder) || (dirname(path) !== path && isWithin(dirname(path), folder));
}

async function write(path: string, content: Iterable<string> | AsyncIterable<string | Uint8Array>): Promise<void> {
  try {
    await pipeline(content, createWriteStream(path));
  } catch (cause) {
    throw new CommandError(`Cannot write ${path}: ${reasonOf(cause)}.`, { cause });
  }
}
