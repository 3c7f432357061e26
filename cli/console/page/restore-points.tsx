import type { JSX } from 'preact';
import type { Snapshot } from '../model.ts';
import { Suggestion, Table } from './parts.tsx';

export function RestorePoints({ restorePoints, restoreAdvice }: Snapshot): JSX.Element {
  if (restorePoints.length === 0) return <p class="empty">{restoreAdvice.text}</p>;
  return (
    <>
      <Table headings={['time', 'age', 'made']}>
        {restorePoints.map(({ time, age, made }) => (
          <tr key={time}>
            <td>{time}</td>
            <td>{age}</td>
            <td class="wraps">{made}</td>
          </tr>
        ))}
      </Table>
      <Suggestion {...restoreAdvice} />
    </>
  );
}
