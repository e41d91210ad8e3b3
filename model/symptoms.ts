// Which findings follow from which, so that one cause is one alert.
import type { Reason } from './reasons.ts';

const HEAT: Reason[] = ['ThermalSlowdown', 'HighTemperature', 'NvSwitchHot'];
const LINKS: Reason[] = [
  'AllNvLinksDown',
  'NvLinkDown',
  'NvLinkFabricDown',
  'NvLinkFabricDegraded',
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
  ThermalSlowdown: ['HighTemperature'],
  PcieErrors: ['PcieReplays'],
  NvLinkDown: ['NvLinkFabricDegraded'],
  NvSwitchFatal: [...LINKS, 'NvSwitchManagerFailed'],
  NvSwitchLost: [...LINKS, 'NvSwitchManagerFailed'],
  NvSwitchManagerFailed: LINKS,
  NodeRebootRequired: ['RebootRequired'],
  NetworkAdapterLost: [...PORTS, 'NetworkPcieNarrow', 'NetworkPcieSlow', 'NetworkPcieErrors'],
  InfinibandPortDown: ['InfinibandPortFlapping', 'NetworkPortErrors'],
  InfinibandPortFlapping: ['NetworkPortErrors'],
  RocePortDown: ['RocePortFlapping', 'NetworkPortErrors'],
  RocePortFlapping: ['NetworkPortErrors'],
  NetworkPcieNarrow: ['NetworkPcieSlow', 'NetworkPcieErrors'],
};

export function isSymptom(reason: Reason, others: { reason: Reason }[]): boolean {
  return others.some((other) => SYMPTOMS[other.reason]?.includes(reason));
}
