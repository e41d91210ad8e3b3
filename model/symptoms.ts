// Which findings follow from which, so that one cause is one alert.
import type { Reason } from './reasons.ts';

const HEAT: Reason[] = [
  'ThermalSlowdown',
  'HighTemperature',
  'NvSwitchHot',
  'TransceiverHot',
  'Straggler',
];
const LINKS: Reason[] = [
  'AllNvLinksDown',
  'NvLinkDown',
  'NvLinkFabricDown',
  'NvLinkFabricDegraded',
  'NvLinkErrors',
];
const PORTS: Reason[] = [
  'InfinibandPortDown',
  'InfinibandPortFlapping',
  'RocePortDown',
  'RocePortFlapping',
  'RoceGidMissing',
];

/** A cause on the node explains these on the node and all its GPUs. One on a GPU, only on that GPU. */
export const SYMPTOMS: Partial<Record<Reason, Reason[]>> = {
  FanFailed: [...HEAT, 'FanRedundancyLost'],
  FanRedundancyLost: HEAT,
  PowerSupplyFailed: ['ClockSlowdown', 'PowerRedundancyLost'],
  PowerRedundancyLost: ['ClockSlowdown'],
  ThermalSlowdown: ['HighTemperature', 'Straggler'],
  HighTemperature: ['Straggler'],
  ClockSlowdown: ['Straggler'],
  PcieErrors: ['PcieReplays'],
  NvLinkDown: ['NvLinkFabricDegraded', 'NvLinkErrors'],
  XgmiHiveLeft: ['XgmiErrors'],
  BadPageLimit: ['MemoryWear', 'CorrectedErrorsGrowing'],
  CriticalTemperature: ['ThermalSlowdown', 'HighTemperature'],
  NvSwitchFatal: [...LINKS, 'NvSwitchManagerFailed'],
  NvSwitchLost: [...LINKS, 'NvSwitchManagerFailed'],
  NvSwitchManagerFailed: LINKS,
  NodeRebootRequired: ['RebootRequired'],
  NetworkAdapterFailed: [...PORTS, 'NetworkAdapterUnhealthy'],
  NetworkAdapterLost: [
    ...PORTS,
    'NetworkAdapterFailed',
    'NetworkAdapterUnhealthy',
    'NetworkPcieNarrow',
    'NetworkPcieSlow',
    'NetworkPcieErrors',
  ],
  InfinibandPortDown: ['InfinibandPortFlapping', 'NetworkPortErrors'],
  InfinibandPortFlapping: ['NetworkPortErrors'],
  RocePortDown: ['RocePortFlapping', 'NetworkPortErrors'],
  RocePortFlapping: ['NetworkPortErrors'],
  NetworkPcieNarrow: ['NetworkPcieSlow', 'NetworkPcieErrors'],
  UncorrectedMemoryError: ['CorrectedMemoryErrors', 'MachineCheck', 'HardwareError', 'BoardFault'],
  MachineCheck: ['HardwareError', 'BoardFault'],
  DiskFailed: ['DiskResetting', 'DiskErrors', 'RaidDegraded', 'RaidFailed', 'FilesystemReadOnly'],
  RaidFailed: ['DiskErrors', 'RaidDegraded', 'FilesystemReadOnly'],
  RaidDegraded: ['DiskErrors'],
  FilesystemReadOnly: ['DiskErrors'],
};

/** What a lost GPU's node and neighbours show. */
export const SYMPTOMS_OF_LOSS: Reason[] = [
  ...LINKS,
  'XgmiHiveLeft',
  'XgmiErrors',
  'GpuCountLow',
  'UnnamedGpuFault',
];

export function isSymptom(reason: Reason, others: { reason: Reason }[]): boolean {
  return others.some((other) => SYMPTOMS[other.reason]?.includes(reason));
}
