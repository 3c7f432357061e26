import type { Deployment } from '../../shared/deploy/wiring.ts';
import { type GraphNode, isOperator, type JobGraph } from '../../shared/graph/graph.ts';
import type { Graph, GraphBox } from './model.ts';
import { hasStream } from './output-sampler.ts';

type Edge = Graph['edges'][number];

interface Named {
  readonly name: string;
  readonly kind: string;
}

const CONTEXT: GraphBox = { id: 'code', role: 'code', kind: 'ctx' };
const CONTEXT_LEGEND = 'Dashed lines stand for ctx.emit and ctx.setTimer, which any handler or timer may call.';

const CODE: GraphBox = { id: 'code', role: 'code', kind: "job's code" };
const CODE_LEGEND =
  "This is drawn from the stored plan, which names each operator's inputs. Only the job's code knows the steps in between, and which of them write an output or set a timer.";

/** Both ends of a shuffle are one box, and so is an output however many steps lead to it. */
export function graphOfModule({ nodes, outputs, states }: JobGraph): Graph {
  const boxOf = (node: GraphNode): GraphBox => {
    const { operation } = node;
    if (isOperator(operation)) return stateBox(operation);
    switch (operation.kind) {
      case 'input':
        return inputBox(operation.name);
      case 'keyBy':
      case 'shuffled':
        return shuffleBox(operation.name);
      case 'to':
        return outputBox(operation.output);
      default:
        return { id: `step/${nodes.indexOf(node)}`, role: 'step', kind: operation.kind };
    }
  };
  const edges = nodes.flatMap((node) => node.upstream.map((from): Edge => [boxOf(from).id, boxOf(node).id]));
  const late = nodes.flatMap(({ operation }): Edge[] =>
    operation.kind === 'window' && operation.late ? [[stateBox(operation).id, streamId(operation.late.name)]] : [],
  );
  const ends = [...[...outputs.values()].map(outputBox), ...timerBoxes([...states.values()])];
  const boxes = [...new Map([...nodes.map(boxOf), ...ends].map((box) => [box.id, box])).values()];
  const declared = { nodes: boxes, edges: [...edges, ...late] };
  const unreached = ends.filter(({ id }) => !declared.edges.some(([, to]) => to === id));
  return linkedThrough(CONTEXT, CONTEXT_LEGEND, declared, likelyCallers(boxes), unreached);
}

/** A deployed job has only its plan, which lacks the steps that store nothing. */
export function graphOfPlan(deployment: Pick<Deployment, 'plan' | 'streams'>): Graph {
  const { inputs, outputs, states } = deployment.plan;
  const fed = [
    ...inputs.map(({ name, kind, fedBy }) => ({ box: kind === 'shuffle' ? shuffleBox(name) : inputBox(name), fedBy })),
    ...states.filter(isOperator).map((operator) => ({ box: stateBox(operator), fedBy: operator.fedBy })),
  ];
  const edges = fed.flatMap(({ box, fedBy }) => fedBy.map((input): Edge => [streamId(input), box.id]));
  const boxes = fed.map(({ box }) => box);
  const outputBoxes = outputs.map((output): GraphBox => {
    const isDestination = output.kind !== 'sink' && !hasStream(deployment, output.name);
    return { ...outputBox(output), ...(isDestination && { kind: 'destination' }) };
  });
  const ends = [...outputBoxes, ...timerBoxes(states)];
  return linkedThrough(CODE, CODE_LEGEND, { nodes: [...boxes, ...ends], edges }, boxes, ends);
}

/** Any function of the job is given `ctx`, but an `on` handler exists only to use it. */
function likelyCallers(boxes: readonly GraphBox[]): GraphBox[] {
  const handlers = boxes.filter(({ kind }) => kind === 'on');
  if (handlers.length > 0) return handlers;
  const steps = boxes.filter(({ role, kind }) => role === 'step' && kind !== 'merge');
  return steps.length > 0 ? steps : boxes.filter(({ role }) => role === 'input');
}

function linkedThrough(
  code: GraphBox,
  legend: string,
  graph: Graph,
  sources: readonly GraphBox[],
  targets: readonly GraphBox[],
): Graph {
  if (targets.length === 0) return graph;
  const edges = [...sources.map(({ id }): Edge => [id, code.id]), ...targets.map(({ id }): Edge => [code.id, id])];
  return { nodes: [...graph.nodes, code], edges: [...graph.edges, ...edges], legend };
}

function streamId(name: string): string {
  return `stream/${name}`;
}

function inputBox(name: string): GraphBox {
  return { id: streamId(name), role: 'input', kind: 'input', name };
}

function shuffleBox(name: string): GraphBox {
  return { id: streamId(name), role: 'stateful', kind: 'keyBy', name };
}

function outputBox({ name, kind }: Named): GraphBox {
  return { id: streamId(name), role: 'output', kind: kind === 'sink' ? 'sink' : 'output', name };
}

function stateBox({ name, kind }: Named): GraphBox {
  return { id: `state/${name}`, role: 'stateful', kind, name };
}

function timerBoxes(states: readonly Named[]): GraphBox[] {
  return states.filter(({ kind }) => kind === 'timer').map(stateBox);
}
