import { expect, test } from 'vitest';
import { offerName, onDemandRequestName } from '../../../model/resources/pool-offer.ts';
import { CONTROLLER_SETTINGS } from '../../../model/settings/definitions.ts';
import { resolveSettings } from '../../../model/settings/resolve.ts';
import { describePlaceholder } from '../../../reconciler/on-demand/placeholder.ts';
import { NVIDIA_DEVICES } from '../../../vendors/nvidia/kubernetes/devices.ts';

const modelsOf = (onDemand) =>
  resolveSettings(CONTROLLER_SETTINGS, { flags: { onDemand } }).onDemand;
const [model] = modelsOf(
  '[{model: H200, attributes: {productName: H200, cudaComputeCapability: {version: 9.0.0}}, capacity: {memory: 141Gi}}]',
);
const sources = {
  driver: 'gpu.nvidia.com',
  model,
  base: NVIDIA_DEVICES.placeholderAttributes,
  others: [],
};
// Made up, with the names that NVIDIA's DRA driver uses.
const REAL = {
  attributes: {
    'gpu.nvidia.com/productName': { string: 'NVIDIA H200' },
    'resource.kubernetes.io/pcieRoot': { string: 'pci0000:3a' },
    pcieBusID: { string: '0000:3b:00.0' },
    uuid: { string: 'GPU-1' },
    minor: { int: 0 },
    driverVersion: { version: '580.95.5' },
  },
  capacity: { memory: { value: '143771Mi' } },
};

test('before any GPU has been seen, a placeholder has what the settings and the DeviceClass need', () => {
  expect(describePlaceholder(sources)).toEqual({
    attributes: {
      cudaComputeCapability: { version: '9.0.0' },
      ...{ productName: { string: 'H200' }, type: { string: 'gpu' }, uuid: { string: '' } },
    },
    capacity: { memory: { value: '141Gi' } },
  });
});

test('it copies a real GPU of its model, apart from what names that one GPU', () => {
  expect(describePlaceholder({ ...sources, real: REAL })).toMatchObject({
    attributes: {
      ...{ productName: { string: 'NVIDIA H200' }, driverVersion: { version: '580.95.5' } },
      ...{ uuid: { string: '' }, pcieBusID: { string: '' }, minor: { int: -1 } },
      'resource.kubernetes.io/pcieRoot': { string: '' },
    },
    capacity: { memory: { value: '143771Mi' } },
  });
});

test("it has the names of other models' GPUs, and none of their values", () => {
  const other = { ...REAL, capacity: { ...REAL.capacity, multiprocessors: { value: '132' } } };
  expect(describePlaceholder({ ...sources, others: [other] })).toMatchObject({
    attributes: { productName: { string: 'H200' }, driverVersion: { version: '0.0.0' } },
    capacity: { memory: { value: '141Gi' }, multiprocessors: { value: '0' } },
  });
});

test.each([
  ['{model: H200}', /onDemand .* allowed: a list of models/],
  ['[{attributes: {}}]', /onDemand.0.model .* is missing/],
  ['[{model: A}, {model: A}]', /onDemand.1.model .* no other entry has/],
  ['[{model: A, maxPerNode: 0}]', /onDemand.0.maxPerNode .* from 1 to 128/],
  ['[{model: A, max: 2}]', /there is no key max/],
  [
    '[{model: A, attributes: {product name: x}}]',
    /onDemand.0.attributes.product name .* letters, digits/,
  ],
  [
    '[{model: A, attributes: {version: 9.5}}]',
    /onDemand.0.attributes.version .* is 9.5; allowed: text/,
  ],
  ['[{model: A, capacity: {memory: 80 GB}}]', /onDemand.0.capacity.memory .* such as 141Gi/],
])('the setting %s is refused with its cause', (given, message) => {
  expect(() => modelsOf(given)).toThrow(message);
});

test.each(['H200', 'NVIDIA A100 80GB (PCIe)', '模型', '-'.repeat(300)])(
  'the model %s gives names that Kubernetes takes',
  (model) => {
    for (const name of [offerName(model, '"0"'), onDemandRequestName('n.'.repeat(120), model)])
      expect(name).toMatch(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])$/);
  },
);
