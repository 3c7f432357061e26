import { Duration, Validations } from 'aws-cdk-lib';
import { Connections, type ISecurityGroup, SecurityGroup } from 'aws-cdk-lib/aws-ec2';
import { Role as IamRole, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import {
  Architecture,
  type CfnFunction,
  type FunctionOptions,
  Function as LambdaFunction,
  Runtime,
} from 'aws-cdk-lib/aws-lambda';
import { LogGroup } from 'aws-cdk-lib/aws-logs';
import { Construct, type IDependable } from 'constructs';
import { BUNDLE_HANDLER } from '../shared/deploy/bundle.ts';
import { environmentOf } from '../shared/deploy/environment.ts';
import {
  type Deployment,
  type FunctionSpec,
  functionSpecs,
  groupFunctionPrefix,
  type Role,
  runsModule,
} from '../shared/deploy/wiring.ts';
import { RoleCode } from './code.ts';
import { checkEnvironmentFits } from './limits.ts';
import type { Settings } from './settings.ts';
import type { JobStreams } from './streams.ts';
import type { JobTables } from './tables.ts';

type RegionalRole = 'replicator' | 'standby';

export type JobFunctions = Readonly<
  Record<Exclude<Role, RegionalRole>, RoleFunctions> & Partial<Record<RegionalRole, RoleFunctions>>
>;

/** What a job's permissions, triggers, alarms and dashboard are attached to. */
export interface JobResources {
  readonly settings: Settings;
  readonly functions: JobFunctions;
  readonly tables: JobTables;
  readonly streams: JobStreams;
}

export function createFunctions(scope: Construct, settings: Settings, deployment: Deployment): JobFunctions {
  const create = (id: string, role: Role, iamRole?: IamRole): RoleFunctions =>
    new RoleFunctions(scope, id, { role, settings, deployment, iamRole });
  const coordinator = create('Coordinator', 'coordinator');
  const group = create('Groups', 'group');
  return {
    coordinator,
    // A router that runs the handlers needs all that users grant to them, in any account, so it has their role.
    router: create('Router', 'router', deployment.isColocated && group.iamRole),
    group,
    materializer: create('Materializer', 'materializer'),
    flush: create('Flush', 'flush'),
    ...(deployment.regions && {
      replicator: create('Replicators', 'replicator'),
      standby: create('Standby', 'standby'),
    }),
  };
}

interface RoleFunctionsProps {
  readonly role: Role;
  readonly settings: Settings;
  readonly deployment: Deployment;
  /** By default they get one of their own. */
  readonly iamRole?: IamRole;
}

/** The functions of one role. They share a bundle, an IAM role and a log group, so a group adds just one resource. */
export class RoleFunctions extends Construct {
  readonly iamRole: IamRole;
  readonly all: readonly LambdaFunction[];
  /** The replicators, by the region that each copies to. Empty for any other role. */
  readonly byDestination: ReadonlyMap<string, LambdaFunction>;
  /** Set for groups in a VPC. */
  readonly connections: Connections | undefined;

  constructor(scope: Construct, id: string, { role, settings, deployment, iamRole }: RoleFunctionsProps) {
    super(scope, id);
    const logGroup = new LogGroup(this, 'Logs', {
      retention: settings.logRetention,
      removalPolicy: settings.removalPolicy,
    });
    this.iamRole = iamRole ?? new IamRole(this, 'Role', { assumedBy: new ServicePrincipal('lambda.amazonaws.com') });
    logGroup.grantWrite(this.iamRole);

    const code = new RoleCode(role, settings);
    const options = this.#handlerOptions(role, settings, deployment);
    this.connections = options.securityGroups && new Connections({ securityGroups: options.securityGroups });
    const specs = functionSpecs(deployment).filter((spec) => spec.role === role);
    this.all = specs.map((spec) => {
      const environment = { ...options.environment, ...environmentOf(deployment, spec) };
      checkEnvironmentFits(scope, settings.owner, environment);
      return new LambdaFunction(this, idOf(spec, deployment), {
        ...options,
        functionName: spec.name,
        description: `Millrace ${role} of job ${deployment.plan.job}`,
        runtime: Runtime.NODEJS_24_X,
        architecture: Architecture.ARM_64,
        handler: BUNDLE_HANDLER,
        memorySize: options.memorySize ?? spec.memoryMb,
        timeout: Duration.millis(spec.timeoutMs),
        role: this.iamRole,
        code,
        environment,
        logGroup,
      });
    });
    // The CDK's own option would put X-Ray's wildcard among the user's grants, where acknowledging it would hide theirs.
    if (settings.tracing && runsModule(role)) {
      for (const { node } of this.all) (node.defaultChild as CfnFunction).tracingConfig = { mode: settings.tracing };
    }
    this.byDestination = new Map(
      specs.flatMap(({ destination }, at) => (destination ? [[destination, this.all[at] as LambdaFunction]] : [])),
    );
    Validations.of(this).acknowledge({
      id: 'AwsSolutions-L1',
      reason: 'The runtime is pinned to a supported one, so that upgrading the CDK does not change it under a job.',
    });
  }

  /** The one function of a role other than the groups' and the replicators'. */
  get only(): LambdaFunction {
    return this.all[0] as LambdaFunction;
  }

  /**
   * Holds back changes to the functions and to their permissions. The IAM role itself must not wait: the policy of a
   * key that the tables use may name it, which would make a cycle.
   */
  changeAfter(dependency: IDependable): void {
    for (const construct of [...this.all, this.iamRole.node.findChild('DefaultPolicy')]) {
      construct.node.addDependency(dependency);
    }
  }

  #handlerOptions(role: Role, { handler, reserveConcurrency }: Settings, { isColocated }: Deployment): FunctionOptions {
    const toLoadModule = { environment: { ...handler.environment }, layers: handler.layers && [...handler.layers] };
    if (role === 'router') {
      return { ...toLoadModule, memorySize: isColocated ? handler.memorySize : handler.routerMemorySize };
    }
    if (role !== 'group') return {};
    return {
      ...toLoadModule,
      memorySize: handler.memorySize,
      reservedConcurrentExecutions: reserveConcurrency ? 1 : undefined,
      vpc: handler.vpc,
      vpcSubnets: handler.vpcSubnets,
      securityGroups: this.#securityGroups(handler),
    };
  }

  #securityGroups({ vpc, securityGroups }: Settings['handler']): ISecurityGroup[] | undefined {
    if (vpc === undefined) return undefined;
    return securityGroups?.length ? [...securityGroups] : [new SecurityGroup(this, 'SecurityGroup', { vpc })];
  }
}

/** A group's id follows its function's name, or CloudFormation would create a function whose name is still taken. */
function idOf({ role, name, destination }: FunctionSpec, deployment: Deployment): string {
  if (destination !== undefined) return `Function-${destination}`;
  return role === 'group' ? `Function-${name.slice(groupFunctionPrefix(deployment.name).length)}` : 'Function';
}
