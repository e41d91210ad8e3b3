import { spawn } from 'node:child_process';
import { closeSync, openSync, symlinkSync } from 'node:fs';
import type { Lab, LabNode } from '../lab/lab.ts';
import { range } from './plan.ts';

const STANDARD_STREAMS = 3;

/** Starts real processes that each keep that many files open, and shows them in the node's proc. */
export function startIdleProcesses(
  { context }: Lab,
  { host: { tree } }: LabNode,
  { processes, descriptors }: { processes: number; descriptors: number },
): void {
  const files = range(descriptors - STANDARD_STREAMS).map((index) => {
    tree.write(`data/shard-${index}`, '');
    return openSync(tree.path(`data/shard-${index}`), 'r');
  });
  for (let started = 0; started < processes; started++) {
    // `cat` ends with its input, and so with this process at the latest.
    const child = spawn('cat', { stdio: ['pipe', 'ignore', 'ignore', ...files] });
    if (child.pid === undefined) throw new Error(`cannot start ${processes} processes`);
    context.signal.addEventListener('abort', () => child.kill());
    symlinkSync(`/proc/${child.pid}`, tree.path(`proc/${child.pid}`));
  }
  for (const file of files) closeSync(file);
}
