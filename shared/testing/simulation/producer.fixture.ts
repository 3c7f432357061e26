// What a simulated job is sent. An event is a value with a `key`, a `time`, a `kind` and its number, `event`.
import { KEYS, MINUTE, pickWeighted, STARTED_AT } from './values.fixture.ts';

/** The furthest that a straggler is behind its input's `maxDelay`. */
const MAX_STRAGGLE_MS = 3 * MINUTE;

/**
 * Each kind of event. `fields` adds to an ordinary event, which is within `maxDelay` of the clock and so is never late.
 * `handle` runs after all of the input's other consumers. A kind with a `letter` must become a dead letter for that
 * reason, and have no other effect.
 */
export const EVENT_KINDS = {
  ordinary: { weight: 15 },
  poison: {
    weight: 2,
    letter: 'handler',
    handle: () => {
      throw new Error('Poison.');
    },
  },
  flaky: { weight: 1, handle: (event, tries) => tries.failOnce(event.id) },
  /** It is at most `behindMs` behind the watermark, so a window with more `allowedLateness` is sure to take it. */
  straggler: {
    weight: 4,
    fields: ({ now, input, drawTime }) => {
      const earliestOnTime = now - input.maxDelayMs;
      const time = drawTime(earliestOnTime, MAX_STRAGGLE_MS);
      return { time, behindMs: earliestOnTime - time };
    },
  },
  /** The event just before it in its shard has moved that lane to `watermark`, which is past all of its windows. */
  late: {
    weight: 1,
    followsOrdinary: true,
    fields: ({ previous, input, drawTime }) => ({
      time: drawTime(STARTED_AT - 60 * MINUTE, 10 * MINUTE),
      watermark: previous.time - input.maxDelayMs,
    }),
  },
};

export class Producer {
  /** By input: its values, and the text of its records that are not JSON. */
  sent = new Map();
  events = 0;
  #random;
  #nodes;
  #times = new Set();

  constructor(random, { nodes }) {
    this.#random = random;
    this.#nodes = nodes;
    for (const { name } of nodes) this.sent.set(name, { values: [], garbled: [] });
  }

  /** Fills the bootstrap inputs. */
  async putTables(home) {
    for (const { name, table } of this.#nodes) if (table) await home.put(name, table);
  }

  /** `homeOf` gives the harness that a key's events go to. A key with no home sends nothing. */
  async putEvents(homeOf) {
    const random = this.#random;
    const inputs = this.#nodes.filter(({ operator }) => operator === 'input');
    for (let count = random.between(1, 10); count > 0; count--) {
      const [input, key] = [random.pick(inputs), random.pick(KEYS)];
      // Before operators have a watermark, only a value's own lane can tell that it is late.
      const kind = this.events === 0 && random.chance(0.7) ? 'late' : pickWeighted(random, EVENT_KINDS);
      const home = homeOf(key);
      if (home === undefined) continue;
      if (EVENT_KINDS[kind].followsOrdinary) await this.#putEvent(home, input, key, 'ordinary');
      await this.#putEvent(home, input, key, kind);
    }
    const home = homeOf(KEYS[0]);
    if (home && random.chance(0.2)) await this.#putGarbled(home, random.pick(inputs));
  }

  async putBroadcasts(home) {
    for (const { name } of this.#nodes.filter(({ operator }) => operator === 'broadcast')) {
      const { values } = this.sent.get(name);
      values.push(values.length);
      await home.put(name, values.slice(-1));
    }
  }

  async #putEvent(home, input, key, kind) {
    const { values } = this.sent.get(input.name);
    const now = home.world.time;
    const drawTime = (latest, spanMs) => this.#drawTime(input, latest, spanMs);
    const event = {
      id: `e${this.events}`,
      n: this.#random.between(0, 9999),
      lane: input.name,
      event: this.events++,
      kind,
      key,
      time: drawTime(now, input.maxDelayMs),
      ...EVENT_KINDS[kind].fields?.({ now, input, drawTime, previous: values.at(-1) }),
    };
    values.push(event);
    await home.put(input.name, [event], { partitionKey: key });
  }

  async #putGarbled(home, { name }) {
    const { garbled } = this.sent.get(name);
    garbled.push(`{ garbled ${garbled.length}`);
    await home.put(name, [Buffer.from(garbled.at(-1))]);
  }

  /** An input's times are either coarse, so that they tie and fall on windows' edges, or all different. */
  #drawTime({ tickMs }, latest, spanMs) {
    if (tickMs) return latest - this.#random.between(0, spanMs / tickMs) * tickMs;
    for (;;) {
      const time = latest - this.#random.between(0, spanMs);
      if (this.#times.has(time)) continue;
      this.#times.add(time);
      return time;
    }
  }
}
