export { RetryableError } from '../errors/errors.ts';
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
} from '../graph/aggregators.ts';
export type { Context, Handler, TimerOptions } from '../graph/context.ts';
export type { DedupeOptions } from '../graph/dedupe.ts';
export type { Duration } from '../graph/duration.ts';
export {
  allInOne,
  byInputPrefix,
  byInputPrefixAndPartition,
  byPartition,
  byRange,
  type Grouper,
  onePerSlice,
  type Slice,
} from '../graph/groupers.ts';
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
} from '../graph/handles.ts';
export type { AsyncDecoder, Decoder, InputOptions, JsonOptions } from '../graph/inputs.ts';
export type { AsOfJoinOptions, JoinOptions } from '../graph/joins.ts';
export { approxDistinct } from '../graph/map-aggregators/approx-distinct.ts';
export { distinct } from '../graph/map-aggregators/distinct.ts';
export { percentile } from '../graph/map-aggregators/percentile.ts';
export { top } from '../graph/map-aggregators/top.ts';
export type { AsyncContext, MapAsyncOptions } from '../graph/map-async.ts';
export type { Middleware, MiddlewareRequest } from '../graph/middleware.ts';
export type { CalendarUnit } from '../graph/window-shapes.ts';
export type { WindowChanges, WindowContents, WindowOptions, WindowResult } from '../graph/windows.ts';
export type { LambdaContext } from '../ports/functions.ts';
export type { Logger } from '../ports/telemetry.ts';
export {
  type CloudWatchLogEvent,
  cloudWatchLogs,
  type DynamoDbChange,
  dynamoDbChanges,
  json,
  text,
} from './decoders.ts';
export { defineJob, type Job, type JobOptions } from './job.ts';
export type { RawWindowSource, Source } from './source.ts';
