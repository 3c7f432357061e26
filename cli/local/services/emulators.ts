import type { Server } from 'node:http';
import { Readable } from 'node:stream';
import dynalite from 'dynalite';
import kinesalite from 'kinesalite';
import type { Service } from './gateway.ts';
import { withSeeking } from './seek.ts';

export function kinesisEmulator(): Service {
  return withSeeking(embed(kinesalite({ createStreamMs: 0, updateStreamMs: 0, shardLimit: Number.POSITIVE_INFINITY })));
}

export function dynamoEmulator(): Service {
  return embed(dynalite({ createTableMs: 0 }));
}

/**
 * Calls an emulator's request listener without letting it listen. Given a real connection, both emulators throw out
 * of the event loop when it is reset, which is what a killed sandbox does.
 */
function embed(server: Server): Service {
  return ({ body, ...head }) =>
    new Promise((resolve) => {
      const headers: Record<string, string | number> = {};
      const response = {
        statusCode: 200,
        setHeader: (name: string, value: string | number): void => {
          headers[name] = value;
        },
        end: (content?: string | Buffer): void => resolve({ status: response.statusCode, headers, body: content }),
      };
      server.emit('request', Object.assign(Readable.from([body]), head), response);
    });
}
