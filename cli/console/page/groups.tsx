import type { JSX } from 'preact';
import type { Snapshot } from '../model.ts';
import { Table, Words } from './parts.tsx';

export function Groups({ groups, why }: Snapshot): JSX.Element {
  return (
    <>
      <Table headings={['group', 'lag', 'watermark', 'next to fire', 'last commit']}>
        {groups.map(({ name, lag, watermark, nextToFire, lastCommit }) => (
          <tr key={name}>
            <th scope="row" title={name}>
              {name}
            </th>
            <td>{lag}</td>
            <td>{watermark}</td>
            <td class="wraps" title={nextToFire}>
              <Words text={nextToFire} />
            </td>
            <td>{lastCommit}</td>
          </tr>
        ))}
      </Table>
      <p class="why">
        <Words text={why.join(' ')} />
      </p>
    </>
  );
}
