import { once } from 'node:events';
import { existsSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { build, type Plugin } from 'esbuild';
import type { Decisions, Profile } from './decisions.ts';
import { nodesOf, type Fault } from './trace.ts';

/** The hosts' many small files are far quicker in memory. */
const IN_MEMORY = '/dev/shm';

export interface Task {
  faults: Fault[];
  nodes: string[];
  days: number;
  folder: string;
}

/** `readings` counts how often a whole host was read. */
export type Played = Record<Profile, Decisions> & { readings: number };

const readDevicesAtOnce: Plugin = {
  name: 'read-devices-at-once',
  setup: (bundler) =>
    bundler.onResolve({ filter: /\/device-read\.ts$/ }, () => ({
      path: join(import.meta.dirname, 'world/files.ts'),
    })),
};

/** Plays the faults through the agent's checks and the controller's policy, in a thread of its own. */
export async function play(
  faults: Fault[],
  size: { nodes: number; days: number },
): Promise<Played> {
  const { outputFiles } = await build({
    entryPoints: [join(import.meta.dirname, 'world/thread.ts')],
    alias: {
      execa: join(import.meta.dirname, 'world/programs.ts'),
      'node:fs/promises': join(import.meta.dirname, 'world/files.ts'),
    },
    plugins: [readDevicesAtOnce],
    bundle: true,
    platform: 'node',
    write: false,
    logLevel: 'error',
  });
  const parent = existsSync(IN_MEMORY) ? IN_MEMORY : tmpdir();
  const folder = realpathSync(mkdtempSync(join(parent, 'gpuwarden-replay-')));
  const removeFolder = () => rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  process.once('exit', removeFolder);
  const task: Task = { faults, nodes: nodesOf(faults, size.nodes), days: size.days, folder };
  const worker = new Worker(outputFiles[0]?.text ?? '', {
    eval: true,
    workerData: task,
    resourceLimits: { maxYoungGenerationSizeMb: 128 },
  });
  try {
    const [played] = (await once(worker, 'message')) as [Played];
    return played;
  } finally {
    await worker.terminate();
    process.off('exit', removeFolder);
    removeFolder();
  }
}
