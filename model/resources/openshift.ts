// The objects that link an OpenShift Node to its fabric machine. Only their annotations are read.
import { bareSchema, type ResourceKind } from './metadata.ts';

export const OPENSHIFT_MACHINE_ANNOTATION = 'machine.openshift.io/machine';

export const OPENSHIFT_MACHINES: ResourceKind = {
  kind: 'Machine',
  group: 'machine.openshift.io',
  versions: ['v1beta1'],
  plural: 'machines',
  schema: bareSchema,
};

export const BARE_METAL_HOSTS: ResourceKind = {
  kind: 'BareMetalHost',
  group: 'metal3.io',
  versions: ['v1alpha1'],
  plural: 'baremetalhosts',
  schema: bareSchema,
};
