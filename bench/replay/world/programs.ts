// Stands in for execa in the replay's bundle. A year takes too many programs to start them, so
// their text comes from the lab's simulators within this thread.
import { readFromMemory } from '../../../adapters/host/kernel-files.ts';
import { sdrElist } from '../../../lab/hardware/bmc.ts';
import { answer } from '../../../lab/hardware/nvidia-smi-commands.ts';
import type { Reply } from '../../../lab/hardware/nvidia-smi-values.ts';
import type { Server } from './server.ts';
import { jumpToNextTimer } from './virtual-time.ts';

let server: Server | undefined;
const replies = new Map<string, Reply>();
let endHang: (() => void) | undefined;

/** Call this after each change, since a program says the same until then. */
export function runProgramsOn(changed: Server): void {
  server = changed;
  replies.clear();
  if (!changed.isDriverHung) endHang?.();
}

export async function execa(program: string, args: string[], { cwd = '' } = {}) {
  if (program === 'nvidia-smi' && server?.isDriverHung) {
    setImmediate(jumpToNextTimer);
    await new Promise<void>((resolve) => (endHang = resolve));
  }
  const command = [cwd, program, ...args].join(' ');
  const reply = replies.get(command) ?? run(program, args, cwd);
  replies.set(command, reply);
  return { exitCode: reply.exitCode, all: reply.output, stdout: reply.output, stderr: '' };
}

function run(program: string, args: string[], cwd: string): Reply {
  if (server && program === 'nvidia-smi') return answer(server.tree, args);
  if (server && args.at(-1) === 'elist') return { exitCode: 0, output: sdrElist(server.bmc) };
  if (program !== 'grep') throw new Error(`the replay does not simulate ${program}`);
  // A path can have `..` after a link, which join() would drop.
  const linesOf = (file: string) =>
    readFromMemory(`${cwd}/${file}`)
      ?.split('\n')
      .map((line) => `${file}:${line}`) ?? [];
  const files = args.slice(args.indexOf('--') + 1);
  return { exitCode: 0, output: files.flatMap(linesOf).join('\n') };
}
