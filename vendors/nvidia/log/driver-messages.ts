import { canonicalUuid } from '../../../model/gpu-uuid.ts';
import { canonicalPciAddress } from '../../../model/pci-address.ts';
import {
  onGpu,
  logFinding,
  type GpuFault,
  type KernelLogParser,
  type LogEvent,
} from '../../../checks/log/events.ts';
import { GPU_RULES, NODE_RULES, type LineRule } from './line-rules.ts';
import { SXID, sxidEvent } from './sxid-lines.ts';
import { isDriverError, unrecognised } from './unrecognised-lines.ts';
import { xidEvent } from './xid-lines.ts';

// A workload chooses the process name inside a line, so address and code are taken from its start.
const XID = /^NVRM: Xid \((?:PCI:)?([0-9a-f:.]+)(?: GPU-C?I:\w+)*\): (\d{1,4}),(.*)$/i;
const IDENTITY = /^NVRM: GPU at (?:PCI:)?([0-9a-f:.]+): (GPU-[0-9a-f-]+)/i;
const SUBJECT = /^NVRM: The NVIDIA GPU ([0-9a-f]+:[0-9a-f:.]+)/i;
const LOADED = /^NVRM: loading NVIDIA/;
const PROBE_SUMMARY = /^NVRM: The NVIDIA probe routine failed/;
/** A vGPU host's virtual functions, and GPUs that are left out on purpose, fail their probe too. */
const PROBE_DECLINED = /^NVRM: (?:Aborting probe for VF|ignoring the legacy GPU) ([0-9a-f:.]+)/i;
export const PCIE_SEVERITY = /\bUncorrect(?:ed|able) \((Fatal|Non-Fatal)\)/;

/** Reads the kernel's messages about NVIDIA's devices, given without their time stamps. */
export class DriverMessages implements KernelLogParser {
  /** Some messages span lines, of which only the first has the address. */
  #subject: string | undefined;
  #declined: string | undefined;
  #hasProbeFailed = false;
  #isPcieErrorFatal = true;
  #lastAddress: { spelling: string; pciAddress?: string } = { spelling: '' };

  parseRecord(text: string): LogEvent[] {
    // An Xid has one line, and a break in it is from the name of a process.
    const lines = text.startsWith('NVRM: Xid') ? [text] : text.split('\\x0a');
    return lines.flatMap((line) => this.parse(line.trim()) ?? []);
  }

  parse(text: string): LogEvent | undefined {
    const xid = this.#parseXid(text);
    if (xid) return xid;
    const severity = PCIE_SEVERITY.exec(text)?.[1];
    if (severity) this.#isPcieErrorFatal = severity === 'Fatal';
    if (!text.startsWith('NVRM') && !text.startsWith('nvidia')) return undefined;
    if (SXID.test(text)) return sxidEvent(text);
    if (LOADED.test(text)) {
      this.#hasProbeFailed = false;
      return { kind: 'driver-loaded' };
    }
    return parseIdentity(text) ?? this.#parseOther(text);
  }

  #parseXid(text: string): LogEvent | undefined {
    const [, spelling, code, detail = ''] = XID.exec(text) ?? [];
    if (spelling === undefined) return undefined;
    if (spelling !== this.#lastAddress.spelling)
      this.#lastAddress = { spelling, pciAddress: canonicalPciAddress(spelling) };
    const { pciAddress } = this.#lastAddress;
    return pciAddress ? xidEvent(pciAddress, Number(code), detail.trim(), text) : undefined;
  }

  #parseOther(text: string): LogEvent | undefined {
    this.#subject = SUBJECT.exec(text)?.[1] ?? this.#subject;
    this.#declined = canonicalPciAddress(PROBE_DECLINED.exec(text)?.[1] ?? '') ?? this.#declined;

    const rule = GPU_RULES.find(({ pattern }) => pattern.test(text));
    const fault = rule && this.#faultOf(rule, text);
    if (fault) {
      this.#hasProbeFailed ||= fault.isAtProbe === true;
      return fault.isAtProbe && fault.pciAddress === this.#declined ? undefined : fault;
    }
    const ofNode = NODE_RULES.find(({ pattern }) => pattern.test(text));
    if (ofNode) {
      const { reason, message, endsLoad } = ofNode;
      return { kind: 'node', finding: logFinding(reason, message, text), endsLoad };
    }
    if (this.#hasProbeFailed && PROBE_SUMMARY.test(text)) return undefined;
    // A fault whose GPU is not known is not understood either.
    return rule || isDriverError(text) ? unrecognised(text) : undefined;
  }

  #faultOf(rule: LineRule, text: string): GpuFault | undefined {
    const { pattern, message, xid, isIndirect, isAtProbe } = rule;
    const isMild = rule.reason === 'PcieFatalError' && !this.#isPcieErrorFatal;
    const seen = logFinding(isMild ? 'PcieRecoveryFailed' : rule.reason, message, text, { xid });
    const fault = onGpu(pattern.exec(text)?.[1] ?? this.#subject, seen);
    return fault && { ...fault, isIndirect, isAtProbe };
  }
}

function parseIdentity(text: string): LogEvent | undefined {
  const [, address = '', name] = IDENTITY.exec(text) ?? [];
  const pciAddress = canonicalPciAddress(address);
  const uuid = canonicalUuid(name);
  return pciAddress && uuid ? { kind: 'identity', pciAddress, uuid } : undefined;
}
