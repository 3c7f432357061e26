import { hash } from 'node:crypto';
import { HeadObjectCommand, PutObjectCommand } from '@aws-sdk/client-s3';
import {
  DELIVERED,
  type DestinationAddress,
  type DestinationClient,
  type DestinationRecord,
  type RecordOrigin,
  type WriteResult,
} from '../../../ports/destinations.ts';
import { type AwsConfig, DATA_LIMITS } from '../client.ts';
import { explained, failedWith } from '../errors.ts';
import { s3Client } from '../s3-folder.ts';

interface Location {
  readonly Bucket: string;
  readonly Key: string;
}

/**
 * Writes each value as an object that is named after its id. Batches are cut afresh by a regrouping or a rewind, so an
 * object that held several values could be neither recognised nor replaced.
 */
export function createClient(config: AwsConfig = {}): DestinationClient {
  const client = s3Client(config, DATA_LIMITS);

  async function put(location: Location, { deploymentId }: RecordOrigin, record: DestinationRecord): Promise<void> {
    const resource = location.Bucket;
    const Metadata = { deployment: deploymentId, revision: String(record.revision) };
    const putIf = (condition: { IfMatch?: string; IfNoneMatch?: '*' }): Promise<unknown> => {
      const object = { ...location, Body: record.body, ContentType: 'application/json', Metadata };
      const request = client.send(new PutObjectCommand({ ...object, ...condition }));
      return explained({ service: 's3', action: 'PutObject', resource }, request);
    };
    try {
      await putIf({ IfNoneMatch: '*' });
    } catch (error) {
      if (!failedWith(error, 'PreconditionFailed')) throw error;
      const head = client.send(new HeadObjectCommand(location));
      const { ETag, Metadata: stored } = await explained({ service: 's3', action: 'GetObject', resource }, head);
      const isUpToDate = stored?.deployment === deploymentId && Number(stored.revision) >= record.revision;
      // If another sandbox gets in between, this fails, and the next round compares with what that one wrote.
      if (!isUpToDate) await putIf({ IfMatch: ETag });
    }
  }

  return {
    write: (address, origin, records) =>
      Promise.all(
        records.map((record) =>
          put(locationOf(address, record), origin, record).then(
            () => DELIVERED,
            (error: unknown): WriteResult => ({ status: 'failed', error }),
          ),
        ),
      ),
  };
}

/** An id may be longer than a key can be, and may hold a record's text, so its digest stands for it. */
function locationOf({ resource, prefix = '' }: DestinationAddress, { id }: DestinationRecord): Location {
  return { Bucket: resource, Key: `${prefix}${hash('sha256', id).slice(0, 32)}.json` };
}
