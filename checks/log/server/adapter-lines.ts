// The health messages of mlx5, the driver of ConnectX and BlueField adapters.
import { ended, fault, type ServerEvent } from './events.ts';

const MLX5 = /^mlx5_core ([0-9a-f]{4,8}:[0-9a-f:.]{7}): (?:[\w.]{1,60}:\d+:\(pid \d+\): )?(.*)/;
const FATAL = /^(Fatal error (\d+ )?detected|health recovery (failed|flow aborted))/;
// Some kernels misspell it. The version is printed when the adapter starts, and is all ones if it is dead.
const WORKS = /^(health re[cv]overy succee?ded|firmware version: (?!65535))/;

export function adapterEvent(text: string): ServerEvent | undefined {
  const [, pciAddress, said = ''] = MLX5.exec(text) ?? [];
  if (!pciAddress) return undefined;
  const found = (reason: Parameters<typeof fault>[0], what: string) => ({
    ...fault(reason, pciAddress, `Network adapter ${pciAddress} ${what}`),
    device: { pciAddress },
  });
  if (FATAL.test(said)) return found('NetworkAdapterFailed', 'had a fatal error');
  if (said.startsWith("device's health compromised"))
    return found('NetworkAdapterUnhealthy', 'has missed its health checks');
  if (/^Port module event\[error\]: module \d+, Cable error, High Temperature/.test(said))
    return found('TransceiverHot', 'has a transceiver that is too hot');
  if (WORKS.test(said)) return ended(pciAddress, 'NetworkAdapterFailed', 'NetworkAdapterUnhealthy');
  if (/^Port module event: module \d+, Cable plugged/.test(said))
    return ended(pciAddress, 'TransceiverHot');
  return undefined;
}
