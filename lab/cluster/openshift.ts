// Made-up stand-ins for the OpenShift objects that link a Node to its fabric machine.
import type { ResourceKind } from '../../model/resources/metadata.ts';
import { BARE_METAL_HOSTS, OPENSHIFT_MACHINES } from '../../model/resources/openshift.ts';
import { namespace } from './manifests.ts';

const NAMESPACE = 'openshift-machine-api';

function anyShapeCrd({ kind, group, plural, versions }: ResourceKind) {
  const schema = {
    openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural },
      versions: [{ name: versions[0], served: true, storage: true, schema }],
    },
  };
}

export const OPENSHIFT_KINDS = [OPENSHIFT_MACHINES, BARE_METAL_HOSTS];
export const OPENSHIFT_MANIFESTS = [namespace(NAMESPACE), ...OPENSHIFT_KINDS.map(anyShapeCrd)];

export function onOpenShift(node: string, machine: string) {
  const object = ({ group, versions, kind }: ResourceKind, name: string, annotations: object) => ({
    apiVersion: `${group}/${versions[0]}`,
    kind,
    metadata: { name, namespace: NAMESPACE, annotations },
  });
  return {
    annotations: { 'machine.openshift.io/machine': `${NAMESPACE}/machine-${node}` },
    manifests: [
      object(OPENSHIFT_MACHINES, `machine-${node}`, {
        'metal3.io/BareMetalHost': `${NAMESPACE}/host-${node}`,
      }),
      object(BARE_METAL_HOSTS, `host-${node}`, { 'cluster-manager.cdi.io/machine': machine }),
    ],
  };
}
