// A made-up node of 8 GPUs, every other one claimed. Its objects have the bulk of real ones.
import { observe } from '../../model/finding.ts';
import { AGENT_LEASE_LABEL, agentLeaseName, microTime } from '../../model/resources/core.ts';
import { NVIDIA_DRIVER } from '../../lab/cluster/nvidia-slices.ts';
import type { NodeReport } from '../../model/resources/gpu-node.ts';
import { DAY, isoTime, SECOND } from '../../model/time.ts';
import { PATHS, type BareApi } from '../bare-api.ts';
import { GPUS_PER_NODE, range } from '../plan.ts';

const MODEL = 'NVIDIA H100 80GB HBM3';
const LABELS = 30;
const IMAGES = 20;
export const GPU_NODE = { apiVersion: 'gpuwarden.dev/v1alpha1', kind: 'GpuNode' };

/** Every name of a node's holds this, so that its objects can be copied by replacing it. */
export function markOf(index: number): string {
  return `a${String(index).padStart(6, '0')}f`;
}

export const nodeName = (index: number) => `node-${markOf(index)}`;
export const uuidOf = (index: number, minor: number) =>
  `GPU-${markOf(index)}-0000-4000-8000-00000000000${minor}`;
const pciAddressOf = (minor: number) => `0000:${(0x3b + minor * 4).toString(16)}:00.0`;
const podUidOf = (index: number, minor: number) => uuidOf(index, minor).slice('GPU-'.length);
const isClaimed = (minor: number) => minor % 2 === 0;

export async function createNode(api: BareApi, index: number): Promise<void> {
  const name = nodeName(index);
  const { uid } = (await api.call('POST', PATHS.nodes, nodeManifest(name))).metadata;
  const ownerReferences = [{ apiVersion: 'v1', kind: 'Node', name, uid }];
  await api.call('POST', PATHS.slices, sliceManifest(index));
  for (const minor of range(GPUS_PER_NODE).filter(isClaimed)) await claim(api, index, minor);
  await api.call('POST', PATHS.gpuNodes, { ...GPU_NODE, metadata: { name, ownerReferences } });
  await report(api, index, []);
  await grantLease(api, name);
}

/** It lasts a day: two cores could not carry the renewals of thousands of agents. */
export async function grantLease(api: BareApi, node: string): Promise<void> {
  await api.call('POST', PATHS.leases, {
    metadata: { name: agentLeaseName(node), labels: { [AGENT_LEASE_LABEL]: 'true' } },
    spec: {
      holderIdentity: node,
      leaseDurationSeconds: DAY / SECOND,
      renewTime: microTime(Date.now()),
    },
  });
}

export async function renewLease(api: BareApi, node: string): Promise<void> {
  const spec = { renewTime: microTime(Date.now()) };
  await api.call('PATCH', `${PATHS.leases}/${agentLeaseName(node)}`, { spec });
}

/** Writes what the node's agent would, with a fault on the GPUs that have these minors. */
export async function report(api: BareApi, index: number, faulty: number[]): Promise<void> {
  await (
    await prepareReport(api, index, faulty)
  )();
}

/** An agent knows its object's version, so reading that is no part of the write. */
export async function prepareReport(api: BareApi, index: number, faulty: number[]) {
  const name = nodeName(index);
  const path = `${PATHS.gpuNodes}/${name}`;
  const { resourceVersion } = (await api.call('GET', path)).metadata;
  const body = {
    ...GPU_NODE,
    metadata: { name, resourceVersion },
    status: reportOf(index, faulty),
  };
  return () => api.call('PUT', `${path}/status`, body);
}

function reportOf(index: number, faulty: number[]): NodeReport {
  const since = '2026-01-01T00:00:00.000Z';
  const fault = {
    ...observe('memory', 'RemapPending', 'A memory row waits to be remapped at the next reset'),
    since: isoTime(Date.now()),
  };
  const gpus = range(GPUS_PER_NODE).map((minor) => {
    const podUid = podUidOf(index, minor);
    const holder = { pid: 4000 + minor, command: 'python3', kind: 'Workload' as const };
    return {
      ...{ pciAddress: pciAddressOf(minor), uuid: uuidOf(index, minor), minor, model: MODEL },
      serial: `1650${markOf(index)}${minor}`,
      presence: 'OnBus' as const,
      findings: faulty.includes(minor) ? [fault] : [],
      holders: isClaimed(minor) ? [{ ...holder, podUid, since }] : [],
      bestLinks: { pcieWidth: 16, pcieGeneration: 5, nvlinks: 18 },
    };
  });
  return {
    ...{ bootId: `${markOf(index)}-1111-4111-8111-111111111111`, bootSeenAt: since, gpus },
    ...{ findings: [], kernelLog: { sequence: -1 }, orderResults: [] },
  };
}

function nodeManifest(name: string): object {
  const capacity = { cpu: '224', memory: '2Ti', 'ephemeral-storage': '28Ti', pods: '110' };
  const labels = range(LABELS).map((label) => [`feature.example.com/trait-${label}`, 'true']);
  const images = range(IMAGES).map((image) => ({
    names: [`registry.example.com/team/image-${image}@sha256:${'0'.repeat(64)}`],
    sizeBytes: 2 ** 30,
  }));
  const conditions = ['MemoryPressure', 'DiskPressure', 'PIDPressure', 'Ready'].map((type) => ({
    ...{ type, status: type === 'Ready' ? 'True' : 'False' },
    ...{ reason: `Kubelet${type}`, message: 'kubelet is posting ready status' },
  }));
  return {
    metadata: {
      name,
      labels: { 'kubernetes.io/hostname': name, ...(Object.fromEntries(labels) as object) },
    },
    status: { capacity, allocatable: capacity, conditions, images },
  };
}

function sliceManifest(index: number): object {
  const node = nodeName(index);
  const devices = range(GPUS_PER_NODE).map((minor) => ({
    name: `gpu-${minor}`,
    attributes: {
      architecture: { string: 'Hopper' },
      brand: { string: 'Nvidia' },
      cudaComputeCapability: { version: '9.0.0' },
      driverVersion: { version: '580.65.6' },
      productName: { string: MODEL },
      'resource.kubernetes.io/pciBusID': { string: pciAddressOf(minor) },
      type: { string: 'gpu' },
      uuid: { string: uuidOf(index, minor) },
    },
    capacity: { memory: { value: '81559Mi' } },
  }));
  const pool = { name: node, generation: 1, resourceSliceCount: 1 };
  return {
    metadata: { name: `${node}-${NVIDIA_DRIVER}` },
    spec: { driver: NVIDIA_DRIVER, nodeName: node, pool, devices },
  };
}

async function claim(api: BareApi, index: number, minor: number): Promise<void> {
  const name = `train-${markOf(index)}-${minor}`;
  const requests = [{ name: 'gpu', exactly: { deviceClassName: NVIDIA_DRIVER } }];
  await api.call('POST', PATHS.claims, { metadata: { name }, spec: { devices: { requests } } });
  const device = { driver: NVIDIA_DRIVER, pool: nodeName(index), device: `gpu-${minor}` };
  await api.call('PATCH', `${PATHS.claims}/${name}/status`, {
    status: {
      allocation: { devices: { results: [{ request: 'gpu', ...device }] } },
      reservedFor: [{ resource: 'pods', name, uid: podUidOf(index, minor) }],
    },
  });
}
