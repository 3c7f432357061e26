import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { OutputRow, Snapshot } from '../model.ts';
import { Cells, columnsOf, Suggestion, Table, Time } from './parts.tsx';

export function Outputs({ outputTabs, outputs, sendCommand }: Snapshot): JSX.Element {
  const [chosen, setChosen] = useState<string>();
  const rowsOf = (name: string): OutputRow[] => outputs.filter(({ output }) => output === name);
  const tab =
    outputTabs.find(({ name }) => name === chosen) ??
    outputTabs.find(({ name }) => rowsOf(name).length > 0) ??
    outputTabs[0];
  const rows = tab ? rowsOf(tab.name) : [];
  return (
    <>
      <div class="tabs">
        {outputTabs.map(({ name }) => (
          <button
            type="button"
            aria-pressed={name === tab?.name}
            title={name}
            onClick={() => setChosen(name)}
            key={name}
          >
            {name}
          </button>
        ))}
      </div>
      {rows.length > 0 && <Records rows={rows} />}
      {rows.length > 0 && tab?.note && <p class="why">{tab.note}</p>}
      {rows.length === 0 && (
        <p class="empty">{tab ? (tab.note ?? 'Nothing has been written yet.') : 'This job has no output.'}</p>
      )}
      {sendCommand && <Suggestion text="To send the job some records:" command={sendCommand} />}
    </>
  );
}

function Records({ rows }: { rows: readonly OutputRow[] }): JSX.Element {
  // The oldest rows order the columns, so that a new record never moves them.
  const columns = columnsOf(rows.toReversed().map(({ cells = [] }) => cells));
  const names = columns.names.length > 0 ? columns.names : ['record'];
  return (
    <Table headings={['written', ...names]} numeric={columns.numeric}>
      {rows.map(({ id, at, text, cells }) => (
        <tr key={id}>
          <td>
            <Time at={at} />
          </td>
          {cells ? (
            <Cells cells={cells} columns={columns} />
          ) : (
            <td class="whole-record" colSpan={names.length}>
              {text}
            </td>
          )}
        </tr>
      ))}
    </Table>
  );
}
