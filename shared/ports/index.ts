import type { Clock, Random } from './clock.ts';
import type { DestinationClients } from './destinations.ts';
import type { Functions } from './functions.ts';
import type { Streams } from './streams.ts';
import type { Table } from './table.ts';
import type { Logger, Metrics } from './telemetry.ts';
import type { Watchdog } from './watchdog.ts';

export interface Tables {
  readonly changelog: Table;
  readonly state: Table;
}

/** All that a role can reach outside its own memory. */
export interface Ports extends Tables {
  readonly streams: Streams;
  readonly destinations?: DestinationClients;
  readonly functions: Functions;
  readonly clock: Clock;
  readonly random: Random;
  readonly watchdog: Watchdog;
  readonly log: Logger;
  readonly metrics: Metrics;
}

/** The same job in another region. */
export type Peer = Pick<Ports, 'changelog' | 'state' | 'streams'>;
