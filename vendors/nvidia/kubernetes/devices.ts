import type { DescribedDevice } from '../../../model/resources/device-selection.ts';
import type { DraDevices } from '../../vendor-profile.ts';

export const NVIDIA_DRIVER = 'gpu.nvidia.com';

/** As in gpu-3, gpu-3-mig-1g10gb-19-0. */
const NUMBERED = /^gpu-(\d+)(?=-|$)/;
const ATTRIBUTES = `device.attributes["${NVIDIA_DRIVER}"]`;

export const NVIDIA_DEVICES: DraDevices = {
  className: NVIDIA_DRIVER,
  identify(attribute) {
    // A passthrough device's UUID is made up.
    if (attribute('type') === 'vfio') return { gpuUuid: undefined, isPassthrough: true };
    // A MIG device belongs to its parent. An empty UUID names nothing.
    const gpuUuid = attribute('parentUUID') || attribute('uuid') || undefined;
    return { gpuUuid, isPassthrough: false };
  },
  selectorFor: ({ uuid }) =>
    `has(${ATTRIBUTES}.uuid) && ${ATTRIBUTES}.uuid == ${JSON.stringify(uuid)}`,
  nameFor: (minor) => `gpu-${minor}`,
  minorIn(name) {
    const digits = NUMBERED.exec(name)?.[1];
    return digits === undefined ? undefined : Number(digits);
  },
  withMinor: (name, minor) => name.replace(NUMBERED, `gpu-${minor}`),
  isPartition: (name) => name.includes('-mig-'),
  placeholderAttributes: {
    type: { string: 'gpu' },
    uuid: { string: '' },
    productName: { string: '' },
  },
  attributesFromName: (name): DescribedDevice['attributes'] =>
    name.includes('vfio') ? { type: { string: 'vfio' } } : {},
};
