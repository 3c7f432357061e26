import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Answer, Cell, NamedState, Snapshot } from '../model.ts';
import { ask } from './ask.ts';
import { Cells, columnsOf, Table, Time } from './parts.tsx';

interface Question {
  readonly state: NamedState;
  readonly key: string;
}

interface Reply {
  readonly question: Question;
  readonly answer: Answer;
  /** The job's commit when the question was put. */
  readonly commit: string;
  readonly at: number;
}

export function LookUp({ snapshot, isCurrent }: { snapshot: Snapshot; isCurrent: boolean }): JSX.Element {
  const { states, windows, commit, deployedAs } = snapshot;
  const choices = [...states, ...windows];
  const [name, setName] = useState<string>();
  const [key, setKey] = useState('');
  const [submitted, setSubmitted] = useState<Question>();
  const state = choices.find((choice) => choice.name === name) ?? choices[0];
  // An answer is never shown beside another state or key, nor while the job can't be read.
  const question = isCurrent && submitted?.state.name === state?.name && submitted?.key === key ? submitted : undefined;
  // Reading a window invokes its group's function, which a deployed job needs for its records.
  const followsCommits = !(deployedAs && state?.kind === 'window');
  const reply = useReply(question, commit, followsCommits);
  if (state === undefined) return <p class="empty">This job has no state or aggregating window to look up.</p>;

  return (
    <>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          setName(state.name);
          setSubmitted({ state, key });
        }}
      >
        <select
          aria-label="State or window"
          value={state.name}
          onChange={(event) => setName(event.currentTarget.value)}
        >
          <Choices label="State" choices={states} />
          <Choices label="Open windows" choices={windows} />
        </select>
        <input
          aria-label="Key"
          placeholder="key"
          autocomplete="off"
          value={key}
          onInput={(event) => setKey(event.currentTarget.value)}
        />
        <button type="submit">Look up</button>
      </form>
      <div class="answer">
        {reply ? (
          <Shown answer={reply.answer} />
        ) : (
          <p class="empty">{question ? 'Reading…' : 'Choose a state or a window, and give a key.'}</p>
        )}
      </div>
      {reply && (
        <p class="why">
          Read at <Time at={reply.at} />. {followsCommits && 'It is read again after each commit.'}
          {!followsCommits && reply.commit !== commit && <b>The job has committed since, so look it up again.</b>}
        </p>
      )}
    </>
  );
}

/** Puts the question, one request at a time, until the reply is to that question and, if asked for, to that commit. */
function useReply(question: Question | undefined, commit: string, followsCommits: boolean): Reply | undefined {
  const [last, setLast] = useState<Reply>();
  const [asking, setAsking] = useState<Question>();
  const reply = last?.question === question ? last : undefined;
  const isDue = reply === undefined || (followsCommits && reply.commit !== commit);
  useEffect(() => {
    if (question === undefined) return setLast(undefined);
    if (!isDue || asking === question) return;
    setAsking(question);
    void ask<Answer>(pathOf(question)).then((answer) => {
      setLast({ question, answer, commit, at: Date.now() });
      setAsking((current) => (current === question ? undefined : current));
    });
  }, [question, isDue, asking]);
  return reply;
}

function pathOf({ state: { name, kind }, key }: Question): string {
  const isWholeStore = key === '' && kind === 'shared';
  return `/api/state?${new URLSearchParams(isWholeStore ? { state: name } : { state: name, key })}`;
}

function Choices({ label, choices }: { label: string; choices: readonly NamedState[] }): JSX.Element | null {
  if (choices.length === 0) return null;
  return (
    <optgroup label={label}>
      {choices.map(({ name }) => (
        <option key={name}>{name}</option>
      ))}
    </optgroup>
  );
}

function Shown({ answer }: { answer: Answer }): JSX.Element {
  if ('error' in answer) return <p class="problem">{answer.error}</p>;
  const { text, windows, isCut } = answer;
  if (windows?.length === 0) return <p class="empty">That key has no open window.</p>;
  if (!windows && text === undefined) return <p class="empty">Nothing is stored for that key.</p>;
  return (
    <>
      {windows ? <Windows windows={windows} /> : <pre class="scrolls">{text}</pre>}
      {isCut && <p class="why">These are only the first entries. "millrace get" prints more.</p>}
    </>
  );
}

function Windows({ windows }: { windows: readonly (readonly Cell[])[] }): JSX.Element {
  const columns = columnsOf(windows);
  return (
    <Table headings={columns.names} numeric={columns.numeric}>
      {windows.map((cells, position) => (
        <tr key={position}>
          <Cells cells={cells} columns={columns} />
        </tr>
      ))}
    </Table>
  );
}
