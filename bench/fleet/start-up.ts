import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import type { Lab } from '../../lab/lab.ts';
import { SECOND } from '../../model/time.ts';
import { median, type Figure } from '../figures.ts';
import { residentMiB, timed, untilIdle } from '../gauges.ts';
import { count, range, type Size } from '../plan.ts';
import type { Fleet } from './fleet.ts';

interface Start {
  seconds: number;
  residentMiB: number;
}

/** A start is over once the controller has read the fleet, and has judged each node. */
export async function* startUp(fleet: Fleet, { nodes, repeats }: Size): AsyncIterable<Figure> {
  const { lab, controller } = fleet;
  const pager = await bundlePager(lab);
  const bare: Start[] = [];
  const real: Start[] = [];
  for (const round of range(repeats)) {
    await controller.stop();
    bare[round] = await startPager(fleet, pager);
    const ms = await timed(() => controller.start().then(() => untilIdle(controller)));
    real[round] = { seconds: ms / SECOND, residentMiB: residentMiB(controller.process.pid) };
  }

  const compare = (field: keyof Start, times: number) => ({
    value: median(real.map((start) => start[field])),
    baseline: median(bare.map((start) => start[field])),
    target: { times },
  });
  const what = `Controller at ${count(nodes)} nodes`;
  yield { what: `${what}: start-up`, unit: 's', ...compare('seconds', 1.5) };
  yield { what: `${what}: resident`, unit: 'MiB', ...compare('residentMiB', 1.3) };
}

/** A loader for TypeScript would count in its memory. */
async function bundlePager({ context }: Lab): Promise<string> {
  const outfile = join(context.folder, 'bare-pager.mjs');
  const entryPoints = [fileURLToPath(new URL('bare-pager-main.ts', import.meta.url))];
  await build({ entryPoints, outfile, bundle: true, format: 'esm', platform: 'node' });
  return outfile;
}

async function startPager({ lab, api }: Fleet, program: string): Promise<Start> {
  const { supervisor, signal } = lab.context;
  const env = { SITE: JSON.stringify(api.site) };
  const pager = supervisor.start('bare-pager', process.execPath, [program], { env });
  const isDone = () => pager.output().startsWith('kept');
  const ms = await timed(() => pager.until('to have read the fleet', isDone, signal));
  const start = { seconds: ms / SECOND, residentMiB: residentMiB(pager.pid) };
  await pager.stop();
  return start;
}
