// The slices, pods and errors are made up, after the source of AMD's DRA driver and GPU Operator.
import { run } from '@bufbuild/cel';
import { describe, expect, test } from 'vitest';
import { covers } from '../../../model/resources/active-check.ts';
import { slicesOf } from '../../../model/resources/dra.ts';
import { PublishedDevices } from '../../../model/resources/published-devices.ts';
import { AMD_PROFILE } from '../../../vendors/amd/profile.ts';

const { devices, draDriver, pods } = AMD_PROFILE;
const BUS_ID = 'resource.kubernetes.io/pciBusID';
const [FIRST, SECOND] = ['0000:15:00.0', '0000:25:00.0'];
const [A, B] = ['GPU-aaaaaaaaaaaaaaaa', 'GPU-bbbbbbbbbbbbbbbb'];
const AT_HOME = [
  { uuid: A, pciAddress: FIRST },
  { uuid: B, pciAddress: SECOND },
];
const metadata = { name: 'made-up', uid: 'uid', resourceVersion: '1', creationTimestamp: '2026-06-01T12:00:00Z' };

const named = (device) => ({ driver: draDriver, pool: 'node', device });

function publish(listed, gpus = AT_HOME) {
  const published = Object.entries(listed).map(([name, { taints, ...all }]) => ({
    name,
    taints,
    attributes: Object.fromEntries(Object.entries(all).map(([key, string]) => [key, { string }])),
  }));
  const pool = { name: 'node', generation: 1, resourceSliceCount: 1 };
  const slice = { metadata, spec: { driver: draDriver, pool, devices: published } };
  const { schema } = slicesOf(draDriver, devices.identify);
  return new PublishedDevices([schema.parse(slice)], () => gpus, devices);
}

describe('a device', () => {
  test.each([
    [{ type: 'amdgpu', pciAddr: FIRST }, false],
    [{ type: 'amdgpu', 'gpu.amd.com/pciAddr': FIRST }, false],
    [{ type: 'amdgpu', pciAddr: FIRST, uuid: 'GPU-bbbbbbbbbbbbbbbb' }, false],
    [{ type: 'amdgpu', [BUS_ID]: FIRST }, false],
    [{ type: 'amdgpu-partition', parentPciAddr: FIRST }, true],
    [{ type: 'amdgpu-partition', pciAddr: FIRST }, true],
    [{ type: 'amdgpu-partition', [BUS_ID]: FIRST }, true],
  ])('with %o belongs to the GPU at that address', (attributes, isPartitioned) => {
    const published = publish({ 'gpu-0-128': attributes });
    expect([published.of(A), published.of(B)]).toEqual([[named('gpu-0-128')], []]);
    expect(published.isPartitioned(A)).toBe(isPartitioned);
  });

  test('for a virtual machine is tainted with its GPU', () => {
    const published = publish({ 'gpu-vfio-0': { type: 'vfio', pciAddr: SECOND } });
    expect(published.passthroughOf(B)).toEqual([named('gpu-vfio-0')]);
  });

  test.each([
    ['its successor is reported there', [{ uuid: B, pciAddress: FIRST }, AT_HOME[0]], true],
    ['it is reported elsewhere', [{ uuid: A, pciAddress: SECOND }, AT_HOME[0]], true],
    ['the GPU there has no UUID for now', [{ pciAddress: FIRST }, AT_HOME[0]], false],
    ['nothing is known of the node', [], false],
  ])("at a held GPU's last address, if %s", (_, gpus, isAnother) => {
    const published = publish({ 'gpu-0-128': { type: 'amdgpu', pciAddr: FIRST } }, gpus);
    expect(published.namesAnother(named('gpu-0-128'), A)).toBe(isAnother);
  });

  test('without an address takes no name away', () => {
    const published = publish({ 'gpu-0-128': { type: 'amdgpu', pciAddr: '' } });
    expect(published.namesAnother(named('gpu-0-128'), A)).toBe(false);
  });

  test.each([
    ['gpu.amd.com/memory-partition-conflict', false],
    ['gpu.amd.com/made-up-fault', true],
  ])('with the taint %s', (key, isFault) => {
    const taints = [{ key, effect: 'NoExecute' }];
    const published = publish({ 'gpu-0-spx-nps1': { type: 'amdgpu', pciAddr: FIRST, taints } });
    expect(published.taintsOf(A)).toEqual(isFault ? taints : []);
    expect(published.remembersFaultOf(A)).toBe(isFault);
  });
});

