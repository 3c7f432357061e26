// What the model prices: the usage of a local job's functions and streams.

import { type FunctionSpec, streamOutputs } from '../../shared/deploy/wiring.ts';
import type { Plan } from '../../shared/plan/plan.ts';
import type { LocalDeployment } from '../local/deployment.ts';
import type { LocalRegion } from '../local/region.ts';
import { addTraffic, NO_TRAFFIC, type Traffic } from '../local/services/traffic.ts';
import { addUsage, NO_USAGE, type Usage } from '../local/services/usage.ts';
import type { Callees } from '../local/services/usage-meter.ts';

export interface UsedFunction extends Pick<FunctionSpec, 'name' | 'role' | 'memoryMb'> {
  readonly usage: Usage;
  readonly callees: Callees;
  /** How many sandboxes it has. */
  readonly sandboxes: number;
}

export interface UsedStream {
  readonly name: string;
  readonly kind: 'input' | 'output' | 'shuffle';
  readonly traffic: Traffic;
}

export interface Used {
  readonly functions: readonly UsedFunction[];
  readonly streams: readonly UsedStream[];
}

/** All that a deployment has used so far. */
export function usedBy(deployment: LocalDeployment, plan: Plan, { meter, lambda }: LocalRegion): Used {
  const stream = (name: string, kind: UsedStream['kind']): UsedStream => ({
    name,
    kind,
    traffic: meter.trafficOf(deployment.streamOf(name)),
  });
  return {
    functions: deployment
      .usage()
      .map((fn) => ({ ...fn, callees: meter.calleesOf(fn.name), sandboxes: lambda.pids(fn.name).length })),
    streams: [
      ...plan.inputs.map(({ name, kind }) => stream(name, kind === 'shuffle' ? kind : 'input')),
      ...streamOutputs(plan).map((name) => stream(name, 'output')),
    ],
  };
}

/** What one deployment used between two readings. */
export function usedBetween(before: Used, after: Used): Used {
  const functions = after.functions.map((fn, at): UsedFunction => {
    const { usage = NO_USAGE, callees = {} } = before.functions[at] ?? {};
    const calls = Object.entries(fn.callees).map(([name, count]) => [name, count - (callees[name] ?? 0)]);
    return { ...fn, usage: addUsage(fn.usage, usage, -1), callees: Object.fromEntries(calls) };
  });
  const streams = after.streams.map((stream, at) => ({
    ...stream,
    traffic: addTraffic(stream.traffic, before.streams[at]?.traffic ?? NO_TRAFFIC, -1),
  }));
  return { functions, streams };
}
