import type { HoldingProcess } from '../../adapters/host/holder-scan.ts';
import type { Holder } from '../../model/resources/gpu-node.ts';

/** The kernel cuts a command's name to this length. */
const COMMAND_LENGTH = 15;

const cut = (name: string) => name.slice(0, COMMAND_LENGTH);

/** These only look, so running work loses nothing while they are away. */
const MONITOR_COMMANDS = [
  'dcgm-exporter',
  'gpu-feature-discovery',
  'gpu-kubelet-plugin',
  'gpud',
  'nv-hostengine',
  'nvidia-device-plugin',
  'nvidia-gpu-device-plugin',
].map(cut);

const SYSTEM_COMMANDS = [
  ...MONITOR_COMMANDS,
  'mps-control-daemon',
  'nv-fabricmanager',
  'nvidia-cuda-mps-control',
  'nvidia-gridd',
  'nvidia-imex',
  'nvidia-persistenced',
  'nvidia-powerd',
  'nvidia-smi',
  'Xorg',
].map(cut);

export function classifyHolder(
  { pid, command, executable, podUid, unit }: Omit<HoldingProcess, 'job'>,
  pausableUnits: string[],
): Omit<Holder, 'since'> {
  if (unit && !podUid && pausableUnits.includes(unit))
    return { pid, command, kind: 'System', pausableUnit: unit };
  // Any process can name itself, so in a pod the program it runs has to agree.
  const isGenuine = !podUid || !executable || executable.startsWith(command);
  const isSystem = SYSTEM_COMMANDS.includes(cut(command)) && isGenuine;
  return { pid, command, kind: isSystem ? 'System' : 'Workload', podUid };
}

/** This one should let go by itself when persistence mode is turned off. */
export function isPersistenceDaemon({ command, kind }: Holder): boolean {
  return kind === 'System' && command.startsWith('nvidia-persiste');
}

/** The agent makes these let go. */
export function isPausableDaemon(holder: Holder): boolean {
  return holder.pausableUnit !== undefined || isPersistenceDaemon(holder);
}

/** The controller makes these let go, if a DaemonSet is there to bring them back. */
export function isMonitorInPod({ command, kind, podUid }: Holder): boolean {
  return kind === 'System' && podUid !== undefined && MONITOR_COMMANDS.includes(cut(command));
}
