import { CfnOutput } from 'aws-cdk-lib';
import type { Dashboard } from 'aws-cdk-lib/aws-cloudwatch';
import type { Connections, IConnectable } from 'aws-cdk-lib/aws-ec2';
import type { IGrantable, IPrincipal } from 'aws-cdk-lib/aws-iam';
import type { IStream } from 'aws-cdk-lib/aws-kinesis';
import { Construct } from 'constructs';
import { WARNINGS_ATTRIBUTE } from '../shared/deploy/custom-resource.ts';
import { clientVariable } from '../shared/deploy/environment.ts';
import { colocated, type Deployment } from '../shared/deploy/wiring.ts';
import { DefinitionError } from '../shared/errors/errors.ts';
import { createAlarms, type JobAlarms } from './alarms.ts';
import { createDashboard } from './dashboard.ts';
import { createEpoch } from './epoch.ts';
import { createFunctions, type RoleFunctions } from './functions.ts';
import { stackSizeErrors } from './limits.ts';
import { grantReadTables, grantRoles } from './permissions.ts';
import type { StateReader, StreamJobProps } from './props.ts';
import { type Settings, settingsOf } from './settings.ts';
import { JobStreams } from './streams.ts';
import { createTables, type JobTables } from './tables.ts';
import { createTriggers } from './triggers.ts';
import { addWarnings } from './warnings.ts';

/** For each reader, the deployment that it reads of each job. */
const readers = new WeakMap<StateReader, Map<string, string>>();

/** Deploys one handler module: its tables, streams and functions, and all that connects them. */
export class StreamJob extends Construct implements IGrantable, IConnectable {
  /** The deployment's name, which prefixes its tables and functions. */
  readonly name: string;
  /**
   * The stream of each input and `keyBy`, and of each output that has no destination, given or created. With regions,
   * producers still write to these.
   */
  readonly streams: Readonly<Record<string, IStream>>;
  /** The job's alarms, each of which has an entry in the runbook. */
  readonly alarms: JobAlarms;
  /** Set if `dashboard` is, so that widgets can be added. */
  readonly dashboard: Dashboard | undefined;
  /** The role of the groups, which run the handlers. */
  readonly grantPrincipal: IPrincipal;

  readonly #settings: Settings;
  readonly #tables: JobTables;
  readonly #groups: RoleFunctions;

  constructor(scope: Construct, id: string, props: StreamJobProps) {
    super(scope, id);
    const settings = settingsOf(this, props);
    const { name, plan, flushEveryMs, restorePoints } = settings;

    const streams = new JobStreams(this, 'Streams', settings, props.streams ?? {});
    const tables = createTables(this, settings);
    const wired: Deployment = {
      name,
      plan,
      ...streams.wiring(),
      ...addressesOf(settings),
      flushEveryMs,
      restorePoints,
    };
    const deployment = mayColocate(settings, streams) ? colocated(wired) : wired;
    const functions = createFunctions(this, settings, deployment);
    const job = { settings, functions, tables, streams };
    grantRoles(job);

    // A new name is a new job. It needs mappings that start afresh, and a custom resource cannot change its function.
    const named = new Construct(this, `Job-${name}`);
    const epoch = createEpoch(named, job, deployment);
    epoch.node.addDependency(tables.changelog, tables.state, streams);
    createTriggers(named, job, epoch);
    // A plan that the coordinator refuses then fails the deploy before anything that is running has changed.
    for (const role of Object.values(functions)) if (role !== functions.coordinator) role.changeAfter(epoch);

    addWarnings(this, job);
    this.node.addValidation({ validate: () => stackSizeErrors(this, plan) });
    new CfnOutput(this, 'Name', { value: name, description: `The deployment of job ${plan.job}` });
    // Of all that a custom resource says when it succeeds, only an output is shown by `cdk deploy`.
    const warnings = epoch.getAttString(WARNINGS_ATTRIBUTE);
    new CfnOutput(this, 'Warnings', { value: warnings, description: `What the coordinator of ${name} last found` });

    this.name = name;
    this.streams = streams.byName;
    this.alarms = createAlarms(this, job);
    this.dashboard = settings.dashboard ? createDashboard(this, job, this.alarms) : undefined;
    this.grantPrincipal = functions.group.iamRole;
    this.#settings = settings;
    this.#tables = tables;
    this.#groups = functions.group;
  }

  /** The network connections of the groups. The job must have `handler.vpc`. */
  get connections(): Connections {
    if (this.#groups.connections) return this.#groups.connections;
    throw new DefinitionError(`${this.#settings.owner} has no connections, as it is in no VPC. Give it handler.vpc.`);
  }

  /** Lets a function read this job's state with `millrace/client`, and tells it where that state is. */
  grantReadState(reader: StateReader): void {
    const { owner, plan } = this.#settings;
    if (typeof reader?.addEnvironment !== 'function') {
      throw new DefinitionError(
        `${owner}: grantReadState cannot set a variable on what it was given. Pass a function that this app defines.`,
      );
    }
    const deployments = readers.get(reader) ?? new Map<string, string>();
    const other = deployments.get(plan.job);
    if (other !== undefined && other !== this.name) {
      throw new DefinitionError(
        `${owner}: that function already reads job "${plan.job}" from ${other}, and a state handle names only its ` +
          'job. Use a function for each deployment.',
      );
    }
    readers.set(reader, deployments.set(plan.job, this.name));
    grantReadTables(reader, this.#tables);
    reader.addEnvironment(clientVariable(plan.job), this.name);
  }
}

function addressesOf({ destinations }: Settings): Pick<Deployment, 'destinations'> {
  const addresses = Object.entries(destinations).map(([output, { address }]) => [output, address] as const);
  return addresses.length > 0 ? { destinations: Object.fromEntries(addresses) } : {};
}

/**
 * A router that may run the group has the group's memory and role, which is a waste where it never will. It must also
 * reach Lambda's API, which a VPC may not allow, and a reserved group promises one sandbox.
 */
function mayColocate({ plan, handler, reserveConcurrency }: Settings, streams: JobStreams): boolean {
  if (handler.vpc !== undefined || handler.routerMemorySize !== undefined || reserveConcurrency) return false;
  return plan.inputs.every(({ name }) => streams.mayHaveOneShard(name));
}
