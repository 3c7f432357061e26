import { DefinitionError } from '../errors/errors.ts';
import { checkChoice, checkOptions } from './checks.ts';
import { type Duration, signedDuration } from './duration.ts';
import { MIN_DEFAULT_BUCKET_MS } from './windows.ts';

/** Options of `join`. A pair matches when `right.time - left.time` is from `from` to `to`, both included. */
export interface JoinOptions {
  /** The earliest that a right value may be, relative to the left one. It may be negative, as in `'-5m'`. */
  readonly from: Duration;
  /** The latest that a right value may be, relative to the left one. */
  readonly to: Duration;
  /** `'left'` also yields `{ left }` alone, once no match for it can come. By default only pairs are yielded. */
  readonly outer?: 'left';
}

export interface JoinDefinition {
  readonly kind: 'join';
  readonly name: string;
  readonly fromMs: number;
  readonly toMs: number;
  readonly outer: boolean;
  readonly bucketMs: number;
}

export function defineJoin(name: string, options: JoinOptions): JoinDefinition {
  const owner = `Join "${name}"`;
  checkOptions(options, ['from', 'to', 'outer'], owner);
  const fromMs = signedDuration(options.from, `${owner}: from`);
  const toMs = signedDuration(options.to, `${owner}: to`);
  if (fromMs > toMs) {
    throw new DefinitionError(
      `${owner} has from ('${options.from}') after to ('${options.to}'), so nothing can match. Swap them.`,
    );
  }
  return {
    kind: 'join',
    name,
    fromMs,
    toMs,
    outer: isOuter(options, owner),
    bucketMs: Math.max(MIN_DEFAULT_BUCKET_MS, toMs - fromMs),
  };
}

/** Options of `joinAsOf`. */
export interface AsOfJoinOptions {
  /** `'left'` yields `{ left }` alone for a value that has no version. By default such a value yields nothing. */
  readonly outer?: 'left';
}

export interface AsOfJoinDefinition {
  readonly kind: 'joinAsOf';
  readonly name: string;
  readonly outer: boolean;
}

export function defineAsOfJoin(name: string, options: AsOfJoinOptions): AsOfJoinDefinition {
  const owner = `Join "${name}"`;
  checkOptions(options, ['outer'], owner);
  return { kind: 'joinAsOf', name, outer: isOuter(options, owner) };
}

function isOuter({ outer }: AsOfJoinOptions, owner: string): boolean {
  return checkChoice(outer, ['left', undefined], `${owner}: outer`) === 'left';
}
