import { type Stack, Token } from 'aws-cdk-lib';

type Part = 'account' | 'region';

/**
 * Says how a resource lies outside the job's stack, as in "region us-west-2 and the job in eu-west-1". Undefined if it
 * does not in any of these parts, or if that is known only at deploy.
 */
export function foreignPlacement(
  resource: Readonly<Partial<Record<Part, string>>>,
  stack: Stack,
  parts: readonly Part[],
): string | undefined {
  for (const part of parts) {
    const [theirs, ours] = [resource[part], stack[part]];
    if (Token.isUnresolved(theirs) || Token.isUnresolved(ours) || theirs === ours) continue;
    return `${part} ${theirs} and the job in ${ours}`;
  }
  return undefined;
}
