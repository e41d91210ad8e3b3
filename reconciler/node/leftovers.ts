// What gpuwarden leaves on a cluster that would get in the way once it has gone.
import type { KubeClient } from '../../adapters/kube/client.ts';
import { patchConditions, removalOf } from '../../adapters/kube/conditions.ts';
import { hasStatus, isConflict } from '../../adapters/kube/errors.ts';
import { listIfServed } from '../../adapters/kube/list-if-served.ts';
import { listModeLeases } from '../../adapters/kube/mode-lease.ts';
import { lemonPatch } from '../../model/lemons.ts';
import {
  CHECK_LABEL,
  CHECK_PRIORITY_CLASS,
  JOBS,
  PRIORITY_CLASSES,
} from '../../model/resources/check-job.ts';
import {
  COHDI_FINALIZER,
  COMPOSABILITY_REQUESTS,
  COMPOSABLE_RESOURCES,
} from '../../model/resources/composability.ts';
import {
  CORDON_ANNOTATION,
  HEALTH_LABEL,
  isOwnCondition,
  LEASES,
  LEMON_LABEL,
  NODES,
  type Node,
} from '../../model/resources/core.ts';
import { DEVICE_TAINT_RULES, RESOURCE_CLAIMS } from '../../model/resources/dra.ts';
import { GPUS, nodeOfRule } from '../../model/resources/gpu.ts';
import {
  bareSchema,
  MANAGED_BY_LABEL,
  MANAGER,
  objectKey,
  type KubeObject,
  type ObjectRef,
  type ResourceKind,
} from '../../model/resources/metadata.ts';
import type { VendorProfiles } from '../../vendors/vendor-profile.ts';
import { hasEvictedLately, listStayedPods, removeOwnConditions } from './evict/pod-conditions.ts';
import { patchOf, resumptionsFor } from './orders/pause-daemon-sets.ts';

const MAX_ATTEMPTS = 5;

export interface Leftover {
  what: string;
  remove: () => Promise<unknown>;
}

export async function findLeftovers(
  client: KubeClient,
  namespace: string,
  vendors: VendorProfiles,
): Promise<Leftover[]> {
  const whole =
    (kind: ResourceKind) =>
    (object: KubeObject): Leftover => ({
      what: `the ${kind.kind} ${objectKey(object.metadata)}`,
      remove: () => client.delete(kind, object.metadata),
    });
  const rules = await listIfServed(client, DEVICE_TAINT_RULES, {
    labelSelector: `${MANAGED_BY_LABEL}=${MANAGER}`,
  });
  const ofChecks = { namespace, labelSelector: CHECK_LABEL };
  const checkClass = { fieldSelector: `metadata.name=${CHECK_PRIORITY_CLASS}` };
  return [
    ...(await client.list(JOBS, ofChecks)).map(whole(JOBS)),
    ...(await listIfServed(client, RESOURCE_CLAIMS, ofChecks)).map(whole(RESOURCE_CLAIMS)),
    ...(await client.list(PRIORITY_CLASSES, checkClass)).map(whole(PRIORITY_CLASSES)),
    ...rules.filter(nodeOfRule).map(whole(DEVICE_TAINT_RULES)),
    ...(await client.list(NODES)).flatMap((node) => leftOnNode(client, node, vendors)),
    ...(await leftOnPods(client)),
    ...(await listModeLeases(client)).map(whole(LEASES)),
  ];
}

export async function findFinalizers(client: KubeClient): Promise<Leftover[]> {
  const leftovers: Leftover[] = [];
  for (const resource of [COMPOSABILITY_REQUESTS, COMPOSABLE_RESOURCES]) {
    // Only the metadata, so that an object that cannot be read loses its finalizer too.
    const kind: ResourceKind = { ...resource, schema: bareSchema };
    const objects = await listIfServed(client, kind);
    for (const { metadata } of objects) {
      if (!metadata.finalizers?.includes(COHDI_FINALIZER)) continue;
      const remove = () =>
        patchAfresh(client, kind, metadata.name, ({ metadata: { finalizers } }) => ({
          metadata: { finalizers: finalizers?.filter((name) => name !== COHDI_FINALIZER) },
        }));
      leftovers.push({ what: `the finalizer of the ${kind.kind} ${metadata.name}`, remove });
    }
  }
  return leftovers;
}

