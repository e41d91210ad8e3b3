// The simulated nvidia-bug-report.sh. Its text is made up; its options and habits are the real one's.
import { spawn } from 'node:child_process';
import { appendFileSync, openSync, symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import type { HostTree } from './host-tree.ts';
import { noteOpened } from './open-gpus.ts';

const GROWTH_BYTES = 16 * 1024 * 1024;

/** `root` is what the script takes for `/`. */
export async function bugReport(tree: HostTree, root: string, args: string[]): Promise<void> {
  const habit = tree.behaviour.bugReport;
  const place = args.indexOf('--output-file');
  const base = place < 0 ? 'nvidia-bug-report.log' : (args[place + 1] ?? '');
  const unknown = args.find(
    (arg) => ![base, '--output-file', '--safe-mode', '--extra-system-data'].includes(arg),
  );
  if (unknown) return fail(`Error: Unknown option "${unknown}".`);
  if (habit === 'fails') return fail('ERROR: Please run nvidia-bug-report.sh as root.');

  // Each section is compressed by itself, and appended.
  const hasGzip = habit !== 'hasNoGzip';
  const file = join(root, hasGzip ? `${base}.gz` : base);
  const append = (text: string) => appendFileSync(file, hasGzip ? gzipSync(text) : text);
  append('Start of NVIDIA bug report log file (made up for the gpuwarden lab).\n');
  append(tree.read('dev/kmsg') ?? '');
  for (const { uuid, pciAddress } of tree.bound())
    append(`${uuid} remap pending: ${tree.state(pciAddress, 'remapped_rows.pending') ?? 'No'}\n`);

  if (habit === 'hangs') holdGpus(tree);
  for (let size = GROWTH_BYTES; habit === 'hangs' || habit === 'grows'; size += GROWTH_BYTES) {
    // A sparse file, which costs the test's disk nothing.
    if (habit === 'grows') truncateSync(file, size);
    await delay(50);
  }
  append('End of NVIDIA bug report log file.\n');
}

/** As nvidia-debugdump does: a child of the script, with every GPU open. */
function holdGpus(tree: HostTree): void {
  const gpus = tree.bound();
  const files = gpus.map(({ minor }) => openSync(tree.path(`dev/nvidia${minor}`), 'r'));
  const { pid = 0 } = spawn('sleep', ['600'], { stdio: ['ignore', 'ignore', 'ignore', ...files] });
  for (const { uuid } of gpus) noteOpened(tree, uuid, pid);
  symlinkSync(`/proc/${pid}`, tree.path(`proc/${pid}`));
  tree.write('smi/bug-report-child', String(pid));
}

function fail(message: string): void {
  process.stdout.write(`${message}\n`);
  process.exitCode = 1;
}
