import type { ValueAccess } from '../../api/handles.ts';
import type { Place } from '../task-store.ts';
import type { StateUser, StoredState } from './stored-state.ts';

export class KeyedValue implements ValueAccess<unknown> {
  readonly #state: StoredState;
  readonly #user: StateUser;
  readonly #place: Place;

  constructor(state: StoredState, user: StateUser) {
    this.#state = state;
    this.#user = user;
    this.#place = [state.definition.name, state.prefixOf(user.key)];
  }

  async get(): Promise<unknown> {
    const stored = await this.#state.host.lookahead.get(this.#place, this.#state.placesOf);
    return this.#state.isLive(stored, this.#user.time) ? this.#state.open(stored) : undefined;
  }

  set(value: unknown): void {
    const state = this.#state;
    this.#user.checkWrite(state.definition);
    state.host.store.put(...this.#place, state.stamp(state.jsonOf(value), this.#user.time));
  }

  delete(): void {
    this.#user.checkWrite(this.#state.definition);
    this.#state.host.store.remove(...this.#place);
  }
}
