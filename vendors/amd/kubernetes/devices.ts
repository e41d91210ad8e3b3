import type { DraDevices } from '../../vendor-profile.ts';

export const AMD_DRIVER = 'gpu.amd.com';

/** The numbers of its two device files, as in gpu-0-128. Each partition has a pair of its own. */
const NUMBERED = /^gpu-(\d+)-(\d+)$/;
const OWN = `device.attributes["${AMD_DRIVER}"]`;
const STANDARD = 'device.attributes["resource.kubernetes.io"]';

const equals = (attribute: string, value = '') =>
  `has(${attribute}) && ${attribute} == ${JSON.stringify(value)}`;

export const AMD_DEVICES: DraDevices = {
  className: AMD_DRIVER,
  // The `uuid` of early releases is a hash of the device's name.
  isKnownByAddress: true,
  // With AutoPartition, it is on the layouts that the node's memory mode rules out for now.
  routineTaints: [`${AMD_DRIVER}/memory-partition-conflict`],
  identify: (attribute) => ({
    gpuUuid: undefined,
    isPassthrough: attribute('type') === 'vfio',
    isPartition: attribute('type') === 'amdgpu-partition',
    pciAddress: attribute('parentPciAddr') || attribute('pciAddr'),
  }),
  selectorFor({ pciAddress }) {
    const spellings = [`${OWN}.pciAddr`, `${STANDARD}.pciBusID`];
    const isThere = spellings.map((attribute) => equals(attribute, pciAddress)).join(' || ');
    return `${equals(`${OWN}.type`, 'amdgpu')} && (${isThere})`;
  },
  minorIn(name) {
    const render = NUMBERED.exec(name)?.[2];
    return render === undefined ? undefined : Number(render);
  },
  // A boot makes the GPU whole again, so each partition's name becomes that of the first.
  withMinor: (name, minor) =>
    name.replace(NUMBERED, (_, card: string, render: string) => {
      return `gpu-${Number(card) - Number(render) + minor}-${minor}`;
    }),
  // Only its attributes tell a partition from a whole GPU.
  isPartition: () => false,
  attributesFromName: () => ({}),
};
