// For a tool that is run every few seconds. execa's streams would cost more CPU than the fork does.
import { spawn } from 'node:child_process';
import { codeOf, messageOf } from '../../model/errors.ts';
import { LIMITS } from '../../model/limits.ts';
import type { Command } from './programs.ts';

export type ProbeEnd =
  | { outcome: 'exited'; exitCode: number; output: string }
  | { outcome: 'flooded' }
  /** The cause is an error's code, or a signal. */
  | { outcome: 'failed'; cause: string };

export interface ProbeProcess {
  /** Also its process group. */
  pid?: number;
  /** Resolves once it has gone and its output is closed. Never rejects. */
  ended: Promise<ProbeEnd>;
}

/** Starts it in a process group of its own, and gathers both its streams as one text. */
export function startProbe([program, ...args]: Command): ProbeProcess {
  let pid: number | undefined;
  const ended = new Promise<ProbeEnd>((resolve, reject) => {
    const child = spawn(program, args, { detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
    child.on('error', reject);
    pid = child.pid;
    if (pid === undefined) return;

    const chunks: Buffer[] = [];
    let size = 0;
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('error', reject).on('data', (chunk: Buffer) => {
        size += chunk.length;
        if (size > LIMITS.toolOutputSize) stream.destroy();
        else chunks.push(chunk);
      });
    }
    child.on('close', (exitCode, signal) => {
      if (size > LIMITS.toolOutputSize) return resolve({ outcome: 'flooded' });
      if (exitCode === null) return resolve({ outcome: 'failed', cause: String(signal) });
      resolve({ outcome: 'exited', exitCode, output: Buffer.concat(chunks).toString() });
    });
  }).catch((error): ProbeEnd => ({ outcome: 'failed', cause: codeOf(error) ?? messageOf(error) }));
  return { pid, ended };
}
