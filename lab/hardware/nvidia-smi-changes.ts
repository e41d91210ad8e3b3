// The simulated nvidia-smi's commands that change a GPU.
import type { BoundGpu, HostTree } from './host-tree.ts';
import { busId, cell, ok, type Reply } from './nvidia-smi-values.ts';
import { isOpen } from './open-gpus.ts';

const IN_USE = 'In use by another client';
/** The real one names these whoever the client is. */
const ADVICE =
  '\n\n1 device is currently being used by one or more other processes (e.g., Fabric Manager, an X server or another nvidia-smi).';

function isInUse(tree: HostTree, gpu: BoundGpu): boolean {
  return isOpen(tree, gpu.uuid) || cell(tree, gpu, 'persistence_mode') === 'Enabled';
}

/** From 595 a reset overlooks nvidia_drm. */
function isHeldUnseen(tree: HostTree, gpu: BoundGpu): boolean {
  const { unseenClient = 0 } = tree.behaviour;
  const resets = tree.smiCalls().filter((call) => call.includes('--gpu-reset')).length;
  const isHeldByDrm = tree.hasModeset && parseInt(cell(tree, gpu, 'driver_version')) < 595;
  return isHeldByDrm || unseenClient === 'stays' || resets <= unseenClient;
}

function notReset(lines: string[], advice = ''): Reply {
  const output = ['The following GPUs could not be reset:', ...lines].join('\n  ');
  return { exitCode: 255, output: output + advice };
}

export function reset(tree: HostTree, gpus: BoundGpu[]): Reply {
  const { isVgpuGuest, resetsTogether } = tree.behaviour;
  const unlisted = tree.bound().filter(({ uuid }) => gpus.every((gpu) => gpu.uuid !== uuid));
  // That it fails is in the manual. The words follow reports of other resets that take in a group.
  if (resetsTogether && unlisted.length > 0)
    return notReset(
      unlisted.map((peer) => `Unlisted GPU ${busId(peer)}: ${IN_USE}`),
      ADVICE,
    );
  for (const gpu of gpus) {
    if (isVgpuGuest && cell(tree, gpu, 'mig.mode.current') === 'Enabled')
      return { exitCode: 3, output: `Resetting GPU ${busId(gpu)} is not supported.` };
    if (isHeldUnseen(tree, gpu) || isInUse(tree, gpu))
      return notReset([`GPU ${busId(gpu)}: ${IN_USE}`], ADVICE);
    if (tree.behaviour.reset === 'fails') return notReset([`GPU ${busId(gpu)}: Unknown Error`]);
  }
  if (tree.behaviour.reset !== 'doesNotHelp')
    for (const { pciAddress } of gpus) tree.reinitialise(pciAddress);
  return ok(
    [...gpus.map((gpu) => `GPU ${busId(gpu)} was successfully reset.`), 'All done.'].join('\n'),
  );
}

export function drain(tree: HostTree, gpu: BoundGpu, args: string[]): Reply {
  const isDraining = tree.state(gpu.pciAddress, 'draining') !== undefined;
  if (args.includes('-q'))
    return ok(
      `The current drain state of GPU ${busId(gpu)} is: ${isDraining ? '' : 'not '}draining.`,
    );
  const isUndoing = args.includes('-m') && args.at(-1) === '0';
  if (!isUndoing && isInUse(tree, gpu)) return { exitCode: 255, output: IN_USE };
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
