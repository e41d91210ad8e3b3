// Loaded into a test's agent before its own code. A reading costs 3 ms where the start of Node for
// the simulated nvidia-smi costs 50: the answer is worked out here, and `printf` prints it.
// A command that changes something, fails or has to wait still runs the whole program.
import childProcess, { type SpawnOptions } from 'node:child_process';
import { syncBuiltinESMExports } from 'node:module';
import { HostTree } from './host-tree.ts';
import { answer } from './nvidia-smi-commands.ts';

const READING = /^(--query-|--help-query-gpu$|-q$|-L$|nvlink$)/;
/** Linux allows 128 KiB for one argument. */
const LONGEST_OUTPUT = 100_000;

// The process's children need none of this.
delete process.env.NODE_OPTIONS;

function readAtOnce(program: string, args: string[]): string | undefined {
  const root = /^(.*)\/smi\/nvidia-smi$/.exec(program)?.[1];
  if (!root || !READING.test(args[0] ?? '')) return undefined;
  const tree = new HostTree(root);
  const { hang, failure, stallAfter } = tree.behaviour;
  if (hang || failure || stallAfter || tree.read('sys/bus/pci/rescan')) return undefined;
  const { exitCode, output } = answer(tree, args);
  if (exitCode !== 0 || Buffer.byteLength(output) > LONGEST_OUTPUT) return undefined;
  tree.recordSmiCall(args);
  return output;
}

const { spawn } = childProcess;
Object.assign(childProcess, {
  spawn(program: string, args: string[], options: SpawnOptions) {
    const output = readAtOnce(program, args);
    return output === undefined
      ? spawn(program, args, options)
      : spawn('printf', ['%s\n', output], options);
  },
});
syncBuiltinESMExports();
