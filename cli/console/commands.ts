// The command lines that the console suggests. Each runs as it is, once its words in capitals are filled in.

import { placementOf } from '../../shared/plan/placement.ts';
import type { Plan } from '../../shared/plan/plan.ts';
import type { JobAddress } from '../deployed/find-job.ts';
import { DEV_AWS_PORT, LOOPBACK } from '../local/services/environment.ts';
import { shellQuoted } from '../terminal/text.ts';

export function suggestedCommand(address: JobAddress, command: string, options: string): string {
  const { local, name, profile, region, endpointUrl } = address;
  const isDefault = local && endpointUrl === `http://${LOOPBACK}:${DEV_AWS_PORT}`;
  const given = { name, profile, region, 'endpoint-url': isDefault ? undefined : endpointUrl };
  const flags = Object.entries(given).flatMap(([flag, value]) => (value ? `--${flag} ${shellQuoted(value)}` : []));
  return ['npx millrace', command, ...(local ? ['--local'] : []), ...flags, options].join(' ');
}

/** Where an input has no key function, `send` must be told which field is the partition key. */
export function suggestedSend(address: JobAddress, { inputs }: Plan, input: string): string {
  const needsKey = inputs.some((planned) => planned.name === input && placementOf(planned) === 'partition-key');
  return suggestedCommand(address, 'send', `--input ${input}=FILE${needsKey ? ' --key FIELD' : ''}`);
}
