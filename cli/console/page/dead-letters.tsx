import type { JSX } from 'preact';
import type { Snapshot } from '../model.ts';
import { Suggestion, Time } from './parts.tsx';

export function DeadLetters({ deadLetters, letterAdvice }: Snapshot): JSX.Element {
  if (deadLetters.length === 0) {
    return <p class="empty">None. A record that can't be handled is kept, and shown here.</p>;
  }
  return (
    <>
      <ol class="letters scrolls">
        {deadLetters.map(({ id, at, input, reason, message, text, canRedrive }) => (
          <li key={`${id}/${at}`}>
            <Time at={at} />
            <span class="pill bad">{reason}</span>
            <div>
              <p>
                <b>{input}</b> {message}
              </p>
              <code>{text}</code>
              <small>
                {canRedrive ? '' : 'cannot be redriven · '}
                <span class="id">{id}</span>
              </small>
            </div>
          </li>
        ))}
      </ol>
      {letterAdvice.map((advice) => (
        <Suggestion {...advice} key={advice.text} />
      ))}
    </>
  );
}
