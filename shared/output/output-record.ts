import type { Emitted } from '../formats/commit.ts';
import type { OutputDefinition } from '../graph/graph.ts';
import { validPartitionKey } from '../ingest/forms/partition-key.ts';
import type { OutgoingRecord } from '../ports/streams.ts';

export function outputRecord(output: OutputDefinition, emitted: Emitted): OutgoingRecord {
  const { key, id, revision } = emitted;
  return { partitionKey: validPartitionKey(key), data: Buffer.from(bodyOf(output, emitted)), id, revision };
}

export function bodyOf(output: OutputDefinition, emitted: Emitted): string {
  return output.format === 'cloudevents' ? cloudEvent(output, emitted) : emitted.json;
}

/** Names the job in a CloudEvent, and in an event for EventBridge. */
export function eventSource(job: string): string {
  return `millrace/${job}`;
}

/** CloudEvents 1.0 in its JSON form. `source` and `id` together are unique, and the same on every resend. */
function cloudEvent({ job, name }: OutputDefinition, { id, revision = 0, key, time, json }: Emitted): string {
  const attributes = JSON.stringify({
    specversion: '1.0',
    id,
    source: eventSource(job),
    type: name,
    subject: key || undefined,
    time: new Date(time).toISOString(),
    datacontenttype: 'application/json',
    revision,
  });
  return `${attributes.slice(0, -1)},"data":${json}}`;
}
