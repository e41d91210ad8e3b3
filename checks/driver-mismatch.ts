import { saysVersionMismatch } from '../vendors/nvidia/smi/messages.ts';
import { observe, type Observation } from '../model/finding.ts';

/** Takes what nvidia-smi printed when it failed. */
export function checkDriverMismatch(output: string): Observation[] {
  const message =
    "The driver's libraries do not match its kernel module, so new CUDA work cannot start";
  return saysVersionMismatch(output) ? [observe('driver', 'DriverMismatch', message, output)] : [];
}
