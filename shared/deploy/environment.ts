import type { Plan } from '../plan/plan.ts';
import { canColocate, type Deployment, type FunctionSpec, runsModule } from './wiring.ts';

type Variables = Readonly<Record<string, string | undefined>>;

/** Lambda allows 4 KB of variables, so the plan travels in the bundle. Stream names may be CloudFormation tokens. */
export function environmentOf(deployment: Deployment, spec: FunctionSpec): Record<string, string> {
  const { name, streams, destinations, flushEveryMs, regions, isColocated } = deployment;
  if (['coordinator', 'materializer', 'standby'].includes(spec.role)) return { MILLRACE_NAME: name };
  return {
    MILLRACE_NAME: name,
    MILLRACE_STREAMS: listOf(streams),
    MILLRACE_FLUSH_EVERY_MS: String(flushEveryMs),
    ...(destinations && runsModule(spec.role) && { MILLRACE_OUTPUTS: JSON.stringify(destinations) }),
    ...(isColocated && { MILLRACE_COLOCATED: 'true' }),
    ...(spec.group !== undefined && { MILLRACE_GROUP: spec.group }),
    ...(spec.destination !== undefined && { MILLRACE_DESTINATION: spec.destination }),
    ...(regions && {
      MILLRACE_REGION: regions.self,
      MILLRACE_REGIONS: regions.all.join(','),
      MILLRACE_ORIGINS: listOf(regions.origins),
      MILLRACE_TICKER_RECORDS: String(regions.tickerRecords),
    }),
  };
}

export function deploymentFrom(variables: Variables, plan: Plan): Deployment {
  const self = variables.MILLRACE_REGION;
  return {
    name: requiredVariable(variables, 'MILLRACE_NAME'),
    plan,
    streams: recordOf(requiredVariable(variables, 'MILLRACE_STREAMS')),
    ...(variables.MILLRACE_OUTPUTS !== undefined && { destinations: JSON.parse(variables.MILLRACE_OUTPUTS) }),
    flushEveryMs: Number(requiredVariable(variables, 'MILLRACE_FLUSH_EVERY_MS')),
    // A deploy replaces a function's code and its variables in two steps, so they may be of different plans.
    ...(variables.MILLRACE_COLOCATED !== undefined && canColocate(plan) && { isColocated: true }),
    ...(self !== undefined && {
      regions: {
        self,
        all: requiredVariable(variables, 'MILLRACE_REGIONS').split(','),
        origins: recordOf(requiredVariable(variables, 'MILLRACE_ORIGINS')),
        tickerRecords: Number(requiredVariable(variables, 'MILLRACE_TICKER_RECORDS')),
      },
    }),
  };
}

function listOf(streams: Readonly<Record<string, string>>): string {
  return Object.entries(streams)
    .map(([name, stream]) => `${name}=${stream}`)
    .join(',');
}

function recordOf(list: string): Record<string, string> {
  return Object.fromEntries(list.split(',').map((pair) => pair.split('=')));
}

/** The variable that tells `millrace/client` which deployment of a job to read. */
export function clientVariable(job: string): string {
  return `MILLRACE_JOB_${job.replace(/[^A-Za-z0-9]/g, (character) => `_${character.charCodeAt(0).toString(16)}`)}`;
}

export function requiredVariable(variables: Variables, name: `MILLRACE_${string}`): string {
  const value = variables[name];
  if (value === undefined) throw new Error(`The variable ${name} is not set. Deploy this function with StreamJob.`);
  return value;
}
