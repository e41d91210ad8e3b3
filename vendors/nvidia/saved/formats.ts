import type { SavedFormats } from '../../../saved/saved-formats.ts';
import { DIAGNOSTIC_KEY } from '../active-checks/dcgmi.ts';
import { DriverMessages } from '../log/driver-messages.ts';
import { parseSwitchManagerLine, SwitchManagerMessages } from '../log/switch-manager-lines.ts';
import { NVIDIA_NAMES } from '../names.ts';
import { DcgmiReport } from './dcgmi-report.ts';
import { ANY_START, driverLinesOf } from './driver-lines.ts';
import { ErrorLines } from './error-lines.ts';
import { SavedGpuListing } from './gpu-listing.ts';
import { Lspci } from './lspci.ts';
import { OtherQueries } from './other-queries.ts';
import { QueryCsv } from './query-csv.ts';
import { QueryText } from './query-text.ts';
import { QueryXml } from './query-xml.ts';
import { rowSink } from './row-sink.ts';
import { SmiTable } from './smi-table.ts';

export const SAVED_FORMATS: SavedFormats = {
  names: NVIDIA_NAMES,
  readers(sink) {
    const rows = rowSink(sink);
    return {
      reports: [
        new DcgmiReport(sink),
        new QueryXml(rows),
        new QueryText(rows),
        new SmiTable(rows),
        new SavedGpuListing(sink),
        new Lspci(sink),
      ],
      itemTable: new OtherQueries(sink),
      errors: new ErrorLines(sink),
      gpuTable: new QueryCsv(rows),
    };
  },
  reportInJson: DIAGNOSTIC_KEY,
  bugReport: {
    format: 'nvidia-bug-report',
    start: 'Start of NVIDIA bug report log file',
    end: 'End of NVIDIA bug report log file',
    part: /^(?:_{20,}|\/var\/log\/\S+:|journalctl -b -?(\d+):)$/,
    cutShort: 'the bug report is cut short, as when nvidia-bug-report.sh hangs in the driver',
  },
  log: {
    worthReading: /NVRM|nvidia|Xid \(|Uncorrect|fabric ?manager|\[tid /i,
    messageStart: ANY_START,
    driverPrefix: 'NVRM',
    split: driverLinesOf,
    newParser: () => new DriverMessages(),
    describeGarbled: (text) =>
      text.startsWith('NVRM: Xid') ? `an Xid line is cut short or garbled: ${text}` : undefined,
  },
  switchManager: {
    parseLine: parseSwitchManagerLine,
    newParser: () => new SwitchManagerMessages(),
  },
  nothingKnown:
    'nothing in it is a kernel log, a bug report, or output of ipmitool, ibstat, dcgmi diag or nvidia-smi (CSV needs its header)',
  noHealthValue:
    'No value shows health; query gpu_recovery_action, ecc.errors.uncorrected.volatile.total, ' +
    'remapped_rows.pending and remapped_rows.failure',
};
