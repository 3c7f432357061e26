import { graphlib, layout } from '@dagrejs/dagre';
import type { Graph, GraphBox } from '../model.ts';

interface Point {
  readonly x: number;
  readonly y: number;
}

interface Size {
  readonly width: number;
  readonly height: number;
}

export interface Layout extends Size {
  readonly boxes: readonly (GraphBox & Point & Size & { readonly label: string })[];
  readonly edges: readonly { readonly path: string; readonly isCertain: boolean }[];
}

/** In pixels, for the monospaced font that names are set in. */
const CHARACTER_WIDTH = 8;
/** Leaves room for a count, so that boxes stay still as it grows. */
const MIN_NAME_CHARACTERS = 14;
const MAX_NAME_CHARACTERS = 24;

/** `LR` runs from left to right, and `TB` from top to bottom. */
export function layOut({ nodes, edges }: Graph, rankdir: 'LR' | 'TB'): Layout {
  const ranksep = rankdir === 'LR' ? 40 : 32;
  const drawing = new graphlib.Graph().setGraph({ rankdir, ranksep, nodesep: 14, marginx: 2, marginy: 2 });
  for (const box of nodes) {
    const characters = Math.max(labelOf(box).length, box.name ? MIN_NAME_CHARACTERS : 0);
    drawing.setNode(box.id, { width: characters * CHARACTER_WIDTH + 24, height: box.name ? 48 : 30 });
  }
  for (const [from, to] of edges) drawing.setEdge(from, to, {});
  layout(drawing);
  const { width = 0, height = 0 } = drawing.graph();
  const code = nodes.find(({ role }) => role === 'code')?.id;
  return {
    width,
    height,
    boxes: nodes.map((box) => ({ ...box, ...drawing.node(box.id), label: labelOf(box) })),
    edges: drawing.edges().map((edge) => ({
      path: pathThrough(drawing.edge(edge).points),
      isCertain: edge.v !== code && edge.w !== code,
    })),
  };
}

/** A long name loses its middle, since names that begin alike often differ at the end. */
function labelOf({ kind, name = kind }: GraphBox): string {
  if (name.length <= MAX_NAME_CHARACTERS) return name;
  const half = MAX_NAME_CHARACTERS / 2;
  return `${name.slice(0, half)}…${name.slice(1 - half)}`;
}

function pathThrough(points: readonly Point[]): string {
  return `M${points.map(({ x, y }) => `${x} ${y}`).join(' ')}`;
}
