import { describe, expect, it } from 'vitest';
import { count, defineJob } from '../../shared/api/index.ts';
import { graphOf } from '../../shared/graph/graph.ts';
import { makePlan } from '../../shared/plan/make-plan.ts';
import { graphOfModule, graphOfPlan } from './graph.ts';

function visits() {
  const job = defineJob('visits', { partitions: 1 });
  job
    .input('clicks', { time: (click) => click.at })
    .keyBy('page', (click) => click.page)
    .window('minutes', { size: '1m', aggregate: count(), late: job.output('stragglers') })
    .to(job.output('counts'));
  return graphOf(job);
}

const arrows = ({ edges }) => edges.map((edge) => edge.join(' > '));

describe("a job's graph", () => {
  it('leads from a window to its output for late values', () => {
    expect(arrows(graphOfModule(visits()))).toEqual([
      'stream/clicks > stream/page',
      'stream/page > state/minutes',
      'state/minutes > stream/counts',
      'state/minutes > stream/stragglers',
    ]);
  });

  it('is drawn from a plan as far as that goes, and calls an output with no stream a destination', () => {
    const graph = graphOfPlan({ plan: makePlan(visits()), streams: { clicks: 'a', page: 'b', stragglers: 'c' } });

    expect(arrows(graph).filter((arrow) => !arrow.includes('code'))).toEqual([
      'stream/clicks > stream/page',
      'stream/page > state/minutes',
    ]);
    expect(graph.nodes.filter(({ role }) => role === 'output')).toMatchObject([
      { name: 'counts', kind: 'destination' },
      { name: 'stragglers', kind: 'output' },
    ]);
  });
});
