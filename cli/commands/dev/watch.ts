import { EventEmitter, once } from 'node:events';
import { resolve } from 'node:path';
import { context, type Plugin } from 'esbuild';
import { type BundlingOptions, moduleBuildOptions } from '../../../shared/deploy/bundle.ts';

/** Calls back when a module, or any file that it imports, has changed. Gives a function that stops watching. */
export async function watchModule(
  path: string,
  bundling: BundlingOptions | undefined,
  onChange: () => void,
): Promise<() => Promise<void>> {
  const builds = new EventEmitter();
  const firstBuild = once(builds, 'end');
  const plugin: Plugin = { name: 'changes', setup: (build) => build.onEnd(() => void builds.emit('end')) };
  const watcher = await context({
    ...moduleBuildOptions(bundling),
    entryPoints: [resolve(path)],
    write: false,
    plugins: [plugin],
  });
  await watcher.watch();
  await firstBuild;
  builds.on('end', onChange);
  return () => watcher.dispose();
}
