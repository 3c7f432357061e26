export {
  allInOne,
  byInputPrefix,
  byInputPrefixAndPartition,
  byPartition,
  byRange,
  type Grouper,
  onePerSlice,
  type Slice,
} from '../plan/groupers.ts';
export type { Logger } from '../ports/telemetry.ts';
export {
  type Aggregator,
  type AggregatorDefinition,
  aggregator,
  count,
  first,
  last,
  max,
  mean,
  min,
  sum,
} from './aggregators.ts';
export type { Context, Handler } from './context.ts';
export {
  type CloudWatchLogEvent,
  cloudWatchLogs,
  type DynamoDbChange,
  dynamoDbChanges,
  type JsonOptions,
  json,
  text,
} from './decoders.ts';
export type { Duration } from './duration.ts';
export { RetryableError } from './errors.ts';
export type {
  Items,
  ListAccess,
  ListReader,
  ListState,
  MapAccess,
  MapReader,
  MapState,
  Output,
  OutputOptions,
  SetAccess,
  SetReader,
  SetState,
  SharedAccess,
  SharedReader,
  SharedStore,
  SinkRecord,
  SinkResult,
  StateOptions,
  Timer,
  ValueAccess,
  ValueReader,
  ValueState,
} from './handles.ts';
export type { AsyncDecoder, Decoder, InputOptions } from './inputs.ts';
export { defineJob, type Job, type JobOptions } from './job.ts';
export type { JoinOptions } from './joins.ts';
export type { Source } from './source.ts';
export type { WindowChanges, WindowContents, WindowOptions, WindowResult } from './windows.ts';
