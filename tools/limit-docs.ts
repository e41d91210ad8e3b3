import { limitText, type Limit } from '../model/limits.ts';

const UNRECOGNISED = '`UnrecognisedInput`';
const REFUSED = 'Refused at the start, with exit code 2';

const ENTRIES: Record<Limit, [what: string, past: string]> = {
  kernelRecordSize: [
    'A record of the kernel log',
    'Its start still counts, and the node gets `KernelLogUnreadable`',
  ],
  savedLineSize: ['A line of a saved file', `${UNRECOGNISED}; its start and all other lines count`],
  savedReversedLines: [
    'Lines about GPUs or the server in a saved log that is newest first',
    `${UNRECOGNISED}; they count, in part out of order`,
  ],
  savedGpus: ['GPUs in saved files', `${UNRECOGNISED}; the rest of that file is not read`],
  savedPorts: ['InfiniBand ports in a saved file', `${UNRECOGNISED}; the first ones count`],
  savedColumns: ['Columns of a saved CSV', `${UNRECOGNISED}; that table is not read`],
  savedHoldersPerGpu: ['Processes on a GPU in saved files', 'The first ones are listed'],
  savedDiagnosticSize: ['A saved report of `dcgmi diag`', UNRECOGNISED],
  savedXmlDepth: ['Levels of saved XML', UNRECOGNISED],
  savedBmcEvents: ["Kinds of event in a BMC's saved log", 'The latest ones are listed'],
  sensors: [
    'Sensor readings from ipmitool or hwmon',
    `The first ones count. A saved file gets ${UNRECOGNISED}`,
  ],
  toolOutputSize: [
    'Output of `nvidia-smi`, `scontrol`, `systemctl`, `modprobe` and the like',
    'The call has failed. A failed query of `nvidia-smi` leaves its GPUs `Unknown`',
  ],
  smiOutputLines: ['Lines that `nvidia-smi` prints, without empty ones', 'The call has failed'],
  switchManagerLogSize: ["The NVSwitch manager's log on a host", 'Only its end is read'],
  customCheckOutputSize: [
    'Output of a custom check or the reboot command',
    '`CustomCheckError`, which holds no GPU; the reboot command has failed',
  ],
  activeCheckLogSize: [
    'Log of an active check',
    "Its start and its last lines are judged: a tool's fail stands, and its pass is an error. Without a tool, the exit code decides as ever",
  ],
  scheduleLength: ['Characters of a schedule', "It is not used, and the check's status says why"],
  kubeletReplySize: ["The kubelet's list of allocations", '`AllocationsUnreadable`'],
  fabricReplySize: [
    "A fabric manager's reply",
    'A read has failed, and a change counts as one whose reply was lost',
  ],
  fabricPages: ['Pages of a Redfish collection', 'The read has failed'],
  settingsFileSize: ['The settings file, unpacked', REFUSED],
  settingsValueSize: ['One value in YAML settings', REFUSED],
  settingsListEntries: ['Entries of a list there', REFUSED],
  settingsMapKeys: ['Keys of a map there', REFUSED],
  settingsDepth: ['Levels of nesting there', REFUSED],
  settingsAliases: ['Aliases there', REFUSED],
  settingsAnchorUses: ['Uses of one anchor there, nested ones multiplied', REFUSED],
  customChecks: ['Custom checks', REFUSED],
  stateFileSize: ["A standalone agent's state file", `${REFUSED}; the file is left as it is`],
  harmlessFindings: [
    'Harmless Xid findings on a GPU',
    'The one seen longest ago goes, even if the policy has an override for it, and the newest says so. A fault never goes',
  ],
  quotedDriverErrors: [
    'Different error lines that `check` quotes as not understood',
    'The first ones are quoted',
  ],
  countedXidCodes: [
    'Xid codes counted on a GPU',
    'Further codes still make findings, but only [known ones](reasons.md) are counted',
  ],
  partsPerReason: [
    'DIMMs, disks or adapters with a finding of one reason',
    'From the kernel log, the rest share one finding, which no recovery ends. From sysfs, the first ones are named',
  ],
  serverParts: [
    'DIMMs, RAID arrays, NVMe controllers or network disks that are kept track of',
    `In a listing the first ones count, and a saved one gets ${UNRECOGNISED}. In the kernel log, the one seen longest ago is forgotten`,
  ],
  evidenceLines: ["Kernel lines in an incident's evidence", 'Those of the worst findings are kept'],
  holdersPerGpu: ['Processes reported on a GPU', 'Workloads are listed first'],
  migDevicesPerGpu: ['MIG devices on a GPU', 'Further ones are not matched to it'],
  reportSize: [
    "A `GpuNode`'s status",
    'Texts are cut, and the worst finding on each GPU says so. If that is not enough, one finding of each reason is kept, so an override for one Xid code can be missed',
  ],
  bugReportSize: [
    'A [bug report](../guides/vendor-return.md#bug-reports), with its temporary files',
    'The script is killed, and its files are removed. The reset goes ahead',
  ],
  bugReportFolderSize: ['Bug reports in `--bug-report-dir`', 'The oldest are removed'],
  bugReportFreeSize: [
    'Free disk space that a bug report needs, at least',
    'With less, the script does not run. The reset goes ahead',
  ],
  incidentFindings: [
    'Findings in a `GpuIncident`, and people who stepped in',
    'The first ones are kept',
  ],
  incidentSteps: ['Steps there', 'The first and the last ones are kept'],
  incidentPods: ['Pods there', 'The first ones are kept, and `hasMorePods` says so'],
  incidentOutages: ['Times out of service there, and times stranded', 'The first ones are kept'],
};

export const LIMIT_ROWS = Object.entries(ENTRIES).map(([limit, [what, past]]) => [
  what,
  limitText(limit as Limit),
  past,
]);
