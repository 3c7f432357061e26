/** Where an output's values go in place of a stream. */
export interface DestinationAddress {
  readonly kind: DestinationKind;
  /** A table's or a bucket's name, a queue's URL or an event bus's ARN. */
  readonly resource: string;
  /** For a bucket: what each object's key begins with. */
  readonly prefix?: string;
}

export type DestinationKind = 'table' | 'queue' | 'bucket' | 'eventBus';

const KIND_NAMES = { table: 'table', queue: 'queue', bucket: 'bucket', eventBus: 'event bus' } as const;

export function describeDestination({ kind, resource }: DestinationAddress): string {
  return `the ${KIND_NAMES[kind]} "${resource}"`;
}

/** SQS requires this suffix of a FIFO queue's name, and allows it in no other. */
export function isFifoQueue({ kind, resource }: DestinationAddress): boolean {
  return kind === 'queue' && resource.endsWith('.fifo');
}

export interface DestinationRecord {
  readonly id: string;
  readonly revision: number;
  readonly key: string;
  readonly time: number;
  /** The value alone. */
  readonly json: string;
  /** The value in its output's format. */
  readonly body: string;
  /** The record's place among its commit's values for this output. */
  readonly offset: number;
}

/** The commit that holds the records. A sandbox may still be sending one when another has sent the next. */
export interface RecordOrigin {
  readonly job: string;
  readonly output: string;
  /** Differs between deployments, even of one name, since each counts its revisions and epochs afresh. */
  readonly deploymentId: string;
  readonly epoch: number;
  readonly group: string;
  readonly commit: number;
}

export type WriteResult =
  | { readonly status: 'delivered' }
  /** The destination can never take this value. */
  | { readonly status: 'rejected'; readonly reason: string }
  /** Another try may succeed, if only after an operator has mended something. */
  | { readonly status: 'failed'; readonly error: unknown };

export const DELIVERED: WriteResult = { status: 'delivered' };

/** A client sends all of a call's records at once, so that one call fits within a group's time-out. */
export const MAX_WRITE_RECORDS = 100;

export interface DestinationClient {
  /** Gives each record's result, in order, once every request has ended. The records may arrive in any order. */
  write(
    address: DestinationAddress,
    origin: RecordOrigin,
    records: readonly DestinationRecord[],
  ): Promise<WriteResult[]>;
}

/** A bundle holds a client only for the kinds that its job has. */
export type DestinationClients = Readonly<Partial<Record<DestinationKind, DestinationClient>>>;
