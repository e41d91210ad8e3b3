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
const SYSLOG_TIMES = [
  /\w{3} +\d+ [\d:.]{8,}/,
  /\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)/,
  // journalctl's short-full and short-unix.
  /\w{3} \d{4}-\d\d-\d\d [\d:.]{8,} \S+/,
  /\d{10}\.\d{6}/,
];
const SYSLOG_HEADER = new RegExp(
  `^(?:${SYSLOG_TIMES.map(({ source }) => source).join('|')}) (?:[^\\s:]+ )?(\\S+?)(?:\\[\\d+\\])?: `,
);
const DRIVER_MESSAGE = /NVRM: |nvidia-nvswitch\d+: /;
const PRETTY_JSON_MESSAGE = /^"MESSAGE" : (".*"),?$/;

/** A line of a log, with the kernel's message if it is the kernel's. */
export interface LogLine {
  message?: string;
}

/** Nothing if the line is in no log layout that we know. */
export function parseLogLine(line: string): LogLine | undefined {
  const record = parseKernelRecord(line);
  if (record) return { message: record.text };
  if (line.startsWith('{') && line.includes('"MESSAGE"')) return parseJournalEntry(line);

  const [header, program] = SYSLOG_HEADER.exec(line) ?? [];
  if (header && program !== 'kernel') {
    // Some collectors leave out the word `kernel`.
    return { message: DRIVER_MESSAGE.test(`${program}: `) ? driverMessageIn(line) : undefined };
  }
  const message = withoutPrefixes(line.slice(header?.length ?? 0).replace(/^kernel: /, ''));
  return message === line ? undefined : { message };
}

/** For a layout that we do not know, where missing a fault would be the worse mistake. */
export function driverMessageIn(line: string): string | undefined {
  if (!DRIVER_MESSAGE.test(line)) return undefined;
  const quoted = parseJson(PRETTY_JSON_MESSAGE.exec(line)?.[1] ?? '');
  const text = typeof quoted === 'string' ? quoted : line;
  return text.slice(text.search(DRIVER_MESSAGE));
}

/** `journalctl -o json`. */
function parseJournalEntry(line: string): LogLine | undefined {
  const entry = parseJson(line) as { MESSAGE?: unknown; _TRANSPORT?: unknown } | undefined;
  if (!entry) return undefined;
  const { MESSAGE: message, _TRANSPORT: transport = 'kernel' } = entry;
  return { message: transport === 'kernel' && typeof message === 'string' ? message : undefined };
}

function parseJson(text: string): unknown {
  try {
    return text ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}

function withoutPrefixes(line: string): string {
  let text = line;
  for (let count = 0; count < KERNEL_PREFIXES.length; count++) {
    const prefix = KERNEL_PREFIXES.find((pattern) => pattern.test(text));
    if (!prefix) break;
    // `journalctl -o short-monotonic` has the host after the time.
    text = text
      .replace(prefix, '')
      .trimStart()
      .replace(/^\S+ kernel: /, '');
  }
  return text;
}
