import type { JobReader } from '../../shared/client/job-reader.ts';
import { MAX_COUNTED_LETTERS } from '../../shared/client/status.ts';
import { errorText } from '../../shared/errors/describe-error.ts';
import { DEAD_LETTERS, type DeadLetter } from '../../shared/formats/dead-letter.ts';
import { numberAt, numberKey } from '../../shared/formats/state-keys.ts';
import { MAX_TIME } from '../../shared/formats/times.ts';
import type { TaskStore } from '../../shared/lsm/task-store.ts';
import type { JobAddress } from '../deployed/find-job.ts';
import { clipped, grouped } from '../terminal/text.ts';
import { suggestedCommand } from './commands.ts';
import type { Advice, LetterRow } from './model.ts';
import { SHOWN_CHARACTERS } from './recent-outputs.ts';

const LETTERS_SHOWN = 50;

type Entry = [key: string, json: string];

/** The job's newest dead letters, newest first. The cost grows only with the logarithm of how many it has. */
export async function newestLetters(reader: JobReader): Promise<LetterRow[]> {
  const entries: Entry[] = [];
  for (const task of await reader.tasks()) {
    const newest = reader.pagesOf(task, async ({ store }) => ({ values: await newestEntries(store) }));
    for await (const entry of newest) entries.push(entry);
  }
  entries.sort(([a], [b]) => (a < b ? 1 : -1));
  return entries.slice(0, LETTERS_SHOWN).map(([, json]) => rowOf(JSON.parse(json)));
}

/** The list and the count are read at different moments, so the list decides wherever it is whole. */
export function letterCount({ length }: readonly LetterRow[], counted: number): string {
  const count = length < LETTERS_SHOWN ? length : Math.max(length, counted);
  return grouped(count) + (count === MAX_COUNTED_LETTERS ? '+' : '');
}

/** Offers each command only if some letter on show can take it. */
export function adviceOnLetters(letters: readonly LetterRow[], address: JobAddress): Advice[] {
  const advice: Advice[] = [];
  const advise = (text: string, options: string): void => {
    advice.push({ text, command: suggestedCommand(address, 'dead-letters', options) });
  };
  if (letters.some(({ canRedrive }) => canRedrive)) advise('After a fix, have the job handle them again:', '--redrive');
  if (letters.some(({ reason }) => reason === 'late')) {
    advise('A late record cannot be redriven, since its window has closed. To delete those:', '--reason late --delete');
  }
  if (letters.some(({ reason, canRedrive }) => !canRedrive && reason !== 'late')) {
    advise('A letter that keeps too little of its record cannot be redriven. To delete one:', '--id ID --delete');
  }
  return advice;
}

/** Letters' keys begin with their time, and a store scans only forwards, so the time to start from is found by bisection. */
async function newestEntries(store: TaskStore): Promise<Entry[]> {
  const oldest = await firstEntries(store, '');
  const [[firstKey] = []] = oldest;
  if (firstKey === undefined || oldest.length < LETTERS_SHOWN) return oldest;
  // There are always enough letters from `early` on, and too few from `late` on.
  let [early, late] = [numberAt(firstKey), MAX_TIME];
  while (late - early > 1) {
    const middle = Math.floor((early + late) / 2);
    if ((await firstEntries(store, numberKey(middle))).length === LETTERS_SHOWN) early = middle;
    else late = middle;
  }
  // A whole batch of letters may share that one millisecond.
  const newest: Entry[] = [];
  for await (const entry of store.scan(DEAD_LETTERS, numberKey(early))) {
    if (newest.push(entry) > LETTERS_SHOWN) newest.shift();
  }
  return newest;
}

async function firstEntries(store: TaskStore, from: string): Promise<Entry[]> {
  const entries: Entry[] = [];
  for await (const entry of store.scan(DEAD_LETTERS, from)) if (entries.push(entry) === LETTERS_SHOWN) break;
  return entries;
}

function rowOf(letter: DeadLetter): LetterRow {
  const { id, input, reason, at, text, base64 = '', final } = letter;
  const shown = clipped(text ?? `base64: ${base64}`, SHOWN_CHARACTERS);
  return { id, input, reason, message: errorText(letter), at, text: shown, canRedrive: !final };
}
