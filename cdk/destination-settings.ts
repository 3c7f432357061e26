import { ArnFormat, Stack, Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { streamOutputs } from '../shared/deploy/wiring.ts';
import { DefinitionError, show } from '../shared/errors/errors.ts';
import type { Plan } from '../shared/plan/plan.ts';
import { type BoundDestination, bindDestination } from './destination.ts';
import { foreignPlacement } from './placement.ts';
import type { StreamJobProps } from './props.ts';

/** By output. */
export type DestinationSettings = Readonly<Record<string, BoundDestination>>;

/** A queue and a bus are named with their account, and a bucket's name is global. */
const FOUND_IN = { table: ['account', 'region'], queue: ['region'], eventBus: ['region'], bucket: [] } as const;

export function destinationSettings(
  scope: Construct,
  { destinations = {}, streams = {} }: StreamJobProps,
  plan: Plan,
  owner: string,
): DestinationSettings {
  if (typeof destinations !== 'object' || destinations === null || bindDestination(destinations as never, '')) {
    throw new DefinitionError(`${owner}: destinations must be a record by output, such as { totals: destination }.`);
  }
  const given = Object.entries(destinations).filter(([, destination]) => destination !== undefined);
  const settings = given.map(([output, destination]): [string, BoundDestination] => {
    const what = `${owner}: destinations.${output}`;
    checkIsOutput(output, plan, owner);
    if (new Map(Object.entries(streams)).get(output) !== undefined) {
      throw new DefinitionError(
        `${what} is given, and so is streams.${output}. An output goes to one place. Remove one.`,
      );
    }
    const bound = bindDestination(destination, output);
    if (bound === undefined) {
      throw new DefinitionError(
        `${what} is not a Destination. Wrap it in Destination.table(), .queue(), .bucket() or .eventBus().`,
      );
    }
    checkIsInReach(bound, Stack.of(scope), what);
    return [output, bound];
  });
  return Object.fromEntries(settings);
}

function checkIsOutput(name: string, plan: Plan, owner: string): void {
  const outputs = streamOutputs(plan);
  if (outputs.includes(name)) return;
  const what = `${owner}: destinations has ${show(name)}`;
  if (plan.outputs.some((output) => output.name === name)) {
    throw new DefinitionError(`${what}, which is a sink and does its own writing. Declare it with job.output().`);
  }
  const remedy = outputs.length > 0 ? `Use one of ${outputs.join(', ')}` : 'Declare one with job.output()';
  throw new DefinitionError(`${what}, but job "${plan.job}" has no output with that name. ${remedy}.`);
}

function checkIsInReach({ construct, arn, address }: BoundDestination, stack: Stack, what: string): void {
  // An imported table's `env` is its stack's, whatever its ARN says.
  const place = Token.isUnresolved(arn) ? construct.env : stack.splitArn(arn, ArnFormat.NO_RESOURCE_NAME);
  const foreign = foreignPlacement(place, stack, FOUND_IN[address.kind]);
  if (foreign === undefined) return;
  throw new DefinitionError(`${what} is in ${foreign}. Deploy the job beside it, or write to it from a sink.`);
}
