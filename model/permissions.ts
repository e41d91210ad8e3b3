import { ACTIVE_CHECKS } from './resources/active-check.ts';
import { AGENT_POOLS, DAEMON_SETS } from './resources/agent-pool.ts';
import { CHECK_PRIORITY_CLASS, JOBS, PRIORITY_CLASSES } from './resources/check-job.ts';
import {
  COMPOSABILITY_REQUESTS,
  COMPOSABLE_RESOURCES,
  UPSTREAM_LEASE,
} from './resources/composability.ts';
import { GPU_PAUSES, GPU_SILENCES } from './resources/controls.ts';
import { EVENTS, LEASES, NAMESPACES, NODES, PODS, SECRETS } from './resources/core.ts';
import { DEVICE_CLASSES } from './resources/device-selection.ts';
import { DEVICE_TAINT_RULES, RESOURCE_CLAIMS, RESOURCE_SLICES } from './resources/dra.ts';
import { GPU_NODES } from './resources/gpu-node.ts';
import { GPUS } from './resources/gpu.ts';
import { GPU_INCIDENTS } from './resources/incident.ts';
import { crdName, CRDS, type ResourceKind } from './resources/metadata.ts';
import { BARE_METAL_HOSTS, OPENSHIFT_MACHINES } from './resources/openshift.ts';

export interface Permission {
  resource: ResourceKind;
  verbs: string[];
  subresource?: string;
  name?: string;
  /** Needed only in gpuwarden's own namespace. */
  local?: boolean;
}

const READ = ['get', 'list', 'watch'];

export const AGENT_PERMISSIONS: Permission[] = [
  { resource: NODES, verbs: READ },
  { resource: GPU_NODES, verbs: [...READ, 'create'] },
  { resource: GPU_NODES, subresource: 'status', verbs: ['update'] },
  { resource: LEASES, verbs: ['create', 'patch'], local: true },
];

export const OBSERVE_PERMISSIONS: Permission[] = [
  { resource: NODES, verbs: READ },
  { resource: GPU_NODES, verbs: [...READ, 'patch'] },
  { resource: GPUS, verbs: [...READ, 'create', 'delete'] },
  { resource: GPUS, subresource: 'status', verbs: ['update'] },
  { resource: GPU_SILENCES, verbs: [...READ, 'delete'] },
  { resource: GPU_PAUSES, verbs: [...READ, 'delete'] },
  { resource: RESOURCE_SLICES, verbs: READ },
  { resource: RESOURCE_CLAIMS, verbs: READ },
  // A switch to observe has to turn a NoExecute rule into NoSchedule.
  { resource: DEVICE_TAINT_RULES, verbs: [...READ, 'update', 'delete'] },
  { resource: PODS, verbs: ['list'] },
  { resource: PODS, verbs: ['watch'], local: true },
  { resource: EVENTS, verbs: ['list', 'watch', 'create'] },
  { resource: ACTIVE_CHECKS, verbs: READ },
  { resource: ACTIVE_CHECKS, subresource: 'status', verbs: ['update'] },
  { resource: AGENT_POOLS, verbs: READ },
  { resource: AGENT_POOLS, subresource: 'status', verbs: ['update'] },
  { resource: JOBS, verbs: [...READ, 'delete'], local: true },
  { resource: LEASES, verbs: [...READ, 'create', 'update'], local: true },
];

/** Without these, faults are still acted on, and only their record is missing. */
export const RECORD_PERMISSIONS: Permission[] = [
  { resource: GPU_INCIDENTS, verbs: [...READ, 'create', 'update', 'delete'] },
  { resource: PODS, verbs: ['get'] },
];

/** Kinds that own pods and can have an owner themselves. They are read to find the top owner. */
export const OWNER_KINDS: Record<string, string[]> = {
  apps: ['replicasets', 'deployments', 'statefulsets'],
  batch: ['jobs', 'cronjobs'],
  'jobset.x-k8s.io': ['jobsets'],
  'leaderworkerset.x-k8s.io': ['leaderworkersets'],
  'kubeflow.org': ['pytorchjobs', 'mpijobs', 'tfjobs'],
  'ray.io': ['rayclusters', 'rayjobs'],
  'batch.volcano.sh': ['jobs'],
};

