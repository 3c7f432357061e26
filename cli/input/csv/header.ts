import { isUtf8 } from 'node:buffer';
import { show } from '../../../shared/errors/errors.ts';
import { counted } from '../../terminal/text.ts';
import { TEXT_ADVICE } from '../format.ts';
import { isFilled } from './cells.ts';
import { hasValue, isValue, type Layout } from './layout.ts';

export const SAVE_AS_UTF8 = 'Save the file as "CSV UTF-8".';

/** Each column's name. A column that has none, such as the index that pandas writes, is named after its place. */
export function namesOf({ header }: Layout): string[] {
  return header.texts.map((text, at) => text.trim() || `column${at + 1}`);
}

/** Why the header can't name the rows' values. A guess would put wrong names on every record, or drop one. */
export function headerProblemOf(layout: Layout): string | undefined {
  const { row, texts } = layout.header;
  if (!isUtf8(row.source)) return `its header, at line ${row.line}, is not UTF-8. ${SAVE_AS_UTF8}`;
  const above = problemAboveHeader(layout);
  if (above !== undefined) return above;
  const value = texts.find(isValue);
  if (value !== undefined) {
    return (
      `line ${row.line} should name the columns, but has the value ${show(value)}. ` +
      `Add a header row, or delete the lines above it. ${TEXT_ADVICE}`
    );
  }
  const names = namesOf(layout);
  const repeated = names.find((name, at) => names.indexOf(name) !== at);
  if (repeated === undefined) return undefined;
  return `its header, at line ${row.line}, names two columns ${show(repeated)}. Rename one.`;
}

/** Tells of the rows that are left out as a title, in case they were none. */
export function titleWarningOf({ title, header }: Layout): string | undefined {
  if (title.length === 0) return undefined;
  return `its header is at line ${header.row.line}, so ${counted(title.length, 'row')} above that will be left out.`;
}

/** The last row of what seems a title may be the true header, with a name missing or a quote open. */
function problemAboveHeader({ title, header, body, usualWidth, separator }: Layout): string | undefined {
  const { row, texts } = title.at(-1) ?? {};
  if (row === undefined || texts === undefined) return undefined;
  const isPlainlyHeader = !hasValue(header) && body.some(hasValue);
  if (isPlainlyHeader) return undefined;
  if (row.cells === undefined) return `a quote at line ${row.line} is never closed. Close it.`;
  const names = texts.filter(isFilled).length;
  if (texts.some(isValue) || row.line + 1 < header.row.line) return undefined;
  // One column of lists, such as Action|Drama, looks like a table under a title.
  const mayHeadLists = texts.length === 1 && (separator === '|' || separator === ';');
  const isPlainlyTitle = names === 1 && isFilled(texts[0] ?? '') && !mayHeadLists;
  if (isPlainlyTitle) return undefined;
  if (mayHeadLists) {
    return (
      `line ${row.line} may be a title, or the header of one column whose values hold "${separator}". ` +
      'If it is a title, delete it. If it is the header, put the line sep=, above it.'
    );
  }
  return (
    `line ${row.line} has ${counted(names, 'name')}, and most rows have ${usualWidth} values. ` +
    'If it is the header, name every column. If it is a title, delete it.'
  );
}
