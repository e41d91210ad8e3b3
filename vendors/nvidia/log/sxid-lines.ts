// The NVSwitch driver's errors. The address in one is a switch's, so all are about the node.
import { canonicalPciAddress } from '../../../model/pci-address.ts';
import type { Reason } from '../../../model/reasons.ts';
import { onNode, logFinding, type NodeLogEvent } from '../../../checks/log/events.ts';

export const SXID = /^nvidia-nvswitch\d+: SXid \((?:PCI:)?([0-9a-f:.]+)\): (\d{1,6}), (.*)$/i;
const SEVERITY = /^(Fatal|Non-?fatal)\b/i;
const FURTHER_LINE = /^(Severity \d|Data \{)/;
const COOLED_DOWN = '10005';

/** The driver prints these without the word Fatal or Non-fatal. */
const UNRATED: Record<string, [Reason, meaning: string]> = {
  10004: ['NvSwitchHot', 'it is too hot, and has slowed down'],
  10006: ['NvSwitchFatal', 'it is too hot, and has shut down'],
  10007: ['NvSwitchFatal', 'its registers cannot be read'],
  26006: ['NvSwitchControllerFailed', 'its controller has halted'],
  26007: ['NvSwitchControllerFailed', 'its controller has had an error'],
  26008: ['NvSwitchControllerFailed', "its controller's watchdog has fired"],
};

export function sxidEvent(line: string): NodeLogEvent | undefined {
  const [, address, code = '', detail = ''] = SXID.exec(line) ?? [];
  if (!address || FURTHER_LINE.test(detail)) return undefined;
  const severity = SEVERITY.exec(detail)?.[1];
  if (severity) return switchError({ address, code, severity }, line);
  if (code === COOLED_DOWN) return { kind: 'ended', reason: 'NvSwitchHot' };
  const [reason, meaning] = UNRATED[code] ?? ['NvSwitchNotice', detail];
  return onNode(logFinding(reason, () => `${describe(code, address)}: ${meaning}`, line));
}

/** The same code can be either, so the line's own word decides. */
export function switchError(
  { address, code, severity }: { address: string; code: string; severity: string },
  line: string,
): NodeLogEvent {
  const isFatal = /^fatal$/i.test(severity);
  const message = () => `${isFatal ? 'Fatal' : 'Non-fatal'} ${describe(code, address)}`;
  return onNode(logFinding(isFatal ? 'NvSwitchFatal' : 'NvSwitchNotice', message, line));
}

function describe(code: string, address: string): string {
  return `SXid ${code} on NVSwitch ${canonicalPciAddress(address) ?? address}`;
}