test.each([
  ['gpu-1-128', 'gpu-9-136'],
  ['gpu-4-131', 'gpu-9-136'],
  ['gpu-9-136', 'gpu-9-136'],
  ['gpu-0-cpx-nps4', 'gpu-0-cpx-nps4'],
])('with the render node 136, %s will be %s', (name, expected) => {
  expect(devices.withMinor(name, 136)).toBe(expected);
});

test.each([
  [{ type: 'amdgpu', pciAddr: FIRST }, {}, true],
  [{ type: 'amdgpu' }, { pciBusID: FIRST }, true],
  [{ type: 'amdgpu' }, { pciBusID: SECOND }, false],
  [{ type: 'amdgpu-partition' }, { pciBusID: FIRST }, false],
  [{ type: 'vfio', pciAddr: FIRST }, {}, false],
  [{}, {}, false],
])('a check on a device with %o and %o: %s', (own, standard, isSelected) => {
  const attributes = { 'gpu.amd.com': own, 'resource.kubernetes.io': standard };
  expect(run(devices.selectorFor(AT_HOME[0]), { device: { attributes } })).toBe(isSelected);
});

test.each([
  ['a new command', {}, { isForAllVendors: true }, true],
  ['a command that has no status yet', {}, undefined, true],
  ['a ready tool', { tool: 'dcgmi-diag', models: ['MI300'] }, { isForAllVendors: true }, false],
  ['a command from an earlier release', {}, {}, false],
  ['such a command that names the model', { models: ['MI300'] }, {}, true],
])("whether %s runs on AMD's GPUs", (_, spec, status, isCovered) => {
  const gpu = { uuid: A, model: 'AMD Instinct MI300X' };
  expect(covers({ spec, status }, { ...gpu, vendor: 'AMD' }, undefined)).toBe(isCovered);
  expect(covers({ spec, status }, gpu, undefined)).toBe(true);
});

test.each([
  ['amdgpu-device-plugin-daemonset-x7k2p', {}, 'device'],
  ['amd-gpu-device-plugin-daemonset-x7k2p', {}, 'device'],
  ['default-device-plugin-x7k2p', { 'daemonset-name': 'default' }, 'device'],
  ['default-dra-driver-x7k2p', { 'daemonset-name': 'default-dra-driver' }, 'DRA'],
  [
    'amd-k8s-gpu-dra-driver-kubeletplugin-x7k2p',
    { 'app.kubernetes.io/name': 'k8s-gpu-dra-driver', 'app.kubernetes.io/component': 'kubeletplugin' },
    'DRA',
  ],
  ['default-metrics-exporter-x7k2p', { 'daemonset-name': 'default' }, 'no'],
  ['network-config-device-plugin-x7k2p', { 'daemonset-name': 'network-config' }, 'no'],
  ['sriov-device-plugin-x7k2p', {}, 'no'],
  ['dra-example-driver-kubeletplugin-x7k2p', { 'app.kubernetes.io/component': 'kubeletplugin' }, 'no'],
])('%s with %o is %s plugin', (name, labels, kind) => {
  const pod = { metadata: { name, labels, ownerReferences: [{ kind: 'DaemonSet' }] } };
  expect([pods.isDevicePlugin(pod), pods.isDraPlugin(pod)]).toEqual([kind === 'device', kind === 'DRA']);
});

test('resources and models of others are not taken for its own', () => {
  const resources = ['amd.com/gpu', 'amd.com/cpx_nps4', 'amd.com/nic', 'nvidia.com/gpu'];
  expect(resources.filter(AMD_PROFILE.isPluginResource)).toEqual(resources.slice(0, 2));
  const models = ['MI300X', 'AMD_Instinct_MI210', 'mi355x-oam', 'H100-PCIe', 'NVIDIA-A100-MIG', 'Gemini200'];
  expect(models.filter(AMD_PROFILE.makesModel)).toEqual(models.slice(0, 3));
});

test.each([
  ['prepare failed: requested GPU is not allocatable: gpu-0-128', draDriver, 'Driver'],
  ['prepare failed: error getting opaque device configs: made up', draDriver, 'Claim'],
  ['GPU is lost', 'gpu.nvidia.com', undefined],
])('the error "%s" of %s is the fault of: %s', (error, driver, cause) => {
  const claim = { metadata, status: { allocation: { devices: { results: [{ driver }] } } } };
  const message = `NodePrepareResources failed for ResourceClaim made-up: error preparing devices for claim uid: ${error}`;
  expect(AMD_PROFILE.blamePrepareFailure(message, [claim])?.cause).toBe(cause);
});
