import { ExpectedError } from '../../model/errors.ts';
import type { ResourceKind } from '../../model/resources/metadata.ts';
import { describeUnreadable, type Unreadable } from '../../model/unreadable.ts';

export class ApiError extends ExpectedError {
  readonly status: number;
  /** A 404 names an object only if the route itself exists. */
  readonly objectName: string | undefined;

  constructor(status: number, message: string, objectName?: string) {
    super(message);
    this.status = status;
    this.objectName = objectName;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

export function isConflict(error: unknown): boolean {
  return hasStatus(error, 409);
}

export class UnreadableError extends ExpectedError {
  constructor(object: Unreadable) {
    super(describeUnreadable(object));
  }
}

export class NotServedError extends ExpectedError {
  constructor(resource: ResourceKind) {
    super(notServedMessage(resource));
  }
}

function notServedMessage({ plural, group }: ResourceKind): string {
  if (plural === 'devicetaintrules') {
    return (
      'the cluster does not serve DeviceTaintRules, so a bad GPU cordons its node; before Kubernetes 1.37, ' +
      'set the feature gate DRADeviceTaints (from 1.35 also DRADeviceTaintRules) on the API server, ' +
      'scheduler and controller manager, and --runtime-config=resource.k8s.io/v1alpha3=true ' +
      '(on 1.36, v1beta2) on the API server'
    );
  }
  if (group === 'resource.k8s.io') {
    return `the cluster does not serve ${plural}.${group}; Dynamic Resource Allocation is on by default from Kubernetes 1.34`;
  }
  if (['machine.openshift.io', 'metal3.io'].includes(group)) {
    return `the cluster does not serve ${plural}.${group}; outside OpenShift, annotate the Node with gpuwarden.dev/machine=<machine uuid>`;
  }
  return `the CRD ${plural}.${group} is not installed; run \`gpuwarden crds | kubectl apply -f -\``;
}
