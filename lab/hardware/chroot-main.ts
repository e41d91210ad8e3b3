// Stands in for chroot on a lab agent's PATH, and plays the host's programs that it is asked to run.
import { appendFileSync, existsSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { waitFor } from '../wait-for.ts';
import { ipmitool } from './bmc.ts';
import { HostTree } from './host-tree.ts';
import { main as nvidiaSmi } from './nvidia-smi-main.ts';
import { stallIfTold } from './stall.ts';

export async function main(hostRoot: string, [root = '', ...command]: string[]): Promise<void> {
  const libraries = /^\/usr\/bin\/env LD_LIBRARY_PATH=(\S+) /.exec(command.join(' '))?.[1];
  const start = libraries
    ? command.findIndex((word, place) => place > 0 && !word.includes('='))
    : 0;
  const [path = '', ...args] = command.slice(start);
  const tree = new HostTree(hostRoot);
  const program = basename(path);
  // A folder that is no root file system has no loader, and the kernel says the same then.
  if (!existsSync(join(root, path)) || !existsSync(join(root, 'usr')))
    return fail(`chroot: failed to run command '${path}'`);
  appendFileSync(
    tree.path('smi/chroots'),
    `/${relative(hostRoot, root)} ${[program, ...args].join(' ')}\n`,
  );
  if (program === 'nvidia-smi') {
    const hasLibrary =
      path.startsWith('/usr/') || existsSync(join(root, libraries ?? '', 'libnvidia-ml.so.1'));
    if (hasLibrary) return nvidiaSmi(hostRoot, args);
    return fail("NVIDIA-SMI couldn't find libnvidia-ml.so library in your system.", 12);
  }

  if (program === 'nvidia-bug-report.sh')
    return (await import('./bug-report.ts')).bugReport(tree, root, args);
  if (program === 'ipmitool') return ipmitool(tree, args);

  const name = args.at(-1) ?? '';
  if (program === 'modprobe') modprobe(tree, name, args.includes('-r'));
  if (program === 'touch') tree.write(name, '');
  if (program === 'systemctl') await control(tree, name, args[0] === 'start');
  if (program === 'nvidia-persistenced') await control(tree, program, true);
  await stallIfTold(tree, args);
}

function modprobe(tree: HostTree, name: string, isRemoval: boolean): void {
  if (!isRemoval && tree.bound().length === 0)
    return fail(`modprobe: could not insert '${name}': No such device`);
  const others = tree.modules.filter((module) => module !== name);
  tree.modules = isRemoval ? others : [...others, name];
}

/** The lab owns the daemons' processes, so it is asked, and this waits until it has acted. */
async function control(tree: HostTree, name: string, isStart: boolean): Promise<void> {
  if (isStart && tree.read(`daemons/${name}/broken`)) return fail(`Job for ${name} failed.`);
  tree.write(`daemons/${name}/order`, isStart ? 'start' : 'stop');
  await waitFor(`${name} to obey`, () => !tree.read(`daemons/${name}/order`));
}

function fail(message: string, exitCode = 1): void {
  process.stderr.write(`${message}\n`);
  process.exitCode = exitCode;
}
