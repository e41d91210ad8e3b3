// The log of NVIDIA's Fabric Manager, from its own file or from syslog.
import type { Reason } from '../../../model/reasons.ts';
import {
  onNode,
  logFinding,
  type NodeLogEvent,
  type SwitchManagerLine,
} from '../../../checks/log/events.ts';
import { switchError } from './sxid-lines.ts';
import { soundsBad, unrecognised } from './unrecognised-lines.ts';

const OWN_LAYOUT = /\[\w{3} \d\d \d{4} [\d:]{8}\] \[(\w+)\] \[tid \d+\] (.*)$/;
const IN_SYSLOG = /\b(?:nv-fabricmanager?|nvidia-fabricmanager(?:-start\.sh)?)(?:\[\d+\])?: (.*)$/;
const FROM_SYSTEMD =
  /\bsystemd\[1\]: (nvidia-fabricmanager\.service: .*|(?:Failed to start|Started) .{0,40}fabric manager.*)$/i;

const STARTING = /^Fabric Manager version \S+ is running/;
const FABRIC_MODE = /^Fabric Mode = (\d)/;
const STARTED = /^(Successfully configured all the available|Started .{0,40}fabric manager)/i;
const SWITCH_ERROR = /^detected NVSwitch (\S+) error (\d+) .*?pci bus id ([0-9a-f:.]+)/i;
const NO_SWITCH = /NV_WARN_NOTHING_TO_DO/;
const EXITED =
  /^Failed to start|\.service: (Failed with result|\w+ process exited, .{0,30}status=[1-9])|failed! Exit code/;
const GAVE_UP =
  /aborting|(don't|doesn't|does not) match with|config file item.{0,80}invalid|^request to query NVSwitch device information|^failed to (open|allocate|acquire) .{0,60}(driver|privileges)|^(failed|unable) to (parse|open|load) .{0,20}topology/i;
const MULTICAST_FAILED = /^failed to (find|allocate|setup|set up) .{0,100}multicast/i;

export function parseSwitchManagerLine(line: string): SwitchManagerLine | undefined {
  const [, level, own] = OWN_LAYOUT.exec(line) ?? [];
  const text = own ?? (IN_SYSLOG.exec(line) ?? FROM_SYSTEMD.exec(line))?.[1];
  return text === undefined ? undefined : { text, level, isStart: STARTING.test(text) };
}

export class SwitchManagerMessages {
  /** Whether it last started in a mode in which GPUs join the fabric only with their partition. */
  isPartitioned = false;
  #foundNoSwitch = false;

  parse({ text, level }: SwitchManagerLine): NodeLogEvent | undefined {
    const found = (reason: Reason, message: string) =>
      onNode(logFinding(reason, message, text, { check: 'nvlink' }));
    const mode = FABRIC_MODE.exec(text)?.[1];
    if (mode) this.isPartitioned = mode !== '0';
    if (STARTED.test(text)) {
      this.#foundNoSwitch = false;
      return { kind: 'ended', reason: 'NvSwitchManagerFailed' };
    }
    if (level === 'INFO') return undefined;

    const [, severity = '', code = '', address] = SWITCH_ERROR.exec(text) ?? [];
    if (address) return switchError({ address, code, severity }, text);
    // Many images start it on every machine.
    if (NO_SWITCH.test(text)) {
      this.#foundNoSwitch = true;
      const message =
        'The NVSwitch manager found no NVSwitch, which is normal on a machine without';
      return onNode(logFinding('NvSwitchNotice', message, text));
    }
    if (MULTICAST_FAILED.test(text))
      return found('NvLinkMulticastFailed', `The NVSwitch manager says: ${text}`);
    if (EXITED.test(text) && this.#foundNoSwitch) return undefined;
    if (GAVE_UP.test(text) || EXITED.test(text))
      return found('NvSwitchManagerFailed', `The NVSwitch manager has stopped: ${text}`);
    const isError = level ? /^(ERROR|CRITICAL|FATAL)$/.test(level) : soundsBad(text);
    return isError ? unrecognised(text) : undefined;
  }
}
