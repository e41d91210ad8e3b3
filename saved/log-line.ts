import { parseKernelRecord } from '../adapters/host/kernel-log.ts';
import { jsonOrNothing } from '../adapters/http.ts';
import { isServerMessage } from '../checks/log/server/server-messages.ts';
import { timeIn, type LogTime } from './log-time.ts';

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
  `^(?:${SYSLOG_TIMES.map(({ source }) => source).join('|')}) ([^\\s:]+ )?(\\S+?)(?:\\[\\d+\\])?: `,
);
/** What collectors put in place of the program's name on a line of the kernel's. */
const NO_PROGRAM = /kern|kmsg|klog|dmesg|vmunix|unknown|^(warn(ing)?|err(or)?|crit|info)$/i;

/** The kernel quotes names that a workload has chosen. */
const QUOTES_A_NAME = /\b(comm|name|exe|path|proctitle)="?[^"\s]*$|\baudit[:(]/;
/** Where a layout shows the facility, any but the kernel's is a program that wrote to `/dev/kmsg`. */
const OTHER_FACILITY = /^((user|daemon|syslog) *:|<([89]|\d\d+)>)/;
/** A host's or a file's name before the word `kernel`, and the layout of Talos. */
const KERNEL_TAG = /^(?:\S+ ){0,5}?(?:kernel: |kern: +\w+: \[[^\]]{1,40}\]: )/;
const PRETTY_JSON_STRING = /^(?:"[^"]*" ?: )?(".*"),?$/;

/** A line of a log. */
export interface LogLine {
  /** If it is the kernel's. */
  message?: string;
  /** If the journal has it from another program: the line as syslog would have it. */
  ofProgram?: string;
  /** It is in the kernel's log, and yet a program wrote it. */
  isInjected?: boolean;
  time: LogTime;
}

/** Nothing if the line is in no log layout that we know. `messageStart` finds the driver's messages. */
export function parseLogLine(line: string, messageStart: RegExp): LogLine | undefined {
  const record = parseKernelRecord(line);
  if (record)
    return {
      message: record.text,
      isInjected: !record.fromKernel,
      time: { sinceBoot: record.sinceBoot },
    };
  if (line.startsWith('{') && line.includes('"MESSAGE"')) return parseJournalEntry(line);

  const [header = '', host, program = ''] = SYSLOG_HEADER.exec(line) ?? [];
  const start = line.search(messageStart);
  // Some collectors leave out the host, the word `kernel`, or both.
  const isOfProgram =
    header !== '' &&
    !NO_PROGRAM.test(program) &&
    (start < 0 || (start >= header.length && (host !== undefined || header.endsWith(']: '))));
  if (isOfProgram) return { time: timeIn(header) };

  const rest = withoutPrefixes(line.slice(header.length)).replace(/^kernel: /, '');
  if (rest === line) return undefined;
  const isDrivers = start >= 0 && !QUOTES_A_NAME.test(line.slice(Math.max(start - 200, 0), start));
  const message = isDrivers ? line.slice(start) : rest;
  const time = timeIn(line.slice(0, line.length - message.length));
  return { message, isInjected: OTHER_FACILITY.test(line), time };
}

/** For a layout that we do not know, where missing a fault would be the worse mistake. */
export function driverMessageIn(line: string, messageStart: RegExp): LogLine | undefined {
  if (!messageStart.test(line)) return undefined;
  const quoted = jsonOrNothing(PRETTY_JSON_STRING.exec(line)?.[1] ?? '');
  const text = typeof quoted === 'string' ? quoted : line;
  const start = Math.max(text.search(messageStart), 0);
  return { message: text.slice(start), time: timeIn(text.slice(0, start)) };
}

/** For a message about the server with no prefix, or with one that we know only in part. */
export function serverMessageIn(line: string): LogLine | undefined {
  const quoted = jsonOrNothing(PRETTY_JSON_STRING.exec(line)?.[1] ?? '');
  const text = typeof quoted === 'string' ? quoted.trim() : line;
  const message = isServerMessage(text) ? text : withoutPrefixes(text.replace(KERNEL_TAG, ''));
  if (!isServerMessage(message)) return undefined;
  return { message, time: timeIn(text.slice(0, text.length - message.length)) };
}

/** `journalctl -o json`. */
function parseJournalEntry(line: string): LogLine | undefined {
  const entry = jsonOrNothing(line) as Record<string, unknown> | undefined;
  if (entry?.MESSAGE === undefined) return undefined;
  const { MESSAGE, _TRANSPORT = 'kernel', SYSLOG_IDENTIFIER, _PID = '0' } = entry;
  const time = { date: Number(entry.__REALTIME_TIMESTAMP) / 1000 || undefined };
  // A message with a byte that cannot be printed is given as numbers.
  const text = Array.isArray(MESSAGE) ? Buffer.from(MESSAGE as number[]).toString() : MESSAGE;
  if (typeof text !== 'string') return { time };
  if (_TRANSPORT === 'kernel')
    return { message: text, isInjected: Number(entry.SYSLOG_FACILITY) > 0, time };
  const isNamed = typeof SYSLOG_IDENTIFIER === 'string' && typeof _PID === 'string';
  return { ofProgram: isNamed ? `${SYSLOG_IDENTIFIER}[${_PID}]: ${text}` : undefined, time };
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
