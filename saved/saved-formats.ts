import type { KernelLogParser, NodeLogEvent, SwitchManagerLine } from '../checks/log/events.ts';
import type { VendorNames } from '../checks/visibility.ts';
import type { FormatReader, Sink } from './format-reader.ts';

/** The readers for one file, in the order in which they are offered a line. */
export interface FormatReaders {
  /** These show the names of processes, and so have to see a line before anything that it could imitate. */
  reports: FormatReader[];
  /** CSV with a row for each process or page. */
  itemTable: FormatReader;
  /** The tool's error messages. They come after the logs, which may quote them. */
  errors: FormatReader;
  /** CSV with a row for each GPU. It comes last, since almost any line could be a row. */
  gpuTable: FormatReader;
}

/** How to find the driver's messages in a kernel log, whatever its layout. */
export interface DriverLogSyntax {
  /** A cheap test that passes every line of the driver and of the switch manager. */
  worthReading: RegExp;
  messageStart: RegExp;
  /** A message that starts with this is never the switch manager's. */
  driverPrefix: string;
  /** One record can hold several of the driver's lines, and a log can lose a line break. */
  split: (message: string) => string[];
  newParser: () => KernelLogParser;
  /** For a line that the parser has passed over: what is wrong, if it should have been understood. */
  describeGarbled: (text: string) => string | undefined;
}

/** A vendor of whose output only its driver's lines in the kernel log are read. */
export interface OtherVendorsLog extends Pick<
  DriverLogSyntax,
  'worthReading' | 'messageStart' | 'newParser'
> {
  /** As a report names it. */
  vendor: string;
}

export interface SwitchManagerParser {
  readonly isPartitioned: boolean;
  parse(line: SwitchManagerLine): NodeLogEvent | undefined;
}

/** What one vendor's tools print, for `gpuwarden check FILE`. */
export interface SavedFormats {
  names: VendorNames;
  readers: (sink: Sink) => FormatReaders;
  /** Tells a tool's report in JSON from a log in JSON. */
  reportInJson: RegExp;
  /** The lines around what its script gathers. `part` captures how many boots ago a log is from. */
  bugReport: { format: string; start: string; end: string; part: RegExp; cutShort: string };
  log: DriverLogSyntax;
  otherLogs?: OtherVendorsLog[];
  switchManager: {
    parseLine: (line: string) => SwitchManagerLine | undefined;
    newParser: () => SwitchManagerParser;
  };
  /** What to say of a file in no known format, and of a GPU that is only named. */
  nothingKnown: string;
  noHealthValue: string;
}
