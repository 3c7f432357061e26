import { dirname } from 'node:path';
import { AssetHashType, BundlingOutput, DockerImage } from 'aws-cdk-lib';
import { AssetCode, type CodeConfig } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import type { BuildFailure, Message } from 'esbuild';
import { bundleRole } from '../shared/deploy/bundle.ts';
import type { Role } from '../shared/deploy/wiring.ts';
import { DefinitionError, messageOf } from '../shared/errors/errors.ts';
import type { Settings } from './settings.ts';

const MAX_ERRORS_SHOWN = 5;

/** One role's bundle as an asset. Going through the CDK's bundling lets `cdk ls` and `cdk destroy` skip the work. */
export class RoleCode extends AssetCode {
  readonly #failures: readonly DefinitionError[];

  constructor(role: Role, { owner, entry, plan, handler, restoreFrom, destinations }: Settings) {
    const kinds = Object.values(destinations).map(({ address }) => address.kind);
    // A bundle depends only on the kind of place, and the rest of the URL may be known only at deploy.
    const request = {
      role,
      entry,
      plan,
      options: handler.bundling,
      restoreFrom: restoreFrom && 's3://',
      destinations: kinds,
    };
    const failures: DefinitionError[] = [];
    const tryBundle = (outDir: string): boolean => {
      try {
        bundleRole({ ...request, outDir });
        return true;
      } catch (error) {
        failures.push(new DefinitionError(`${owner} cannot bundle ${entry} for its ${role}:\n${explain(error)}`));
        throw error;
      }
    };
    super(dirname(entry), {
      assetHashType: AssetHashType.OUTPUT,
      bundling: {
        local: { tryBundle },
        outputType: BundlingOutput.NOT_ARCHIVED,
        // The CDK requires an image, but turns to it only when `tryBundle` returns false.
        image: DockerImage.fromRegistry('unused'),
        // The CDK reuses a bundle whose options look the same, and it cannot see into `tryBundle`.
        environment: { REQUEST: JSON.stringify({ ...request, plan: plan.id }) },
      },
    });
    this.#failures = failures;
  }

  /** The CDK would bury the cause in a message about its temporary folders. */
  override bind(scope: Construct): CodeConfig {
    try {
      return super.bind(scope);
    } catch (error) {
      throw this.#failures[0] ?? error;
    }
  }
}

function explain(error: unknown): string {
  const messages = (error as Partial<BuildFailure>).errors;
  if (!messages?.length) return `  ${messageOf(error)}`;
  const lines = messages.slice(0, MAX_ERRORS_SHOWN).map(describe);
  return [...lines, 'Fix the module, or list a package that a layer supplies in handler.bundling.external.'].join('\n');
}

function describe({ text, location }: Message): string {
  // The generated entry point is no file that the user could open.
  if (location === null || location.file === '<stdin>') {
    return text.includes('import "default"')
      ? '  It has no default export. End it with "export default job".'
      : `  ${text}`;
  }
  return `  ${location.file}:${location.line}:${location.column + 1}: ${text}`;
}
