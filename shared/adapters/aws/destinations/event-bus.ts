import { EventBridgeClient, PutEventsCommand, type PutEventsRequestEntry } from '@aws-sdk/client-eventbridge';
import { eventSource } from '../../../output/output-record.ts';
import type { DestinationClient, WriteResult } from '../../../ports/destinations.ts';
import { type AwsConfig, clientOptions, DATA_LIMITS } from '../client.ts';
import { type BatchApi, sendInBatches } from './batch-requests.ts';
import { entryError, rejectionUnlessObject } from './results.ts';

const VALUE_FAULTS = ['InvalidArgument', 'MalformedDetail', 'ValidationException'];

/** Sends each value as an event's detail. The event's source names the job, and its detail type the output. */
export function createClient(config: AwsConfig = {}): DestinationClient {
  const client = new EventBridgeClient(clientOptions(config, DATA_LIMITS));

  const apiFor = (bus: string): BatchApi<PutEventsRequestEntry> => ({
    call: { service: 'events', action: 'PutEvents', resource: bus },
    valueFaults: VALUE_FAULTS,
    bodyOf: ({ Detail = '' }) => Detail,
    async send(entries): Promise<(Error | undefined)[]> {
      const { Entries: results } = await client.send(new PutEventsCommand({ Entries: [...entries] }));
      return entries.map((_, at) => {
        const { EventId, ErrorCode, ErrorMessage } = results?.[at] ?? {};
        return EventId && !ErrorCode ? undefined : entryError(ErrorCode, ErrorMessage);
      });
    },
  });

  return {
    async write({ resource }, { job, output }, records): Promise<WriteResult[]> {
      const rejections = records.map(({ body }) => rejectionUnlessObject(body));
      const common = { EventBusName: resource, Source: eventSource(job), DetailType: output };
      const entries = records
        .filter((_, at) => rejections[at] === undefined)
        .map(({ body, time }) => ({ ...common, Detail: body, Time: new Date(time) }));
      const sent = await sendInBatches(apiFor(resource), entries);
      return rejections.map((rejection) => rejection ?? (sent.shift() as WriteResult));
    },
  };
}