function leftOnNode(client: KubeClient, node: Node, vendors: VendorProfiles): Leftover[] {
  const { metadata, status } = node;
  const { name, annotations, labels } = metadata;
  const patch = (changes: object) => () => patchAfresh(client, NODES, name, () => changes);
  const leftovers: Leftover[] = [];
  if (annotations?.[CORDON_ANNOTATION] !== undefined) {
    const changes = {
      metadata: { annotations: { [CORDON_ANNOTATION]: null } },
      spec: { unschedulable: null },
    };
    leftovers.push({ what: `the cordon of ${name}`, remove: patch(changes) });
  }
  leftovers.push(...findPauses(client, node, vendors));
  if (labels?.[HEALTH_LABEL] !== undefined) {
    // Each node of a fleet has it, so it is not read first.
    const changes = { metadata: { labels: { [HEALTH_LABEL]: null } }, conditions: [] };
    const remove = () => patchConditions(client, NODES, node, changes);
    leftovers.push({ what: `the label ${HEALTH_LABEL} of ${name}`, remove });
  }
  const unmarked = lemonPatch(node, []);
  if (unmarked) {
    // A label that a person has set stays.
    const part = unmarked.metadata.labels[LEMON_LABEL] ? 'annotations beside the label' : 'label';
    leftovers.push({ what: `the ${part} ${LEMON_LABEL} of ${name}`, remove: patch(unmarked) });
  }
  for (const condition of status?.conditions?.filter(isOwnCondition) ?? []) {
    const remove = () =>
      patchConditions(client, NODES, node, { conditions: [removalOf(condition)] });
    leftovers.push({ what: `the condition ${condition.type} of ${name}`, remove });
  }
  return leftovers;
}

/** The labels and taints that keep a vendor's pods off the node during an order. */
export function findPauses(client: KubeClient, node: Node, vendors: VendorProfiles): Leftover[] {
  const { name } = node.metadata;
  const resumptions = (of: Node) => vendors.flatMap(({ pods }) => resumptionsFor(of, pods));
  return [...new Set(resumptions(node).map(({ key }) => key))].map((key) => ({
    what: `the pause of ${key} on ${name}`,
    remove: () =>
      patchAfresh(client, NODES, name, (latest) =>
        patchOf(resumptions(latest).filter((change) => change.key === key)),
      ),
  }));
}

/** The controller may have stopped between telling a pod and removing it. */
async function leftOnPods(client: KubeClient): Promise<Leftover[]> {
  const gpus = await listIfServed(client, GPUS, {}, () => undefined);
  const nodes = gpus.flatMap(({ status }) =>
    status && hasEvictedLately(status) ? status.node : [],
  );
  const leftovers: Leftover[] = [];
  for (const node of new Set(nodes)) {
    for (const pod of await listStayedPods(client, node)) {
      const what = `gpuwarden's conditions of the pod ${objectKey(pod.metadata)}`;
      leftovers.push({ what, remove: () => removeOwnConditions(client, pod) });
    }
  }
  return leftovers;
}

function patchAfresh<T extends KubeObject>(
  client: KubeClient,
  kind: ResourceKind<T>,
  name: string,
  changesFor: (object: T) => object,
): Promise<void> {
  return writeAfresh(client, kind, { name }, (one) => client.patch(kind, one, changesFor(one)));
}

/** Reads the object again after a conflict. One that is gone needs no write. */
export async function writeAfresh<T extends KubeObject>(
  client: KubeClient,
  kind: ResourceKind<T>,
  reference: ObjectRef,
  write: (object: T) => Promise<unknown> | undefined,
): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    const object = await client.get(kind, reference);
    try {
      return void (object && (await write(object)));
    } catch (error) {
      if (hasStatus(error, 404)) return;
      if (!isConflict(error) || attempt === MAX_ATTEMPTS) throw error;
    }
  }
}
