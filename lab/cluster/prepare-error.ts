const MADE_UP_UID = '5d0c7a52-41be-4c0f-9a36-7e2b8f1d90c4';

/** An error of NVIDIA's DRA plugin as the kubelet passes it on. Both name the claim first. */
export function prepareError(claim: string, error: string, namespace = 'default'): string {
  const prefix = `error preparing devices for claim ${namespace}/${claim}:${MADE_UP_UID}`;
  return `NodePrepareResources failed for ResourceClaim ${claim}: ${prefix}: ${error}`;
}
