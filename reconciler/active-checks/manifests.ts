import { hash } from 'node:crypto';
import { apiVersionOf } from '../../adapters/kube/client.ts';
import { definitionOf } from '../../model/active-tools.ts';
import { clock } from '../../model/clock.ts';
import { ACTIVE_CHECKS, resultOf, type ActiveCheck } from '../../model/resources/active-check.ts';
import {
  CHECK_LABEL,
  CHECK_PRIORITY_CLASS,
  RUN_ANNOTATION,
  type Job,
  type Run,
} from '../../model/resources/check-job.ts';
import { keepsPodsAway } from '../../model/resources/dra.ts';
import type { GpuStatus } from '../../model/resources/gpu.ts';
import { MANAGED_BY_LABEL, MANAGER, type KubeObject } from '../../model/resources/metadata.ts';
import { isoTime, MINUTE, parseDuration, SECOND } from '../../model/time.ts';
import type { VendorProfile } from '../../vendors/vendor-profile.ts';
import { taintKey } from '../node/taint/desired-rules.ts';
import { isDrained } from './availability.ts';
import { CORDON_TAINT } from './node-fit.ts';
import { securityContextFor } from './pod-security.ts';

const CLAIM = 'gpus';

export const PRIORITY_CLASS = {
  metadata: { name: CHECK_PRIORITY_CLASS, labels: { [MANAGED_BY_LABEL]: MANAGER } },
  value: -(2 ** 31),
  preemptionPolicy: 'Never',
  description: "For gpuwarden's active checks, which yield to everything.",
};

export function timeoutsOf({ spec }: ActiveCheck) {
  return {
    startMs: parseDuration(spec.startTimeout) ?? 0,
    runMs: parseDuration(spec.timeout) ?? 0,
  };
}

const shortName = (name: string, length: number) => name.slice(0, length).replace(/[.-]+$/, '');

interface Surroundings {
  namespace: string;
  namespaceObject: KubeObject | undefined;
  /** A run that starts on a cordoned node has been let past the cordon. */
  isCordoned: boolean;
  vendor: VendorProfile;
}

/** The name is the same until the run has a result, so that a lost reply starts no second Job. */
export function jobFor(
  check: ActiveCheck,
  gpus: GpuStatus[],
  { namespace, namespaceObject, isCordoned, vendor }: Surroundings,
) {
  const { name: checkName, uid, generation } = check.metadata;
  const identity = gpus.map((gpu) => [gpu.uuid, resultOf(check, gpu)?.startedAt]);
  const digest = hash('sha256', JSON.stringify([uid, identity]));
  const name = `${shortName(checkName, 40)}-${digest.slice(0, 10)}`;
  const now = clock.now();
  const run: Run = {
    checkUid: uid,
    generation,
    node: gpus[0]?.node ?? '',
    uuids: gpus.map(({ uuid }) => uuid),
    // The claim of a run that gave way can outlive its Job.
    claim: `${name}-${now.toString(36)}`,
    startedAt: isoTime(now),
    isRetest: gpus.some(({ holds }) => holds.length > 0),
  };
  const labels = { [MANAGED_BY_LABEL]: MANAGER, [CHECK_LABEL]: shortName(checkName, 63) };
  const owner = {
    apiVersion: apiVersionOf(ACTIVE_CHECKS),
    kind: ACTIVE_CHECKS.kind,
    name: checkName,
    uid,
  };
  const { startMs, runMs } = timeoutsOf(check);
  return {
    metadata: {
      ...{ name, namespace, labels },
      annotations: { [RUN_ANNOTATION]: JSON.stringify(run) },
      ownerReferences: [owner],
    },
    spec: {
      backoffLimit: 0,
      // This frees the GPU if no controller is there to.
      activeDeadlineSeconds: Math.ceil((startMs + runMs + MINUTE) / SECOND),
      template: {
        metadata: { labels },
        spec: {
          ...podFor(check, run, securityContextFor(check, namespaceObject), isCordoned),
          // Its claim then selects by PCI address, and other nodes have the same one.
          affinity: vendor.devices.isKnownByAddress ? affinityTo(run.node) : undefined,
        },
      },
    },
  };
}

function affinityTo(node: string) {
  const matchFields = [{ key: 'metadata.name', operator: 'In', values: [node] }];
  const required = { nodeSelectorTerms: [{ matchFields }] };
  return { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: required } };
}

function podFor({ spec }: ActiveCheck, run: Run, securityContext: object, isCordoned: boolean) {
  const tool = definitionOf(spec.tool);
  const variables = {
    NODE_NAME: run.node,
    GPU_UUID: run.uuids.join(','),
    GPU_COUNT: String(run.uuids.length),
  };
  const container = {
    name: 'check',
    image: spec.image ?? tool.image,
    command: spec.command ?? tool.command,
    args: spec.args ?? (spec.command ? undefined : tool.args),
    env: [
      ...Object.entries(variables).map(([name, value]) => ({ name, value })),
      ...(spec.env ?? []),
    ],
    resources: { ...spec.resources, claims: [{ name: CLAIM }] },
    securityContext,
    // Tests across GPUs need more shared memory than a container has.
    volumeMounts: [{ name: 'shared-memory', mountPath: '/dev/shm' }],
  };
  const tolerated = [
    ...spec.toleratedTaints,
    ...(run.isRetest || isCordoned ? [CORDON_TAINT] : []),
  ];
  return {
    restartPolicy: 'Never',
    priorityClassName: CHECK_PRIORITY_CLASS,
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    terminationGracePeriodSeconds: 5,
    tolerations: tolerated.map((key) => ({ key, operator: 'Exists' })),
    resourceClaims: [{ name: CLAIM, resourceClaimName: run.claim }],
    volumes: [{ name: 'shared-memory', emptyDir: { medium: 'Memory' } }],
    containers: [container],
  };
}

/** `isFlat` is for v1beta1, which has no `exactly`. */
export function claimFor(
  { metadata }: Job,
  run: Run,
  gpus: GpuStatus[],
  { isFlat, vendor }: { isFlat: boolean; vendor: VendorProfile },
) {
  const requests = gpus.map((gpu, index) => {
    const wanted = {
      deviceClassName: vendor.devices.className,
      selectors: [{ cel: { expression: vendor.devices.selectorFor(gpu) } }],
      tolerations: run.isRetest ? retestTolerations(gpu) : undefined,
    };
    return { name: `gpu-${index}`, ...(isFlat ? wanted : { exactly: wanted }) };
  });
  const { name, namespace, uid, labels } = metadata;
  const ownerReferences = [{ apiVersion: 'batch/v1', kind: 'Job', name, uid }];
  return {
    metadata: { name: run.claim, namespace, labels, ownerReferences },
    spec: { devices: { requests } },
  };
}

/** Never the taint of a detach, nor that of a drain that comes later. */
function retestTolerations(gpu: GpuStatus) {
  const ofDriver = (gpu.driverTaints ?? []).filter(keepsPodsAway).map(({ key }) => key);
  const ofDrain = isDrained(gpu) ? [taintKey({ owner: 'Person' })] : [];
  const keys = new Set([taintKey({ owner: 'Check' }), ...ofDrain, ...ofDriver]);
  return [...keys].map((key) => ({ key, operator: 'Exists', effect: 'NoSchedule' }));
}
