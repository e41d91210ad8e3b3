// Machine checks, EDAC's reports, and the firmware's own (APEI).
import {
  CORRECTED_PER_DAY,
  describeCorrected,
  describeUncorrected,
} from '../../node/memory-errors.ts';
import { fault, type ServerFault } from './events.ts';

const EDAC = /^EDAC MC\d+: (\d{1,9}) ([CU])E (?:.{1,120}? )??on (.{1,120}?)(?: \(|$)/;
const NO_LABEL = /^(unknown|any) memory/;
const BANK =
  /^mce: \[Hardware Error\]: CPU (\d{1,5}): Machine Check( Exception)?: \w+ Bank (\d{1,3}): ([0-9a-f]{16})\b/;
const AMD_BANK =
  /^\[Hardware Error\]: CPU:(\d{1,5}) \([\w:]{1,20}\) MC(\d{1,3})_STATUS\[[\w-]+\|UE\|/;
const FATAL =
  /^(mce: \[Hardware Error\]: Machine check: Processor context corrupt|Kernel panic - not syncing: Fatal (local machine check|[Mm]achine check|hardware error)|\[Hardware Error\]: (Uncorrected, software|System Fatal error))/;
const POISONED =
  /^(mce: Uncorrected hardware memory error in user-access|Memory failure: 0x[0-9a-f]+: (Sending SIGBUS to|Killing) )/;
const FIRMWARE = /^(\{\d+\})?\[Hardware Error\]: +(.*)/;
const SEVERITY = /^(?:event severity|Error \d+, type): (\w+)/;

const UNCORRECTED_BIT = 1n << 61n;
const ENABLED_BIT = 1n << 60n;

const uncorrected = (label?: string) =>
  fault('UncorrectedMemoryError', label, describeUncorrected(label));
const corrected = (count: number, label?: string): ServerFault => ({
  ...fault('CorrectedMemoryErrors', label, describeCorrected(label)),
  rate: { count, limit: CORRECTED_PER_DAY },
});
const machineCheck = (cpu: string, bank: string) =>
  fault(
    'MachineCheck',
    `CPU ${cpu}`,
    `CPU ${cpu} had an uncorrected machine check in bank ${bank}`,
  );
const fatalError = () =>
  fault('MachineCheck', undefined, 'The server had an uncorrected hardware error');
const survived = (address?: string) =>
  fault(
    'HardwareError',
    address,
    `The firmware reports a recoverable hardware error${address ? ` at PCI device ${address}` : ''}`,
  );

export class MemoryLines {
  /** Of the firmware's record that is being printed. */
  #severity: string | undefined;
  /** EDAC repeats what the processor and the firmware report, and adds the DIMM. */
  #hasEdac = false;

  parse(text: string): ServerFault | undefined {
    const [, count, kind, named = ''] = EDAC.exec(text) ?? [];
    if (count !== undefined) {
      this.#hasEdac = true;
      const label = NO_LABEL.test(named) ? undefined : named.trim();
      return kind === 'U' ? uncorrected(label) : corrected(Number(count), label);
    }
    if (POISONED.test(text)) return uncorrected();
    if (FATAL.test(text)) return fatalError();
    const [, cpu, bank = ''] = AMD_BANK.exec(text) ?? [];
    if (cpu) return machineCheck(cpu, bank);
    return this.#parseBank(text) ?? this.#parseFirmware(text);
  }

  #parseBank(text: string): ServerFault | undefined {
    const [, cpu, exception, bank = '', hex] = BANK.exec(text) ?? [];
    if (!cpu) return undefined;
    const status = BigInt(`0x${hex}`);
    // The error codes of a memory controller are 000F 0000 1MMM CCCC.
    const isOfMemory = (status & 0xef80n) === 0x80n;
    if (!(status & UNCORRECTED_BIT)) return isOfMemory ? this.#unplacedCorrected() : undefined;
    if (isOfMemory) return uncorrected();
    // Some firmware leaves such a status, from before reporting was enabled, at every boot.
    return exception || status & ENABLED_BIT ? machineCheck(cpu, bank) : undefined;
  }

  #parseFirmware(text: string): ServerFault | undefined {
    const [, number, said] = FIRMWARE.exec(text) ?? [];
    if (said === undefined) return undefined;
    const severity = SEVERITY.exec(said)?.[1];
    this.#severity = severity ?? this.#severity;
    const isUncorrected = this.#severity === 'fatal' || this.#severity === 'recoverable';
    // Only the records that the firmware has kept from the previous boot have no number.
    if (!number) {
      const unit = /^section_type: .{0,20}(memory|processor) error/.exec(said)?.[1];
      const message = `The firmware reports an uncorrected ${unit} error in the previous boot`;
      return unit && isUncorrected ? fault('HardwareError', unit, message) : undefined;
    }
    if (severity === 'fatal') return fatalError();
    if (said.startsWith('section_type: memory error')) {
      if (this.#severity === 'corrected') return this.#unplacedCorrected();
      return isUncorrected ? uncorrected() : undefined;
    }
    const dimm = /^DIMM location: (?!not present)(.{1,120})/.exec(said)?.[1];
    if (dimm && isUncorrected) return uncorrected(dimm.trim());
    if (this.#severity !== 'recoverable') return undefined;
    const address = /^device_id: ([0-9a-f]{4,8}:[0-9a-f:.]{7})/.exec(said)?.[1];
    return address || /^section[_ ]type: /.test(said) ? survived(address) : undefined;
  }

  #unplacedCorrected(): ServerFault | undefined {
    return this.#hasEdac ? undefined : corrected(1);
  }
}
