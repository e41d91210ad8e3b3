import {
  logFinding,
  onNode,
  type KernelLogParser,
  type LogEvent,
} from '../../../checks/log/events.ts';
import { healthOf } from '../../../model/finding.ts';
import { isBroken } from '../../../model/health.ts';
import { canonicalPciAddress } from '../../../model/pci-address.ts';
import type { Reason } from '../../../model/reasons.ts';
import { LINE_RULES, type LineRule } from './line-rules.ts';

const ADDRESS = String.raw`[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]`;
export const MESSAGE_START = new RegExp(
  String.raw`\bamdgpu(?: ${ADDRESS})?: |\[drm:[\w.]{1,80} \[amdgpu\]\] |\[drm\] (?=Initialized amdgpu |RAM width )`,
);
// A workload chooses the process name inside a line, so its meaning is taken from its start.
const PREFIX = new RegExp(
  String.raw`^(?:amdgpu (${ADDRESS}): |${MESSAGE_START.source})(?:amdgpu: |\[drm\] |\*ERROR\* |\{\d+\} ?){0,4}`,
);
const NAMED_IN_TEXT = new RegExp(
  `^(?:probe of|Initialized amdgpu .{1,30} for|ASIC reset failed .{1,40} dev,) (${ADDRESS})`,
);
const MEMORY_TYPE = /^RAM width \d+bits (\w+)/;
const SYSTEM_MEMORY = /^(LP)?DDR/;

interface Said {
  rule: LineRule;
  pciAddress: string | undefined;
  line: string;
}

/** Reads amdgpu's messages, given without their time stamps. */
export class AmdgpuMessages implements KernelLogParser {
  /** Older drivers leave the address out of some lines. */
  #lastAddress: string | undefined;
  #lastReset: string | undefined;
  /** Graphics inside a CPU. In a log, only its memory tells it from a GPU. */
  readonly #integrated = new Set<string>();
  /** The GPUs whose errors, or whose reset, the log has shown. */
  readonly #accountedFor = new Set<string>();

  parseRecord(record: string): LogEvent[] {
    const said = this.#read(record);
    return said && !said.rule.isTotal ? eventsOf(said) : [];
  }

  /** A saved log can be an excerpt, and has no readings beside it. So weaker signs count too. */
  parse(line: string): LogEvent[] {
    const said = this.#read(line);
    if (!said) return [];
    const { rule, pciAddress = '' } = said;
    if (rule.isTotal && this.#accountedFor.has(pciAddress)) return [];
    if (rule.isReset || rule.finding?.[0] === 'UncorrectableError')
      this.#accountedFor.add(pciAddress);
    return [...eventsOf(said), ...unnamedHangIn(said)];
  }

  #read(line: string): Said | undefined {
    const [prefix, inPrefix] = PREFIX.exec(line) ?? [];
    if (prefix === undefined) return undefined;
    const text = line.slice(prefix.length);
    const named = canonicalPciAddress(inPrefix ?? NAMED_IN_TEXT.exec(text)?.[1] ?? '');
    this.#lastAddress = named ?? this.#lastAddress;
    this.#noteMemoryType(text);

    const rule = LINE_RULES.find(({ pattern }) => pattern.test(text));
    if (!rule) return undefined;
    if (rule.isOfHive) this.#lastReset = named;
    const pciAddress = named ?? (text.startsWith('GPU Recovery') ? this.#lastReset : undefined);
    const isIntegrated = this.#integrated.has(pciAddress ?? this.#lastAddress ?? '');
    return isIntegrated ? undefined : { rule, pciAddress, line };
  }

  #noteMemoryType(text: string): void {
    const type = MEMORY_TYPE.exec(text)?.[1];
    if (!type || !this.#lastAddress) return;
    if (SYSTEM_MEMORY.test(type)) this.#integrated.add(this.#lastAddress);
    else this.#integrated.delete(this.#lastAddress);
  }
}

function eventsOf({ rule, pciAddress, line }: Said): LogEvent[] {
  if (!pciAddress) return withoutAddress(rule, line);
  const { finding, ends, isReset, isOfHive, isFatal } = rule;
  const events: LogEvent[] = [];
  if (ends) events.push({ kind: 'over', pciAddress, reasons: ends, isReset });
  if (finding)
    events.push({ kind: 'fault', pciAddress, finding: logFinding(...finding, line), isOfHive });
  if (isFatal) {
    const message = `A fatal error has stopped the hive of ${pciAddress}`;
    events.push(onNode(logFinding('FatalGpuError', message, line)));
  }
  return events;
}

/** The node has such a hang until the driver acts on it, and so names the GPU. */
function unnamedHangIn({ rule: { finding, ends, isOfHive }, pciAddress, line }: Said): LogEvent[] {
  const reason: Reason = 'GpuHang';
  if (isOfHive || ends?.includes(reason)) return [{ kind: 'ended', reason }];
  return !pciAddress && finding?.[0] === reason ? [onNode(logFinding(...finding, line))] : [];
}

/** A fault must not pass for health. */
function withoutAddress({ finding }: LineRule, line: string): LogEvent[] {
  if (!finding || !isBroken(healthOf([{ reason: finding[0] }]))) return [];
  const message = `The driver does not say which GPU this is about: ${line}`;
  return [onNode({ ...logFinding('UnrecognisedDriverError', message, line), variant: finding[0] })];
}
