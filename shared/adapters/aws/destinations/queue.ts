import { hash } from 'node:crypto';
import { SendMessageBatchCommand, type SendMessageBatchRequestEntry, SQSClient } from '@aws-sdk/client-sqs';
import {
  type DestinationAddress,
  type DestinationClient,
  type DestinationRecord,
  isFifoQueue,
  type RecordOrigin,
} from '../../../ports/destinations.ts';
import { type AwsConfig, clientOptions, DATA_LIMITS } from '../client.ts';
import { type BatchApi, sendInBatches } from './batch-requests.ts';
import { entryError } from './results.ts';

type Entry = SendMessageBatchRequestEntry;

const VALUE_FAULTS = ['BatchRequestTooLong', 'InvalidMessageContents', 'InvalidParameterValue'];

/** What SQS allows as a message group's id. */
const GROUP_ID = /^[!-~]{1,128}$/;

/** Sends each value as a message. A FIFO queue's message group is the value's key. */
export function createClient(config: AwsConfig = {}): DestinationClient {
  // An emulator's queue URLs may name a host that can't be reached from a function, and AWS needs only the region.
  const client = new SQSClient({ ...clientOptions(config, DATA_LIMITS), useQueueUrlAsEndpoint: false });

  const apiFor = (QueueUrl: string): BatchApi<Entry> => ({
    call: { service: 'sqs', action: 'SendMessage', resource: QueueUrl },
    valueFaults: VALUE_FAULTS,
    bodyOf: ({ MessageBody = '' }) => MessageBody,
    async send(entries): Promise<(Error | undefined)[]> {
      const { Successful, Failed } = await client.send(
        new SendMessageBatchCommand({ QueueUrl, Entries: [...entries] }),
      );
      return entries.map(({ Id }) => {
        if (Successful?.some((taken) => taken.Id === Id)) return undefined;
        const failure = Failed?.find((failed) => failed.Id === Id);
        return entryError(failure?.Code, failure?.Message);
      });
    },
  });

  return {
    write: (address, origin, records) =>
      sendInBatches(
        apiFor(address.resource),
        records.map((record) => entryOf(address, origin, record)),
      ),
  };
}

function entryOf(address: DestinationAddress, origin: RecordOrigin, record: DestinationRecord): Entry {
  const { id, revision, key, body, offset } = record;
  return {
    Id: String(offset),
    MessageBody: withAllowedCharacters(body),
    MessageAttributes: {
      // An id may hold a key, and so any character.
      id: { DataType: 'String', StringValue: withAllowedCharacters(JSON.stringify(id).slice(1, -1)) },
      revision: { DataType: 'Number', StringValue: String(revision) },
    },
    ...(isFifoQueue(address) && {
      MessageGroupId: GROUP_ID.test(key) ? key : hash('sha256', key),
      MessageDeduplicationId: hash('sha256', JSON.stringify([origin.deploymentId, id, revision])),
    }),
  };
}

/** These are the only characters that SQS refuses and `JSON.stringify` leaves as they are. */
function withAllowedCharacters(json: string): string {
  return json.replaceAll('\ufffe', '\\ufffe').replaceAll('\uffff', '\\uffff');
}
