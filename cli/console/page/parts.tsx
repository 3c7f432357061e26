// Small elements that several cards use.

import type { ComponentChildren, JSX } from 'preact';
import type { Advice, Cell } from '../model.ts';

/** A time in the browser's zone, with its date unless that is today's. */
export function Time({ at }: { at: number }): JSX.Element {
  const date = new Date(at);
  const isToday = date.toDateString() === new Date().toDateString();
  const day = isToday ? '' : `${date.toLocaleDateString('en-GB', { day: 'numeric', month: 'short' })} `;
  return (
    <time dateTime={date.toISOString()} title={date.toISOString()}>
      {day + date.toLocaleTimeString('en-GB')}
    </time>
  );
}

/** Text that wraps only at its spaces. A browser would also break a date or an option at its hyphens. */
export function Words({ text }: { text: string }): JSX.Element {
  const parts = text.split(/( )/);
  return (
    <>
      {parts.map((part, position) =>
        part === ' ' ? (
          part
        ) : (
          <span class="word" key={position}>
            {part}
          </span>
        ),
      )}
    </>
  );
}

export function Suggestion({ text, command }: Advice): JSX.Element {
  return (
    <p class="advice">
      {text}{' '}
      {command && (
        <code>
          <Words text={command} />
        </code>
      )}
    </p>
  );
}

interface TableProps {
  readonly headings: readonly string[];
  /** The headings of the columns that hold numbers. */
  readonly numeric?: ReadonlySet<string>;
  readonly children: ComponentChildren;
}

export function Table({ headings, numeric, children }: TableProps): JSX.Element {
  return (
    <div class="scrolls">
      <table>
        <thead>
          <tr>
            {headings.map((heading, position) => (
              <th class={numeric?.has(heading) ? 'number' : undefined} title={heading} key={position}>
                {heading}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

export interface Columns {
  readonly names: readonly string[];
  readonly numeric: ReadonlySet<string>;
}

/** Every column that some row has, in the order in which they are first met. */
export function columnsOf(rows: readonly (readonly Cell[])[]): Columns {
  const cells = rows.flat();
  const names = [...new Set(cells.map(({ column }) => column))];
  return { names, numeric: new Set(cells.filter(({ isNumber }) => isNumber).map(({ column }) => column)) };
}

export function Cells({ cells, columns }: { cells: readonly Cell[]; columns: Columns }): JSX.Element {
  return (
    <>
      {columns.names.map((name) => {
        // A field "a.b" and a field "b" of "a" share a column.
        const text = cells.flatMap((cell) => (cell.column === name ? cell.text : [])).join(', ');
        return (
          <td class={columns.numeric.has(name) ? 'number' : undefined} title={text} key={name}>
            {text}
          </td>
        );
      })}
    </>
  );
}
