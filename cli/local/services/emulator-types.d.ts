// Neither package has types.

declare module 'dynalite' {
  export default function dynalite(options: Readonly<Record<string, number>>): import('node:http').Server;
}

declare module 'kinesalite' {
  export default function kinesalite(options: Readonly<Record<string, number>>): import('node:http').Server;
}

declare module '*lite/db/index.js' {
  const stores: { create(options: object): unknown };
  export default stores;
}
