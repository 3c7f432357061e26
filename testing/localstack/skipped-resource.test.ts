import { describe, expect, it } from 'vitest';
import { provision } from '../../infra-tests/e2e/deployment.fixture.ts';
import echoWidened from '../../infra-tests/e2e/jobs/echo-widened.fixture.ts';
import { readControl } from '../../shared/control/control.ts';
import { graphOf } from '../../shared/graph/graph.ts';
import { makePlan } from '../../shared/plan/make-plan.ts';
import { openEpochIfSkipped } from './skipped-resource.ts';

describe('a deploy whose custom resource was skipped', () => {
  it("has its epoch opened by the real coordinator, or is refused with the coordinator's reason", async () => {
    const job = await provision('echo');
    await job.deploy();
    const ports = { ...job.deployment.tables, functions: job.region.lambda };
    const control = async () => (await readControl(ports.state)).control;
    const { deployment } = await control();
    const plan = makePlan(graphOf(echoWidened));
    await job.deployment.provision(plan);
    const streams = Object.fromEntries(plan.inputs.map(({ name }) => [name, job.deployment.streamOf(name)]));

    await openEpochIfSkipped(ports, deployment);
    expect((await control()).epoch).toBe(1);

    await openEpochIfSkipped(ports, { ...deployment, plan, streams });
    expect(await control()).toMatchObject({ epoch: 2, deployment: { plan: { id: plan.id } } });

    const repartitioned = { ...plan, id: 'other', partitions: plan.partitions + 1 };
    await expect(openEpochIfSkipped(ports, { ...deployment, plan: repartitioned, streams })).rejects.toThrow(
      /^The deploy was refused: .*partitions.*carries on/,
    );
  });
});
