import { CommandError, reasonOf } from '../../support/errors.ts';
import { LOOPBACK } from './environment.ts';
import { type Gateway, type GatewayOptions, openGateway, type Service } from './gateway.ts';

/** Opens a gateway on a port that the user chose with `option`, which an error then names. */
export function listen(option: string, service: Service, options: GatewayOptions): Promise<Gateway> {
  return openGateway(service, options).catch((cause: unknown) => {
    const problem = `Cannot listen on ${LOOPBACK}:${options.port}: ${reasonOf(cause)}.`;
    throw new CommandError(`${problem} Stop what is using it, or give another ${option}.`, { cause });
  });
}
