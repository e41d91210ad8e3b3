// Whose GPUs a host has. The code of any vendor but the first is loaded only where it is needed.
import { listGpuAddresses } from '../adapters/host/pci-bus.ts';
import { attempt } from '../model/errors.ts';
import { AMD_NAMES } from '../vendors/amd/names.ts';
import { AMD_PCI_ID, AMD_PCI_LAYOUT } from '../vendors/amd/pci.ts';
import type { GpuVendor } from '../vendors/gpu-vendor.ts';
import { NVIDIA } from '../vendors/nvidia/nvidia.ts';

type Candidate = Pick<GpuVendor, 'names' | 'pciVendorId' | 'pciLayout'> & {
  load: () => Promise<GpuVendor>;
};

/** On a host with GPUs of several, the first wins. */
const VENDORS: [Candidate, ...Candidate[]] = [
  { ...NVIDIA, load: () => Promise.resolve(NVIDIA) },
  {
    names: AMD_NAMES,
    pciVendorId: AMD_PCI_ID,
    pciLayout: AMD_PCI_LAYOUT,
    load: async () => (await import('../vendors/amd/amd.ts')).AMD,
  },
];

/** A host with no GPU stays with the vendor of its last report, since they may all be lost. */
export async function vendorOfHost(hostRoot: string, lastReported?: string): Promise<GpuVendor> {
  const [first, ...others] = VENDORS.flatMap((vendor) => {
    const gpus = attempt(() => listGpuAddresses(hostRoot, vendor.pciVendorId, vendor.pciLayout));
    return gpus?.length ? [{ ...vendor, gpus }] : [];
  });
  const chosen = first ?? VENDORS.find(({ names }) => names.vendor === lastReported) ?? VENDORS[0];
  const unwatched = others.map(({ names, gpus }) => ({ vendor: names.vendor, gpus }));
  return { ...(await chosen.load()), unwatched };
}
