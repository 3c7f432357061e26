import { show } from '../api/errors.ts';
import { asUserCode, MAX_NESTING, MAX_VALUE_LENGTH, TooLargeError } from './limits.ts';

/** Why a value would not survive a round trip through JSON, or nothing if it would. */
export function jsonProblem(value: unknown, depth = 0): string | undefined {
  if (typeof value === 'string' || typeof value === 'boolean' || value === null) return undefined;
  if (typeof value === 'number') return Number.isFinite(value) ? undefined : ` is ${value}`;
  if (typeof value !== 'object') return ` is ${typeof value === 'bigint' ? 'a BigInt' : show(value)}`;
  if (depth >= MAX_NESTING) return ` is circular, or nested more than ${MAX_NESTING} deep`;
  if (Array.isArray(value)) {
    for (let at = 0; at < value.length; at++) {
      const problem = jsonProblem(value[at], depth + 1);
      if (problem) return depth < 4 ? `[${at}]${problem}` : problem;
    }
    return undefined;
  }
  const prototype = Object.getPrototypeOf(value);
  // By shape, not identity: under Jest, plain objects come from another realm.
  if (prototype !== null && Object.getPrototypeOf(prototype) !== null) return ` is a ${value.constructor?.name}`;
  for (const name of Object.keys(value)) {
    const field = (value as Record<string, unknown>)[name];
    // A field that is undefined reads back the same when it is left out.
    const problem = field === undefined ? undefined : jsonProblem(field, depth + 1);
    if (problem) return depth < 4 ? `.${name.slice(0, 40)}${problem}` : problem;
  }
  return undefined;
}

/** Refuses what `JSON.stringify` would change in silence. `owner` names where the value was going. */
export function toJson(value: unknown, owner: string): string {
  return asUserCode(() => checkedJson(value, owner));
}

function checkedJson(value: unknown, owner: string): string {
  const problem = jsonProblem(value);
  if (problem) {
    throw new TypeError(
      `${owner} holds only JSON, but value${problem}. Convert it to plain objects, arrays, strings and numbers.`,
    );
  }
  const json = JSON.stringify(value);
  if (json.length > MAX_VALUE_LENGTH) {
    throw new TooLargeError(
      `${owner} was given ${json.length} characters of JSON, and the limit is ${MAX_VALUE_LENGTH}. Spread it over a mapState or a listState.`,
    );
  }
  return json;
}

/** The same text for equal values, whatever the order of their fields. */
export function toCanonicalJson(value: unknown, owner: string): string {
  const json = toJson(value, owner);
  if (!json.includes('{')) return json;
  return JSON.stringify(value, (_name, field) => {
    if (typeof field !== 'object' || field === null || Array.isArray(field)) return field;
    return Object.fromEntries(Object.entries(field).sort(([a], [b]) => (a < b ? -1 : 1)));
  });
}
