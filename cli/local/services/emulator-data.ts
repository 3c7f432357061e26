// Both emulators keep their data in a key-value database in memory, and neither offers a way to copy it. Their APIs
// won't do, since a record that is put again gets a new sequence number, and a job's positions are sequence numbers.

import dynaliteStores from 'dynalite/db/index.js';
import kinesaliteStores from 'kinesalite/db/index.js';
import { dynamoEmulator, kinesisEmulator } from './emulators.ts';
import type { Service } from './gateway.ts';

export type DataEntry = readonly [key: string, value: string];

/** An emulator whose data can be copied out, and into another that has yet to get a request. */
export interface CopyableEmulator {
  readonly service: Service;
  /** The data as it is at this call, whatever is written while it is being read. */
  copy(): AsyncIterable<DataEntry>;
  load(entries: readonly DataEntry[]): Promise<void>;
}

export interface CopyableKinesis extends CopyableEmulator {
  extendRetention(hours: number): Promise<void>;
}

interface KinesaliteStore {
  readonly db: {
    createReadStream(options: object): AsyncIterable<{ key: string; value: string }>;
    batch(puts: readonly object[]): Promise<void>;
  };
  /** Each stream's description, by its name. */
  readonly metaDb: {
    createReadStream(): AsyncIterable<{ key: string; value: { RetentionPeriodHours: number } }>;
    put(name: string, description: object): Promise<void>;
  };
}

interface DynaliteStore {
  readonly db: {
    iterator(options: object): AsyncIterable<DataEntry>;
    put(key: string, value: unknown): Promise<void>;
  };
}

/** The module with which an emulator creates its store. */
interface StoreModule {
  create(options: object): unknown;
}

export function copyableKinesis(): CopyableKinesis {
  const { service, store } = withStore<KinesaliteStore>(kinesaliteStores, kinesisEmulator);
  async function* entriesOf(records: AsyncIterable<{ key: string; value: string }>): AsyncGenerator<DataEntry> {
    for await (const { key, value } of records) yield [key, value];
  }
  return {
    service,
    copy: () => entriesOf(store.db.createReadStream({ keyAsBuffer: false, valueAsBuffer: false })),
    load: (entries) => store.db.batch(entries.map(([key, value]) => ({ type: 'put', key, value }))),
    async extendRetention(hours): Promise<void> {
      for await (const { key: name, value: stream } of store.metaDb.createReadStream()) {
        await store.metaDb.put(name, { ...stream, RetentionPeriodHours: stream.RetentionPeriodHours + hours });
      }
    },
  };
}

export function copyableDynamo(): CopyableEmulator {
  const { service, store } = withStore<DynaliteStore>(dynaliteStores, dynamoEmulator);
  return {
    service,
    copy: () => store.db.iterator({ valueEncoding: 'utf8' }),
    async load(entries): Promise<void> {
      for (const [key, json] of entries) await store.db.put(key, JSON.parse(json));
    },
  };
}

/** Starts an emulator, and notes the store that it creates for itself. */
function withStore<Store>(module: StoreModule, start: () => Service): { service: Service; store: Store } {
  const { create } = module;
  let store: Store | undefined;
  module.create = (options): Store => {
    store = create(options) as Store;
    return store;
  };
  try {
    const service = start();
    if (store === undefined) throw new Error("This version of the emulator doesn't let its data be copied.");
    return { service, store };
  } finally {
    module.create = create;
  }
}
