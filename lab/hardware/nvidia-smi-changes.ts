// The simulated nvidia-smi's commands that change a GPU.
import { scanHolders } from '../../adapters/host/holder-scan.ts';
import type { BoundGpu, HostTree } from './host-tree.ts';
import { busId, cell, ok, type Reply } from './nvidia-smi-values.ts';

async function isInUse(tree: HostTree, gpu: BoundGpu): Promise<boolean> {
  const { holders } = await scanHolders(tree.root);
  const isHeld = holders.some(({ minors }) => minors.includes(gpu.minor));
  return isHeld || cell(tree, gpu, 'persistence_mode') === 'Enabled';
}

export async function reset(tree: HostTree, gpus: BoundGpu[]): Promise<Reply> {
  const refusal = (gpu: BoundGpu, why: string) => ({
    exitCode: 255,
    output: `The following GPUs could not be reset:\n  GPU ${busId(gpu)}: ${why}`,
  });
  for (const gpu of gpus) {
    if (await isInUse(tree, gpu)) return refusal(gpu, 'In use by another client');
    if (tree.behaviour.reset === 'fails') return refusal(gpu, 'Unknown Error');
  }
  if (tree.behaviour.reset !== 'doesNotHelp')
    for (const { pciAddress } of gpus) tree.reinitialise(pciAddress);
  return ok(
    [...gpus.map((gpu) => `GPU ${busId(gpu)} was successfully reset.`), 'All done.'].join('\n'),
  );
}

export async function drain(tree: HostTree, gpu: BoundGpu, args: string[]): Promise<Reply> {
  const isDraining = tree.state(gpu.pciAddress, 'draining') !== undefined;
  if (args.includes('-q'))
    return ok(
      `The current drain state of GPU ${busId(gpu)} is: ${isDraining ? '' : 'not '}draining.`,
    );
  const isUndoing = args.includes('-m') && args.at(-1) === '0';
  if (!isUndoing && (await isInUse(tree, gpu)))
    return { exitCode: 255, output: 'In use by another client' };
  if (args.includes('-m')) {
    tree.setState(gpu.pciAddress, 'draining', isUndoing ? undefined : 'yes');
    return ok(
      `Successfully set GPU ${busId(gpu)} drain state to: ${isUndoing ? 'not ' : ''}draining.`,
    );
  }
  const isLast = tree.bound().length === 1 && tree.driver === 'host';
  const isVirtual = tree.read('proc/cpuinfo')?.includes('hypervisor');
  if (!isDraining || isLast || isVirtual || tree.behaviour.removalFails)
    return { exitCode: 255, output: 'Failed to remove the GPU: Unknown Error' };
  tree.unbind(gpu.pciAddress);
  return ok('Successfully removed the GPU.');
}
