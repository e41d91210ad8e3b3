// Why nvidia-smi would not reset a GPU, and whether another try could do better. Its words are the
// same for a process that is gone a moment later and for a kernel module that never lets go.
import { canonicalPciAddress } from '../../../model/pci-address.ts';
import { listSome } from '../../../model/text.ts';
import type { GpuToReset } from '../../driver-steps.ts';

const IN_USE = /in use by|being used by/i;
const NO_DRIVER = /NVIDIA-SMI has failed|NVIDIA-SMI couldn't find|Failed to initialize NVML/i;
const UNSUPPORTED = /not supported/i;
const OWN_RESET_UNSUPPORTED = /Resetting GPU \S+ is not supported/i;
/** One line for each GPU that stood in the way, whether or not it was asked for. */
const GPU_LINE = /^[ \t]*(?:Unlisted )?GPU ([0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.\d):/gim;
const NAMES_PEERS = /NVLink|NVSwitch|\bpeers?\b/i;
const BEFORE_AMPERE = /\b(G?[PV]100S?|Quadro RTX|TITAN RTX)\b/i;
const AMPERE_BOARD = /\bA[18]00-SXM/i;
/** From this release a reset overlooks nvidia_drm. */
const FIRST_TO_OVERLOOK_DRM = 595;

/** What is known of the GPU and its host. */
export interface ResetSetting extends Omit<GpuToReset, 'uuid'> {
  hasModesetting: boolean;
  isVirtual: boolean;
}

export interface ResetFailure {
  /** `InUse` may pass, but need not. `Blocked` will not, and is the host's doing. */
  kind: 'Passing' | 'InUse' | 'Blocked' | 'Failed';
  /** The cause and its cure, where they are known. */
  why?: string;
}

export function saysInUse(output: string): boolean {
  return IN_USE.test(output);
}

/** For a GPU that no process was seen to hold, before or after. */
export function judgeResetFailure(output: string, setting: ResetSetting): ResetFailure {
  if (NO_DRIVER.test(output) && setting.isDriverStarting)
    return { kind: 'Passing', why: 'the driver is still starting' };
  const cause = findPeers(output, setting) ?? findModesetting(output, setting);
  if (cause) return { kind: 'Blocked', why: cause };
  if (saysInUse(output))
    return {
      kind: 'InUse',
      why: 'the driver says that the GPU is in use, but no process has it open',
    };
  return { kind: 'Failed', why: findUnsupported(output, setting) };
}

function findPeers(output: string, setting: ResetSetting): string | undefined {
  const { pciAddress, model = '', hasLinks, isVirtual } = setting;
  const others = [...output.matchAll(GPU_LINE)]
    .flatMap(([, address = '']) => canonicalPciAddress(address) ?? [])
    .filter((address) => address !== pciAddress);
  const isUnsupported = UNSUPPORTED.test(output);
  // A host that can reset no GPU at all lists the others too.
  const isSaid =
    NAMES_PEERS.test(output) || (others.length > 0 && !OWN_RESET_UNSUPPORTED.test(output));
  const isOnAmpereBoard = AMPERE_BOARD.test(model);
  const isOfSuchAModel = hasLinks && !isVirtual && (BEFORE_AMPERE.test(model) || isOnAmpereBoard);
  if (!isSaid && !(isOfSuchAModel && isUnsupported)) return undefined;

  const peers = others.length > 0 ? ` (${listSome(others, 2)})` : '';
  const cure = isOnAmpereBoard
    ? 'With the NVSwitch manager running, this model can be reset alone'
    : 'To spare the reboot, drain them all and run `nvidia-smi --gpu-reset`';
  return `it can only be reset together with other GPUs${peers}, as NVLink peers are, and that would end their work. ${cure}`;
}

function findModesetting(output: string, { hasModesetting, driverVersion = '' }: ResetSetting) {
  const isInTheWay = hasModesetting && parseInt(driverVersion) < FIRST_TO_OVERLOOK_DRM;
  return isInTheWay && saysInUse(output)
    ? `the kernel module nvidia_drm has modeset=1, and so keeps every GPU open. For resets to work, boot with nvidia_drm.modeset=0, or use driver ${FIRST_TO_OVERLOOK_DRM} or later`
    : undefined;
}

function findUnsupported(output: string, { isVirtual, hasMig }: ResetSetting): string | undefined {
  if (/primary GPU/i.test(output))
    return "the host's primary display GPU cannot be reset. Make another one primary in the firmware";
  if (/Insufficient Permissions/i.test(output))
    return 'the agent is not allowed to reset a GPU. Run it as root, in a privileged container';
  if (!UNSUPPORTED.test(output) || !isVirtual) return undefined;
  const what = hasMig ? 'a GPU with MIG, as no vGPU guest can' : 'its GPU';
  return `this virtual machine cannot reset ${what}. If a reboot does not help, stop and start the machine, or have its host reset the GPU`;
}
