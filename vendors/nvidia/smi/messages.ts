// What nvidia-smi prints in place of a GPU's values, or beside them.
import { canonicalPciAddress } from '../../../model/pci-address.ts';

const ADDRESS = '([0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\\.\\d)';
// Tools that gather output put the host's name first. In a CSV row, it would be a process's name.
const LOST_GPU = new RegExp(
  `^[^,]*?Unable to determine the device handle for GPU ?(?:\\d+: )?${ADDRESS}`,
  'i',
);
const DENIED = /Insufficient Permissions|blocked by the operating system/i;
const CORRUPT_INFOROM = new RegExp(`^WARNING: infoROM is corrupted at gpu ${ADDRESS}`, 'i');
const FAILURE =
  /^(Failed to initialize NVML|NVIDIA-SMI has failed|NVIDIA-SMI couldn't find|No devices were found|Unable to determine the device handle)/i;

/** The address that an error line gives up on, unless it only lacked the right to look. */
export function lostAddressIn(line: string): string | undefined {
  const address = LOST_GPU.exec(line.trim())?.[1];
  return address && !DENIED.test(line) ? canonicalPciAddress(address) : undefined;
}

export function corruptInforomIn(line: string): string | undefined {
  return canonicalPciAddress(CORRUPT_INFOROM.exec(line.trim())?.[1] ?? '');
}

export function saysVersionMismatch(output: string): boolean {
  return /Driver\/library version mismatch/i.test(output);
}

export function saysNoDevices(output: string): boolean {
  return /No devices were found/i.test(output);
}

/** Whether a line is nvidia-smi saying that it could not look. */
export function isFailureLine(line: string): boolean {
  return FAILURE.test(line.trim());
}
