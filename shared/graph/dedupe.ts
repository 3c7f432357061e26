import { checkFunction, checkOptions } from './checks.ts';
import { type Duration, positiveDuration } from './duration.ts';

/** Options of `dedupe`. */
export interface DedupeOptions {
  /**
   * Two values with the same id are duplicates if their times are less than this apart. A value that is this far behind
   * the watermark is late, because the ids of that time have been forgotten.
   */
  readonly within: Duration;
}

export interface DedupeDefinition {
  readonly kind: 'dedupe';
  readonly name: string;
  readonly idOf: (value: unknown) => unknown;
  readonly withinMs: number;
}

export function defineDedupe(name: string, idOf: DedupeDefinition['idOf'], options: DedupeOptions): DedupeDefinition {
  const owner = `Dedupe "${name}"`;
  checkFunction(idOf, `The id of dedupe "${name}"`);
  checkOptions(options, ['within'], owner);
  return { kind: 'dedupe', name, idOf, withinMs: positiveDuration(options.within, `${owner}: within`) };
}
