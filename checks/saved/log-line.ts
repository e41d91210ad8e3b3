import { parseKernelRecord } from '../../adapters/host/kernel-log.ts';

// What dmesg, syslog and journalctl put before a message. Several can stand in a row.
const KERNEL_PREFIXES = [
  /^(kern|user|daemon|syslog) *:\w+ *: /,
  /^<\d+>/,
  /^\[ *\+?\d+\.\d+( *< *[\d.]+>)?\]/,
  /^\[(\w{3} \w{3} +\d+ [\d:]{8} \d{4}|\w{3} ?\d+ \d\d:\d\d)\]/,
  /^\[ *[TC]\d+\]/,
  /^\d{4}-\d\d-\d\dT[\d:]{8},\d{6}[+-]\d\d:?\d\d /,
];
const SYSLOG_HEADER =
  /^(?:\w{3} +\d+ [\d:.]{8,}|\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)) (?:[^\s:]+ )?(\S+?)(?:\[\d+\])?: /;
const DRIVER_MESSAGE = /NVRM: |nvidia-nvswitch\d+: /;

/** The kernel's message in a line of a saved log, or nothing if the line is not from the kernel. */
export function kernelMessageIn(line: string): string | undefined {
  const record = parseKernelRecord(line);
  if (record) return record.text;

  const [header, program] = SYSLOG_HEADER.exec(line) ?? [];
  if (header && program !== 'kernel') {
    // Some collectors leave out the word `kernel`.
    return DRIVER_MESSAGE.test(`${program}: `)
      ? line.slice(line.search(DRIVER_MESSAGE))
      : undefined;
  }
  const message = withoutPrefixes(line.slice(header?.length ?? 0).replace(/^kernel: /, ''));
  if (message !== line) return message;

  // In a layout that we do not know, missing a fault would be the worse mistake.
  const start = line.search(DRIVER_MESSAGE);
  return start < 0 ? undefined : line.slice(start);
}

function withoutPrefixes(text: string): string {
  const prefix = KERNEL_PREFIXES.map((pattern) => pattern.exec(text)?.[0]).find(Boolean);
  if (!prefix) return text;
  // `journalctl -o short-monotonic` has the host after the time.
  return withoutPrefixes(
    text
      .slice(prefix.length)
      .trimStart()
      .replace(/^\S+ kernel: /, ''),
  );
}
