// The simulated nvidia-smi. Its output is made up, in the shapes that the real one prints.
// Tests start it many times a second, so it loads as few of Node's modules as it can.
import { writeFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { HostTree } from './host-tree.ts';
import { stallIfTold } from './stall.ts';
import { answer } from './nvidia-smi-commands.ts';

const STDOUT = 1;
const STUCK_IN_DRIVER = '--stuck-in-driver';

export async function main(root: string, args: string[]): Promise<void> {
  const tree = new HostTree(root);
  const isStuckTwin = args[0] === STUCK_IN_DRIVER;
  if (!isStuckTwin) tree.recordSmiCall(args);
  if (tree.behaviour.hang === 'unkillable' && !isStuckTwin) {
    // No test can put a process in state D. A twin in a group of its own, which keeps the pipes
    // open, looks the same.
    const { spawn } = await import('node:child_process');
    spawn(process.execPath, [process.argv[1] ?? '', STUCK_IN_DRIVER], {
      stdio: 'inherit',
      detached: true,
    }).unref();
  }
  while (tree.behaviour.hang) await delay(50);
  if (isStuckTwin) return;
  // A real rescan is over when the write returns. Here the lab has yet to notice it.
  while (tree.read('sys/bus/pci/rescan')) await delay(10);

  const { exitCode, output } = tree.behaviour.failure ?? answer(tree, args);
  await stallIfTold(tree, args);
  writeFileSync(STDOUT, `${output}\n`);
  process.exitCode = exitCode;
}
