// What the console's page is sent. Any string may be a record's, so the page shows them all as text.

/** What the console's own process knows without reading the job, so it answers even while AWS does not. */
export interface Health {
  /** `'hung'` is a call of a group that goes on and on, and `'waiting'` is a read of the job that does. */
  readonly phase: 'starting' | 'reloading' | 'running' | 'hung' | 'waiting';
  readonly explanation?: string;
}

export interface Snapshot {
  readonly job: string;
  /** Absent for the job of `millrace dev`. */
  readonly deployedAs?: string;
  /** The endpoint of the AWS services. Empty if it is AWS's own. */
  readonly endpoint: string;
  /** When the job was read. */
  readonly at: number;
  /** How long the page waits before it asks again. */
  readonly refreshMs: number;
  /** Changes whenever the job's state may have. */
  readonly commit: string;
  readonly condition: 'running' | 'behind' | 'paused' | 'stuck' | 'needs attention' | 'destroyed';
  /** Each may have several lines. */
  readonly problems: readonly string[];
  /** Things to know that need no action, such as a past rewind. */
  readonly notices: readonly string[];
  readonly graph: Graph;
  /** Absent for a deployed job, whose records the console would have to read in order to count them. */
  readonly throughput?: Throughput;
  readonly watermark: string;
  /** What holds the watermark back, and what waits for it. */
  readonly why: readonly string[];
  readonly groups: readonly Readonly<Record<'name' | 'lag' | 'watermark' | 'nextToFire' | 'lastCommit', string>>[];
  readonly outputTabs: readonly OutputTab[];
  /** The last records of every output, newest first. */
  readonly outputs: readonly OutputRow[];
  /** A command that feeds the job. Absent once it has had a record, and for a deployed job. */
  readonly sendCommand?: string;
  readonly states: readonly NamedState[];
  /** The windows that can be read while they are open. */
  readonly windows: readonly NamedState[];
  /** Newest first. */
  readonly restorePoints: readonly PointRow[];
  readonly restoreAdvice: Advice;
  /** Such as "3" or "1,000+". */
  readonly deadLetterCount: string;
  /** Newest first. */
  readonly deadLetters: readonly LetterRow[];
  readonly letterAdvice: readonly Advice[];
}

export interface Advice {
  readonly text: string;
  readonly command?: string;
}

export interface NamedState {
  readonly name: string;
  readonly kind: string;
}

export interface Graph {
  readonly nodes: readonly GraphBox[];
  readonly edges: readonly (readonly [from: string, to: string])[];
  /** Says what the box with the role `'code'` stands for, if there is one. */
  readonly legend?: string;
}

export interface GraphBox {
  readonly id: string;
  /** `'code'` stands for links that only the job's code knows, so its edges are possible rather than certain. */
  readonly role: 'input' | 'step' | 'stateful' | 'output' | 'code';
  /** Such as `window` or `map`. */
  readonly kind: string;
  readonly name?: string;
}

export interface Throughput {
  /** Records in each of the last seconds, oldest first. */
  readonly seconds: readonly { readonly in: number; readonly out: number }[];
  /** Records since the start, by input or output. */
  readonly totals: Readonly<Record<string, number>>;
}

export interface OutputTab {
  readonly name: string;
  /** Why the output shows no records, or only some. */
  readonly note?: string;
}

export interface OutputRow {
  readonly id: string;
  readonly output: string;
  readonly at: number;
  readonly text: string;
  /** Absent if the record is shown as its text. */
  readonly cells?: readonly Cell[];
}

export interface Cell {
  readonly column: string;
  readonly text: string;
  readonly isNumber: boolean;
}

export interface PointRow {
  readonly time: string;
  readonly age: string;
  readonly made: string;
}

export interface LetterRow {
  readonly id: string;
  readonly input: string;
  readonly reason: string;
  readonly message: string;
  readonly at: number;
  readonly text: string;
  readonly canRedrive: boolean;
}

export interface Failure {
  readonly error: string;
}

/** The answer to a look-up. `text` is absent if nothing is stored, and `windows` unless a window was asked for. */
export type Answer =
  { readonly text?: string; readonly isCut: boolean; readonly windows?: readonly (readonly Cell[])[] } | Failure;
