import { type ComponentChildren, type JSX, render } from 'preact';
import { useEffect } from 'preact/hooks';
import type { Snapshot } from '../model.ts';
import { DeadLetters } from './dead-letters.tsx';
import { JobGraph } from './graph.tsx';
import { Groups } from './groups.tsx';
import { LookUp } from './look-up.tsx';
import { Outputs } from './outputs.tsx';
import { Time } from './parts.tsx';
import { useHealth, useSnapshot } from './polling.ts';
import { RestorePoints } from './restore-points.tsx';
import { ThroughputChart } from './throughput.tsx';
import { verdictOf } from './verdict.ts';

function Console(): JSX.Element {
  const reading = useSnapshot();
  const { snapshot } = reading;
  const { badge, tone, problems, isCurrent } = verdictOf(useHealth(), reading);
  useEffect(() => {
    if (snapshot) document.title = `${snapshot.job} · Millrace`;
  }, [snapshot?.job]);
  return (
    <>
      <header>
        <span class="brand">Millrace</span>
        <h1>{snapshot?.job}</h1>
        <span class={`pill ${tone}`} role="status">
          {badge}
        </span>
        {snapshot && !isCurrent && (
          <small>
            last read at <Time at={snapshot.at} />
          </small>
        )}
        {snapshot && <Place {...snapshot} />}
      </header>
      <main class={isCurrent ? undefined : 'outdated'}>
        {problems.map((problem, position) => (
          // A problem's text gives its age, so a key made of the text would announce it anew each second.
          <p class={problem.includes('\n') ? 'problem report' : 'problem'} role="alert" key={position}>
            {problem}
          </p>
        ))}
        {snapshot?.notices.map((notice) => (
          <p class="notice" key={notice}>
            {notice}
          </p>
        ))}
        {snapshot && <Cards snapshot={snapshot} isCurrent={isCurrent} />}
      </main>
    </>
  );
}

function Place({ deployedAs, endpoint }: Snapshot): JSX.Element {
  return (
    <span class="place">
      {deployedAs && (
        <span>
          deployed as <code>{deployedAs}</code>
        </span>
      )}
      {endpoint && (
        <span>
          AWS endpoint <code>{endpoint}</code>
        </span>
      )}
    </span>
  );
}

function Cards({ snapshot, isCurrent }: { snapshot: Snapshot; isCurrent: boolean }): JSX.Element {
  const { graph, throughput } = snapshot;
  return (
    <>
      <Card title="Graph" span="whole">
        <JobGraph graph={graph} totals={throughput?.totals ?? {}} />
      </Card>
      <Card title="Groups" note={`watermark ${snapshot.watermark}`} span={throughput ? 'wide' : 'whole'}>
        <Groups {...snapshot} />
      </Card>
      {throughput && (
        <Card title="Throughput" note="the last minute" span="narrow">
          <ThroughputChart seconds={throughput.seconds} />
        </Card>
      )}
      <Card title="Outputs" note="newest first" span="whole">
        <Outputs {...snapshot} />
      </Card>
      <Card title="State and open windows" span="major">
        <LookUp snapshot={snapshot} isCurrent={isCurrent} />
      </Card>
      <Card title="Restore points" span="minor">
        <RestorePoints {...snapshot} />
      </Card>
      <Card title="Dead letters" note={lettersNote(snapshot)} span="whole">
        <DeadLetters {...snapshot} />
      </Card>
    </>
  );
}

function lettersNote({ deadLetterCount, deadLetters: { length } }: Snapshot): string | undefined {
  if (length === 0) return undefined;
  return `${deadLetterCount} kept${deadLetterCount === String(length) ? '' : `, newest ${length} shown`}`;
}

interface CardProps {
  readonly title: string;
  readonly note?: string;
  /** `wide` shares a row with `narrow`, and `major` with `minor`. */
  readonly span: 'whole' | 'wide' | 'narrow' | 'major' | 'minor';
  readonly children: ComponentChildren;
}

function Card({ title, note, span, children }: CardProps): JSX.Element {
  return (
    <section class={span} aria-label={title}>
      <h2>
        {title} <small>{note}</small>
      </h2>
      {children}
    </section>
  );
}

render(<Console />, document.body);
