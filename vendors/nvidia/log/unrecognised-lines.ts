// An error line that no rule understands must not pass for health.
import { onNode, logFinding, type NodeLogEvent } from '../../../checks/log/events.ts';

/** Most notes that start with `nvidia` and an address are the kernel's own, and routine. */
const OF_DRIVER =
  /^(NVRM\b|nvidia-(uvm|nvswitch\d*|nvlink):|nvidia-modeset: ERROR|nvidia \S+: Direct firmware load)/;
const SOUNDS_BAD =
  /fail|error|fatal|\bfault|timeout|timed out|assert|NV_ERR_|cannot|can't|could ?n[o']t|unable|invalid|corrupt|halt|crash|panic|\bhang\b|hung|stuck|\blocked|lost|\bbad\b|unexpected|uncorrect|not respond|not supported|no firmware|fallen off|(needs?|requires?) .{0,12}re(set|boot)|re(set|boot) required/i;

const HARMLESS = new RegExp(
  [
    // An application has asked for too much.
    /NV_ERR_NO_MEMORY|Out of memory|Cannot allocate sysmem|VM: \w+: failed to allocate/,
    // A laptop's or a workstation's firmware lacks a feature.
    /SBIOS|PlatformRequestHandler|Invalid Display Mask|dynamic boost/,
    // These are printed around a line that has a rule.
    /This PCI I\/O region assigned to your NVIDIA device is invalid|system BIOS may have misconfigured/,
    /A GPU crash dump has been created|GSP Timeout \*|Note: Please also check logs above/,
  ]
    .map(({ source }) => source)
    .join('|'),
);

export function soundsBad(line: string): boolean {
  return SOUNDS_BAD.test(line);
}

export function isDriverError(line: string): boolean {
  return OF_DRIVER.test(line) && soundsBad(line) && !HARMLESS.test(line);
}

export function unrecognised(line: string): NodeLogEvent {
  const seen = logFinding('UnrecognisedDriverError', () => `Not understood: ${line}`, line);
  // Repeats differ in their handles and counters.
  const variant = line.slice(0, 200).replace(/(0x)?[0-9a-f]*\d[0-9a-f]*/gi, '');
  return onNode({ ...seen, variant });
}
