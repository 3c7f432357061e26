import { clipped, printable } from '../terminal/text.ts';
import type { Cell } from './model.ts';

/** Records are parsed at every refresh, so a larger one is shown as text. */
const MAX_PARSED_CHARACTERS = 64_000;
const MAX_CELLS = 60;
const CELL_CHARACTERS = 200;

/** The cells of a record. Undefined unless it is JSON that parsing leaves as it is, with every digit of a long number. */
export function cellsOfRecord(text: string): Cell[] | undefined {
  if (text.length > MAX_PARSED_CHARACTERS) return undefined;
  try {
    const value: unknown = JSON.parse(text);
    return JSON.stringify(value) === text ? cellsOf(value) : undefined;
  } catch {
    return undefined;
  }
}

/** An object has a cell for each field, and a field that is an object has one for each of its own, as in `value.count`. */
export function cellsOf(value: unknown): Cell[] {
  if (!hasFields(value)) return [cell('value', value)];
  const cells = Object.entries(value).flatMap(([name, field]) =>
    hasFields(field) ? Object.entries(field).map(([inner, part]) => cell(`${name}.${inner}`, part)) : cell(name, field),
  );
  const rest = cells.length - MAX_CELLS;
  return rest > 0 ? [...cells.slice(0, MAX_CELLS), cell('…', `${rest} more`)] : cells;
}

function hasFields(value: unknown): value is object {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && Object.keys(value).length > 0;
}

function cell(column: string, value: unknown): Cell {
  const text = typeof value === 'string' ? value : String(JSON.stringify(value));
  return { column: shown(column), text: shown(text), isNumber: typeof value === 'number' };
}

function shown(text: string): string {
  return printable(clipped(text, CELL_CHARACTERS));
}
