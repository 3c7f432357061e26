import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { diskFolder } from '../../../shared/adapters/disk-folder.ts';
import { SerialQueue } from '../../../shared/async/serial-queue.ts';
import { readControl } from '../../../shared/control/control.ts';
import { streamNames } from '../../../shared/deploy/wiring.ts';
import { MANIFEST_FILE } from '../../../shared/formats/snapshot.ts';
import type { Plan } from '../../../shared/plan/plan.ts';
import type { Folder } from '../../../shared/ports/folder.ts';
import { deployRefusals } from '../../../shared/upgrade/refusals.ts';
import type { LocalDeployment } from '../../local/deployment.ts';
import type { MappingProgress } from '../../local/mappings/mapping-state.ts';
import type { RegionOptions } from '../../local/region.ts';
import { copyableDynamo, copyableKinesis } from '../../local/services/emulator-data.ts';
import { CommandError } from '../../support/errors.ts';
import { lockFolder } from './folder-lock.ts';
import { readStateFile, type StateHeader, writeStateFile } from './state-file.ts';

const HOUR_MS = 3_600_000;
const TO_START_EMPTY = 'To start empty, delete the folder or give another --state-dir.';

/**
 * The folder of `--state-dir`. It keeps the local streams, tables and mappings as they were at one instant, so to the job
 * a restart is an outage of its functions, through which it is exact. A snapshot would lack the records not yet handled.
 */
export class StateFolder {
  readonly #folder: Folder;
  readonly #shards: number;
  readonly #unlock: () => void;
  readonly #kinesis = copyableKinesis();
  readonly #dynamodb = copyableDynamo();
  readonly #saves = new SerialQueue();
  #found: StateHeader | undefined;

  /** Locks the folder until `close`, and loads what it holds. */
  static async open(path: string, shards: number): Promise<StateFolder> {
    if (existsSync(join(path, MANIFEST_FILE))) {
      throw new CommandError(`${path} holds a snapshot. Give it as --restore-from, and another folder as --state-dir.`);
    }
    const folder = new StateFolder(path, shards);
    await folder.#load().catch((error: unknown) => {
      folder.close();
      throw error;
    });
    return folder;
  }

  private constructor(path: string, shards: number) {
    this.#folder = diskFolder(path);
    this.#shards = shards;
    this.#unlock = lockFolder(path);
  }

  /** What the folder held when it was opened. Undefined if it was new. */
  get found(): StateHeader | undefined {
    return this.#found;
  }

  /** Starts a region on the folder's data. */
  get regionOptions(): Pick<RegionOptions, 'kinesis' | 'dynamodb' | 'earlierMappings'> {
    return { kinesis: this.#kinesis.service, dynamodb: this.#dynamodb.service, earlierMappings: this.#found?.mappings };
  }

  /** The coordinator would refuse the same plans, but with advice about stacks and tables. */
  async checkSuits(plan: Plan, deployment: LocalDeployment): Promise<void> {
    if (this.#found === undefined) return;
    const { location } = this.#folder;
    if (this.#found.job !== plan.job) {
      throw new CommandError(
        `${location} holds the state of job "${this.#found.job}", and this is "${plan.job}". ${TO_START_EMPTY}`,
      );
    }
    const { control } = (await readControl(deployment.tables.state)) ?? {};
    const streams = Object.fromEntries(streamNames(plan).map((name) => [name, deployment.streamOf(name)]));
    const [refusal] = control ? deployRefusals(control, { ...control.deployment, plan, streams }) : [];
    if (refusal === undefined) return;
    throw new CommandError(`This version of the job can't use the state in ${location}. ${refusal} ${TO_START_EMPTY}`);
  }

  save(job: string, mappings: () => readonly MappingProgress[]): Promise<void> {
    return this.#saves.run(() => {
      // Nothing may be awaited among these, or the streams, the tables and the positions would be of different instants.
      const header = { job, shards: this.#shards, savedAt: Date.now(), mappings: mappings() };
      const data = { dynamodb: this.#dynamodb.copy(), kinesis: this.#kinesis.copy() };
      return writeStateFile(this.#folder, { header, data });
    });
  }

  close(): void {
    this.#unlock();
  }

  async #load(): Promise<void> {
    const saved = await readStateFile(this.#folder);
    if (saved === undefined) return;
    const { shards, savedAt } = saved.header;
    if (shards !== this.#shards) {
      throw new CommandError(
        `The streams in ${this.#folder.location} were made with --shards ${shards}. Give that, or another --state-dir.`,
      );
    }
    await this.#dynamodb.load(saved.data.dynamodb);
    await this.#kinesis.load(saved.data.kinesis);
    // No record may expire while nothing runs, or a job that was stopped for a weekend would report a loss.
    await this.#kinesis.extendRetention(Math.max(0, Math.round((Date.now() - savedAt) / HOUR_MS)));
    this.#found = saved.header;
  }
}
