// Where the driver's messages start in a line of a saved log.
import { PCIE_SEVERITY } from '../log/driver-messages.ts';

const MESSAGE_START =
  /NVRM(?::| (?!version)\w{1,80}:) |(?<!NVRM: )\bXid \(PCI:|\bnvidia(?:-(?:nvswitch\d*|uvm|nvlink|modeset): |: probe of | [0-9a-f]{4,8}:[0-9a-f:.]{7}: )/g;
export const ANY_START = new RegExp(`${MESSAGE_START.source}|${PCIE_SEVERITY.source}`);
const PROCESS_NAME = /^NVRM: Xid [^,]*, pid=[^,]*, name=.{0,15}/s;
const LINE_BREAK = /\\x0a|#012|\\n|[\r\n]/g;

export function driverLinesOf(message: string): string[] {
  if (message.search(ANY_START) !== 0) return [message];
  const nameEnd = PROCESS_NAME.exec(message)?.[0].length ?? 1;
  const later = [...message.matchAll(MESSAGE_START)].filter(({ index }) => index >= nameEnd);
  const starts = [0, ...later.map(({ index }) => index)];
  return starts.map((start, place) => {
    const line = message
      .slice(start, starts[place + 1])
      .replace(LINE_BREAK, ' ')
      .trim();
    return line.startsWith('Xid') ? `NVRM: ${line}` : line;
  });
}
