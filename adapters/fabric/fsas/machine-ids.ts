import { ExpectedError, messageOf } from '../../../model/errors.ts';
import { MACHINE_ANNOTATION, type Node } from '../../../model/resources/core.ts';
import type { KubeObject, ResourceKind } from '../../../model/resources/metadata.ts';
import {
  BARE_METAL_HOSTS,
  OPENSHIFT_MACHINE_ANNOTATION,
  OPENSHIFT_MACHINES,
} from '../../../model/resources/openshift.ts';
import type { KubeClient } from '../../kube/client.ts';
import { NotAMachineError } from '../fabric.ts';
import { MACHINE_ID } from './api.ts';

const PROVIDER_PREFIX = 'fsas-cdi://';
const HOST_ANNOTATION = 'metal3.io/BareMetalHost';
const MACHINE_UUID_ANNOTATION = 'cluster-manager.cdi.io/machine';

/** On RKE2, the vendor's node driver puts the machine in the provider id. */
export function machineOnRke2({ spec: { providerID = '' } }: Node): Promise<string> {
  const machine = providerID.slice(PROVIDER_PREFIX.length);
  if (providerID.startsWith(PROVIDER_PREFIX) && MACHINE_ID.test(machine))
    return Promise.resolve(machine);
  return Promise.reject(
    new NotAMachineError(
      `its spec.providerID is "${providerID}", not ${PROVIDER_PREFIX}<machine uuid>`,
    ),
  );
}

/** A cluster id does not make a cluster OpenShift: CM needs one anywhere. */
export function machineInCluster(client: KubeClient, node: Node): Promise<string> {
  const hasMachine = node.metadata.annotations?.[OPENSHIFT_MACHINE_ANNOTATION] !== undefined;
  if (hasMachine) return machineOnOpenShift(client, node);
  return machineOnRke2(node).catch((error) => {
    throw new NotAMachineError(
      `it lacks the annotation ${OPENSHIFT_MACHINE_ANNOTATION}, and ${messageOf(error)}; ` +
        `annotate it with ${MACHINE_ANNOTATION}=<machine uuid>`,
    );
  });
}

/** On OpenShift, annotations lead from the Node to its Machine, to its BareMetalHost, to the id. */
async function machineOnOpenShift(client: KubeClient, node: Node): Promise<string> {
  const machine = await follow(client, node, OPENSHIFT_MACHINE_ANNOTATION, OPENSHIFT_MACHINES);
  const host = await follow(client, machine, HOST_ANNOTATION, BARE_METAL_HOSTS);
  const id = annotation(host, MACHINE_UUID_ANNOTATION);
  if (MACHINE_ID.test(id)) return id;
  throw new ExpectedError(
    `${MACHINE_UUID_ANNOTATION} on ${host.metadata.name} is "${id}", not a UUID`,
  );
}

async function follow(
  client: KubeClient,
  from: KubeObject,
  key: string,
  kind: ResourceKind,
): Promise<KubeObject> {
  const reference = annotation(from, key);
  const [, namespace, name] = /^([a-z0-9-]+)\/([a-z0-9][a-z0-9.-]*)$/.exec(reference) ?? [];
  if (!name)
    throw new ExpectedError(
      `${key} on ${from.metadata.name} is "${reference}", not NAMESPACE/NAME`,
    );
  const object = await client.get(kind, { namespace, name });
  if (!object) throw new ExpectedError(`the ${kind.kind} ${reference} does not exist`);
  return object;
}

function annotation({ metadata }: KubeObject, key: string): string {
  const value = metadata.annotations?.[key];
  if (value === undefined) throw new ExpectedError(`${metadata.name} lacks the annotation ${key}`);
  return value;
}
