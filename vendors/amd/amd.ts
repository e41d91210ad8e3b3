import type { GpuVendor } from '../gpu-vendor.ts';
import { AmdDriver, isPartitionId } from './host/driver.ts';
import { classifyHolder, scanKfdHolders } from './host/holders.ts';
import { refuse, REFUSED_ORDERS } from './host/steps.ts';
import { AmdgpuMessages } from './log/driver-messages.ts';
import { isOutlived } from './log/outlived.ts';
import { AMD_NAMES } from './names.ts';
import { AMD_PCI_ID, AMD_PCI_LAYOUT } from './pci.ts';
import { AMD_PROFILE } from './profile.ts';

export const AMD: GpuVendor = {
  profile: AMD_PROFILE,
  names: AMD_NAMES,
  nameInReport: AMD_PROFILE.name,
  pciVendorId: AMD_PCI_ID,
  pciLayout: AMD_PCI_LAYOUT,
  scanHolders: scanKfdHolders,
  isHolderScanCheap: true,
  classifyHolder,
  namesGpus: (resource, ids) => AMD_PROFILE.isPluginResource(resource) || ids.some(isPartitionId),
  describeUpgradeStep: (name) => ({
    name,
    activity: `${AMD_PROFILE.operator.name} is ${AMD_PROFILE.operator.activityAt(name)}`,
    change: 'driver upgrade',
    label: name,
    hasFailed: false,
  }),
  newLogParser: () => new AmdgpuMessages(),
  isOutlived,
  openDriver: (settings, _needs, restored) => new AmdDriver(settings, restored),
  refusedOrders: REFUSED_ORDERS,
  findBugReportTool: refuse,
};
