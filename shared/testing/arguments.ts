import { show } from '../errors/errors.ts';
import { MAX_TIME } from '../formats/times.ts';
import type { JobGraph, StateDefinition, StoredDefinition } from '../graph/graph.ts';
import type { InputDefinition } from '../graph/inputs.ts';
import { isS3Url } from '../ports/folder.ts';
import { parseEventTime } from '../time/event-time.ts';

/** A test's clock may be anywhere, so a whole number is taken as it is, however small. */
export function timeOf(time: number | Date | string, what: string): number {
  if (Number.isInteger(time) && Math.abs(time as number) < MAX_TIME) return time as number;
  try {
    return parseEventTime(time);
  } catch {
    throw new TypeError(
      `${what} is ${show(time)}. Give epoch milliseconds, a Date, or ISO 8601 such as 2025-04-03T12:00:00Z.`,
    );
  }
}

export function checkLocalFolder(path: unknown, what: string): void {
  if (typeof path === 'string' && path !== '' && !isS3Url(path)) return;
  throw new TypeError(`${what} is ${show(path)}. Give the path of a folder, since a test reaches no AWS.`);
}

export function nameOf(handle: { readonly name: string } | string): unknown {
  return typeof handle === 'string' ? handle : handle?.name;
}

export function knownName(kind: string, name: unknown, names: Iterable<string>): string {
  const all = [...names];
  const found = all.find((other) => other === name);
  if (found !== undefined) return found;
  throw new Error(`The job has no ${kind} named ${show(name)}. It has ${all.map(show).join(', ') || 'none'}.`);
}

/** `what` names the `kinds` in a message. */
export function knownState<Definition extends StoredDefinition = StateDefinition>(
  { states }: JobGraph,
  what: string,
  state: { readonly name: string } | string,
  kinds: readonly Definition['kind'][],
): Definition {
  const names = [...states.values()].filter(({ kind }) => kinds.includes(kind)).map(({ name }) => name);
  return states.get(knownName(what, nameOf(state), names)) as Definition;
}

export function bytesOf(value: unknown, input: InputDefinition): Uint8Array {
  if (ArrayBuffer.isView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  const text = typeof value === 'string' && input.decode ? value : JSON.stringify(value);
  if (text === undefined) throw new TypeError(`send() to "${input.name}" was given ${show(value)}, which is not JSON.`);
  return Buffer.from(text);
}
