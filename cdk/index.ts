export type { BundlingOptions } from '../shared/deploy/bundle.ts';
export type { JobAlarms } from './alarms.ts';
export { type BucketDestinationOptions, Destination } from './destination.ts';
export type {
  AlarmThresholds,
  HandlerProps,
  InputProps,
  RegionsProps,
  RestorePointProps,
  StateReader,
  StreamJobProps,
} from './props.ts';
export { StreamJob } from './stream-job.ts';