/** Without it, that CRD has to be upgraded by hand. */
export const POOL_CRD_PERMISSION: Permission = {
  resource: CRDS,
  verbs: ['patch'],
  name: crdName(AGENT_POOLS),
};

/** Without it, the status page's report cannot tell when recording began. */
export const INCIDENT_CRD_PERMISSION: Permission = {
  resource: CRDS,
  verbs: ['get'],
  name: crdName(GPU_INCIDENTS),
};

/** In the agents' namespace. */
export const POOL_PERMISSIONS: Permission[] = [
  { resource: DAEMON_SETS, verbs: [...READ, 'create', 'update'], local: true },
];

/**
 * For a Node's labels and conditions, which are written in either mode. Observe mode starts without
 * them. They allow a cordon too, so an observe-only account has an admission policy as well.
 */
export const NODE_PERMISSIONS: Permission[] = [
  { resource: NODES, verbs: ['patch'] },
  { resource: NODES, subresource: 'status', verbs: ['patch'] },
];

export const ENFORCE_PERMISSIONS: Permission[] = [
  { resource: DEVICE_TAINT_RULES, verbs: ['create'] },
  { resource: PODS, verbs: ['get', 'delete'] },
  { resource: PODS, subresource: 'status', verbs: ['patch'] },
  { resource: PODS, subresource: 'eviction', verbs: ['create'] },
  { resource: NAMESPACES, verbs: ['get'] },
  // For cordons, and the labels and the taint that keep monitoring pods away during an order.
  ...NODE_PERMISSIONS,
  { resource: JOBS, verbs: ['create', 'patch'], local: true },
  { resource: RESOURCE_CLAIMS, verbs: ['create', 'delete'], local: true },
  { resource: DEVICE_CLASSES, verbs: ['list'] },
  { resource: PODS, subresource: 'log', verbs: ['get'], local: true },
  { resource: PRIORITY_CLASSES, verbs: ['create', 'patch'], name: CHECK_PRIORITY_CLASS },
];

export const fabricPermissions = (secret: string): Permission[] => [
  { resource: COMPOSABILITY_REQUESTS, verbs: [...READ, 'patch'] },
  { resource: COMPOSABILITY_REQUESTS, subresource: 'status', verbs: ['update'] },
  { resource: COMPOSABLE_RESOURCES, verbs: [...READ, 'create', 'patch', 'delete'] },
  { resource: COMPOSABLE_RESOURCES, subresource: 'status', verbs: ['update'] },
  { resource: SECRETS, verbs: ['get'], name: secret, local: true },
  { resource: LEASES, verbs: READ, name: UPSTREAM_LEASE },
];

/** With `onDemand`, in either mode: to see which pods wait, and to take an offer back. */
export const WITHDRAW_PERMISSIONS: Permission[] = [
  { resource: PODS, verbs: ['watch'] },
  { resource: DEVICE_CLASSES, verbs: ['list'] },
  { resource: RESOURCE_SLICES, verbs: ['delete'] },
];

export const offerPermissions = (drivers: string[]): Permission[] => [
  { resource: RESOURCE_SLICES, verbs: ['create', 'update'] },
  { resource: RESOURCE_CLAIMS, subresource: 'status', verbs: ['patch'] },
  // From Kubernetes 1.36, to write a device's conditions also takes this.
  ...drivers.map((name) => ({
    ...{ resource: RESOURCE_CLAIMS, subresource: 'driver' },
    ...{ verbs: ['arbitrary-node:patch'], name },
  })),
  { resource: COMPOSABILITY_REQUESTS, verbs: ['create', 'delete'] },
];

export const OPENSHIFT_PERMISSIONS: Permission[] = [
  { resource: OPENSHIFT_MACHINES, verbs: ['get'] },
  { resource: BARE_METAL_HOSTS, verbs: ['get'] },
];

export function toRule({ resource, subresource, verbs, name }: Permission) {
  return {
    apiGroups: [resource.group],
    resources: [subresource ? `${resource.plural}/${subresource}` : resource.plural],
    resourceNames: name ? [name] : undefined,
    verbs,
  };
}
