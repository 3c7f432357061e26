import type { Deployment } from '../deploy/wiring.ts';
import type { StateLayout } from '../plan/layout.ts';
import type { Plan, PlannedState } from '../plan/plan.ts';
import { DamagedError } from './envelope.ts';
import { layoutText, parseLayout } from './format-1-text.ts';

/** The first release wrote only `shape`, and needs it after a rollback. It is read only where `layout` is absent. */
export interface StoredState extends Omit<PlannedState, 'layout'> {
  readonly shape?: string;
  readonly layout?: StateLayout;
}

interface StoredPlan extends Omit<Plan, 'states'> {
  readonly states: readonly StoredState[];
}

export interface StoredDeployment extends Omit<Deployment, 'plan'> {
  readonly plan: StoredPlan;
}

export function encodeState(state: PlannedState): StoredState {
  return { ...state, shape: layoutText(state.layout) };
}

export function decodeState({ shape = '', ...state }: StoredState): PlannedState {
  const layout = state.layout ?? parseLayout(state.kind, shape);
  if (layout === undefined) throw new DamagedError(`The stored plan's state "${state.name}"`, 'has no known layout');
  return { ...state, layout };
}

export function encodePlan(plan: Plan): StoredPlan {
  return { ...plan, states: plan.states.map(encodeState) };
}

export function encodeDeployment(deployment: Deployment): StoredDeployment {
  return { ...deployment, plan: encodePlan(deployment.plan) };
}

/** The plan keeps its id, by which the functions that were built with it know it. */
export function decodeDeployment({ plan, ...rest }: StoredDeployment): Deployment {
  return { ...rest, plan: { ...plan, states: plan.states.map(decodeState) } };
}
