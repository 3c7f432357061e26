import { Token } from 'aws-cdk-lib';
import { streamNames } from '../shared/deploy/wiring.ts';
import { DefinitionError, show } from '../shared/errors/errors.ts';
import type { Plan } from '../shared/plan/plan.ts';
import type { StreamJobProps } from './props.ts';

/** The shards of each provisioned stream, by the name of its input, output or `keyBy`. Any other is on demand. */
export type ShardCounts = ReadonlyMap<string, number>;

type StreamProps = Pick<StreamJobProps, 'shards' | 'streams' | 'regions'> & { readonly destinations: object };

export function shardCounts(props: StreamProps, plan: Plan, owner: string): ShardCounts {
  const { shards } = props;
  if (shards === undefined) return new Map();
  const created = namesWithCreatedStreams(props, plan);
  if (typeof shards === 'number') {
    checkCount(shards, `${owner}: shards`);
    if (created.length > 0) return new Map(created.map((name) => [name, shards]));
    throw new DefinitionError(
      `${owner} has shards, but creates no stream, since streams gives them all. Remove shards, and set the count ` +
        'where each stream is defined.',
    );
  }
  if (!isPlainRecord(shards)) {
    throw new DefinitionError(
      `${owner}: shards is ${show(shards)}. Give a number for every created stream, or a record of numbers by name.`,
    );
  }
  const given = Object.entries(shards).filter(([, count]) => count !== undefined);
  for (const [name, count] of given) {
    if (Object.hasOwn(props.destinations, name)) {
      throw new DefinitionError(`${owner}: shards has "${name}", which has a destination and so no stream. Remove it.`);
    }
    checkName(name, created, plan, owner);
    checkCount(count, `${owner}: shards.${name}`);
  }
  return new Map(given);
}

/** With regions, an input has a merged stream that is created even if its own is given. */
function namesWithCreatedStreams({ streams, destinations, regions }: StreamProps, plan: Plan): string[] {
  const given = new Map(Object.entries(streams ?? {}));
  const merged = regions ? plan.inputs.filter(({ kind }) => kind === 'stream').map(({ name }) => name) : [];
  return streamNames(plan, destinations).filter((name) => given.get(name) === undefined || merged.includes(name));
}

function isPlainRecord(value: unknown): boolean {
  return typeof value === 'object' && value !== null && !(Symbol.iterator in value);
}

function checkName(name: string, created: readonly string[], plan: Plan, owner: string): void {
  if (created.includes(name)) return;
  const what = `${owner}: shards has ${show(name)}`;
  if (streamNames(plan).includes(name)) {
    throw new DefinitionError(
      `${what}, but that stream is given in streams, so the job does not create it. Remove it from shards, and set ` +
        'the count where the stream is defined.',
    );
  }
  if (plan.outputs.some((output) => output.name === name)) {
    throw new DefinitionError(`${what}, which is a sink and has no stream. Remove it from shards.`);
  }
  const remedy = created.length > 0 ? `Use one of ${created.join(', ')}` : 'Remove shards, as no stream is created';
  throw new DefinitionError(`${what}, but job "${plan.job}" has no input, output or keyBy with that name. ${remedy}.`);
}

function checkCount(count: number, what: string): void {
  const isToken = typeof count === 'number' && Token.isUnresolved(count);
  if (isToken || (Number.isSafeInteger(count) && count > 0)) return;
  throw new DefinitionError(
    `${what} is ${show(count)}. Give a whole number above zero, or leave it out for on demand.`,
  );
}
