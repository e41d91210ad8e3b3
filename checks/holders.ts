import type { HoldingProcess } from '../adapters/host/holder-scan.ts';
import type { Holder } from '../model/resources/gpu-node.ts';

/** The kernel cuts a command's name to this length. */
const COMMAND_LENGTH = 15;

const SYSTEM_COMMANDS = [
  'dcgm-exporter',
  'gpu-feature-discovery',
  'gpu-kubelet-plugin',
  'gpud',
  'nv-fabricmanager',
  'nv-hostengine',
  'nvidia-cuda-mps-control',
  'nvidia-device-plugin',
  'nvidia-gridd',
  'nvidia-imex',
  'nvidia-persistenced',
  'nvidia-powerd',
  'nvidia-smi',
  'Xorg',
].map((name) => name.slice(0, COMMAND_LENGTH));

type Named = Pick<Holder, 'command' | 'kind'>;

export function classifyHolder({
  pid,
  command,
  executable,
  podUid,
}: HoldingProcess): Omit<Holder, 'since'> {
  // Any process can name itself, so in a pod the program it runs has to agree.
  const isGenuine = !podUid || !executable || executable.startsWith(command);
  const isSystem = SYSTEM_COMMANDS.includes(command.slice(0, COMMAND_LENGTH)) && isGenuine;
  return { pid, command, kind: isSystem ? 'System' : 'Workload', podUid };
}

/** This one lets go by itself when persistence mode is turned off. */
export function isPersistenceDaemon({ command, kind }: Named): boolean {
  return kind === 'System' && command.startsWith('nvidia-persiste');
}
