import type { JSX } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { Graph, GraphBox, Throughput } from '../model.ts';
import { type Layout, layOut } from './graph-layout.ts';

/** A graph that would have to shrink below this is turned to run downwards, if that is narrower. */
const MIN_COMFORTABLE_SCALE = 0.8;
/** Below this the names can't be read, so the graph scrolls instead. */
const MIN_SCALE = 0.55;

export function JobGraph({ graph, totals }: { graph: Graph; totals: Throughput['totals'] }): JSX.Element {
  const frame = useRef<HTMLDivElement>(null);
  const [room, setRoom] = useState(0);
  useLayoutEffect(() => {
    const measure = (): void => setRoom(frame.current?.clientWidth ?? 0);
    measure();
    addEventListener('resize', measure);
    return () => removeEventListener('resize', measure);
  }, []);
  const [across, down] = useMemo(() => [layOut(graph, 'LR'), layOut(graph, 'TB')] as const, [JSON.stringify(graph)]);
  const fitsAcross = room >= across.width * MIN_COMFORTABLE_SCALE || across.width <= down.width;
  const drawing = fitsAcross ? across : down;
  return (
    <>
      <div class="graph" ref={frame}>
        <Drawing layout={drawing} scale={Math.min(1, Math.max(MIN_SCALE, room / drawing.width))} totals={totals} />
      </div>
      {graph.legend && <small>{graph.legend}</small>}
    </>
  );
}

interface DrawingProps {
  readonly layout: Layout;
  readonly scale: number;
  readonly totals: Throughput['totals'];
}

function Drawing({ layout: { width, height, boxes, edges }, scale, totals }: DrawingProps): JSX.Element {
  const countOf = ({ role, name = '' }: GraphBox): string =>
    role !== 'stateful' && Object.hasOwn(totals, name) ? ` · ${totals[name]?.toLocaleString('en-US')}` : '';
  return (
    <svg
      viewBox={`0 0 ${width} ${height}`}
      width={Math.floor(width * scale)}
      role="img"
      aria-label="The job's inputs, steps and outputs"
    >
      <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto">
        <path d="M0 0 8 4 0 8z" />
      </marker>
      {edges.map(({ path, isCertain }) => (
        <path class={isCertain ? 'edge' : 'edge possible'} d={path} marker-end="url(#arrow)" key={path} />
      ))}
      {boxes.map((box) => (
        <g class={`box ${box.role}`} transform={`translate(${box.x} ${box.y})`} key={box.id}>
          {box.name && box.name !== box.label && <title>{box.name}</title>}
          <rect x={-box.width / 2} y={-box.height / 2} width={box.width} height={box.height} rx="8" />
          {box.name && (
            <text class="kind" y="-6">
              {box.kind + countOf(box)}
            </text>
          )}
          <text y={box.name ? 13 : 4}>{box.label}</text>
        </g>
      ))}
    </svg>
  );
}
