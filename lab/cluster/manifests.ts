import type { KubeClient } from '../../adapters/kube/client.ts';
import { metadataSchema, type KubeObject } from '../../model/resources/metadata.ts';
import * as z from 'zod';

export interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string };
}

/** Node Feature Discovery sets it. */
export const AMD_NODE_LABEL = 'feature.node.kubernetes.io/amd-gpu';

const anyObject = z.looseObject({ metadata: metadataSchema });

/** Creates or updates any object, as `kubectl apply` would. */
export function applyManifest(client: KubeClient, manifest: Manifest): Promise<KubeObject> {
  const { apiVersion, kind, metadata } = manifest;
  const [version = '', group = ''] = apiVersion.split('/').reverse();
  const plural = `${kind.toLowerCase().replace(/y$/, 'ie').replace(/s$/, 'se')}s`;
  return client.apply(
    { kind, group, versions: [version], plural, schema: anyObject },
    { ...manifest, metadata },
  );
}

export function namespace(name: string) {
  return { apiVersion: 'v1', kind: 'Namespace', metadata: { name } };
}

/** A claim for one GPU: any, or the one with this UUID. */
export function gpuClaim(name: string, uuid?: string) {
  const expression = `device.attributes["gpu.nvidia.com"].uuid == ${JSON.stringify(uuid)}`;
  const exactly = {
    deviceClassName: 'gpu.nvidia.com',
    selectors: uuid ? [{ cel: { expression } }] : undefined,
  };
  return {
    apiVersion: 'resource.k8s.io/v1',
    kind: 'ResourceClaim',
    metadata: { name, namespace: 'default' },
    spec: { devices: { requests: [{ name: 'gpu', exactly }] } },
  };
}

/** As monitors claim GPUs: beside whoever else has them. Its namespace has to allow that. */
export function adminClaimSpec(allocationMode: 'All' | 'ExactCount') {
  const exactly = { deviceClassName: 'gpu.nvidia.com', allocationMode, adminAccess: true };
  return { devices: { requests: [{ name: 'gpu', exactly }] } };
}

/** A claim for the passthrough device at this address, as a virtual machine has. */
export function passthroughClaim(name: string, pciAddress: string) {
  const expression = `device.attributes["resource.kubernetes.io"].pciBusID == "${pciAddress}"`;
  const exactly = { deviceClassName: 'vfio.gpu.nvidia.com', selectors: [{ cel: { expression } }] };
  return { ...gpuClaim(name), spec: { devices: { requests: [{ name: 'gpu', exactly }] } } };
}

export function gpuPod(name: string, claim = name) {
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name, namespace: 'default', labels: { app: name } },
    spec: {
      containers: [
        { name: 'train', image: 'example.com/train', resources: { claims: [{ name: 'gpu' }] } },
      ],
      resourceClaims: [{ name: 'gpu', resourceClaimName: claim }],
    },
  };
}

export function composabilityRequest(name: string, resource: object) {
  return {
    apiVersion: 'cro.hpsys.ibm.ie.com/v1alpha1',
    kind: 'ComposabilityRequest',
    metadata: { name },
    spec: { resource },
  };
}

export interface PodTemplate {
  labels: Record<string, string>;
  annotations?: Record<string, string>;
  nodeSelector?: Record<string, string>;
  /** The expressions of a required node affinity. */
  nodeRequirements?: object[];
  tolerations?: object[];
  claimTemplate?: string;
  terminationGracePeriodSeconds?: number;
}

export function daemonSet(
  name: string,
  namespace: string,
  { labels, annotations, nodeRequirements, claimTemplate, ...spec }: PodTemplate,
) {
  const nodeSelectorTerms = [{ matchExpressions: nodeRequirements }];
  const affinity = nodeRequirements && {
    nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
  };
  const resourceClaims = claimTemplate
    ? [{ name: 'gpus', resourceClaimTemplateName: claimTemplate }]
    : undefined;
  return {
    apiVersion: 'apps/v1',
    kind: 'DaemonSet',
    metadata: { name, namespace },
    spec: {
      selector: { matchLabels: labels },
      template: {
        metadata: { labels, annotations },
        spec: {
          ...spec,
          affinity,
          resourceClaims,
          containers: [{ name: 'main', image: `example.com/${name}` }],
        },
      },
    },
  };
}
