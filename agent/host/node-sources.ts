// The one list of what is read about the server, apart from its GPUs.
import { RdmaSysfs } from '../../adapters/host/infiniband.ts';
import { listDimms } from '../../adapters/host/edac.ts';
import { listRaidArrays } from '../../adapters/host/mdstat.ts';
import { listNvmeControllers } from '../../adapters/host/nvme.ts';
import { readHwmonSensors } from '../../adapters/host/hwmon.ts';
import { readBmcSensors } from '../../adapters/host/ipmi/ipmitool.ts';
import type { NodeReadings } from '../../model/readings.ts';
import type { HostSettings } from '../../model/settings/definitions.ts';

export interface NodeSource<Topic extends keyof NodeReadings = keyof NodeReadings> {
  /** The `collector` label of its metrics. */
  name: string;
  /** What a person goes without where it is absent. */
  shows: string;
  topic: Topic;
  /** Gives an empty reading on a host that lacks the source, and throws if it fails. It may hang. */
  read(settings: HostSettings): Promise<NodeReadings[Topic]>;
  isAbsent(reading: NodeReadings[Topic]): boolean;
  /** For a costly source: it is read once in this many `linkCheckInterval`s. */
  everyIntervals?: number;
  /** For a slow source: it gets this many `probeTimeout`s. */
  timeouts?: number;
}

function source<Topic extends keyof NodeReadings>(source: NodeSource<Topic>): NodeSource {
  return source;
}

const rdmaSysfs = new RdmaSysfs();

export const NODE_SOURCES = [
  source({
    name: 'edac',
    shows: 'counts of memory errors',
    topic: 'dimms',
    read: ({ hostRoot }) => listDimms(hostRoot),
    isAbsent: (dimms) => dimms.length === 0,
  }),
  source({
    name: 'nvme',
    shows: 'NVMe disks',
    topic: 'nvmeControllers',
    read: ({ hostRoot }) => listNvmeControllers(hostRoot),
    isAbsent: (controllers) => controllers.length === 0,
  }),
  source({
    name: 'mdstat',
    shows: 'software RAID',
    topic: 'raidArrays',
    read: ({ hostRoot }) => listRaidArrays(hostRoot),
    isAbsent: (arrays) => arrays.length === 0,
  }),
  source({
    name: 'ipmi',
    shows: "the BMC's fans and power supplies, through /dev/ipmi0 and ipmitool",
    topic: 'bmcSensors',
    // It is ended before its reader gives up, so that the log can say why.
    read: ({ hostRoot, probeTimeout }) => readBmcSensors(hostRoot, 6 * probeTimeout),
    isAbsent: (sensors) => sensors.every(({ part }) => part === 'other'),
    everyIntervals: 4,
    timeouts: 7,
  }),
  source({
    name: 'hwmon',
    shows: "hwmon's fans and power supplies",
    topic: 'hwmonSensors',
    read: ({ hostRoot }) => readHwmonSensors(hostRoot),
    isAbsent: (sensors) => sensors.length === 0,
  }),
  source({
    name: 'infiniband',
    shows: 'InfiniBand and RoCE',
    topic: 'rdma',
    read: ({ hostRoot }) => rdmaSysfs.read(hostRoot),
    isAbsent: ({ adapters }) => adapters.length === 0,
  }),
];
