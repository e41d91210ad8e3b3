import {
  allocatedDevices,
  type AllocationResult,
  type ResourceClaim,
  type Toleration,
} from '../../../model/resources/dra.ts';
import { deviceKey, type Device } from '../../../model/resources/gpu.ts';
import { SECOND } from '../../../model/time.ts';

/** How long a claim may keep these devices under a NoExecute taint. Infinity is for ever. */
export function toleratedMs(
  claim: ResourceClaim,
  devices: Device[],
  taint: { key: string; value: string },
): number {
  const keys = devices.map(deviceKey);
  const results = allocatedDevices(claim).filter((result) => keys.includes(deviceKey(result)));
  const perDevice = results.map((result) => {
    const matching = tolerationsOf(result, claim).filter((toleration) =>
      matches(toleration, taint),
    );
    if (matching.length === 0) return 0;
    const limits = matching.map(({ tolerationSeconds }) => tolerationSeconds);
    if (limits.includes(undefined)) return Infinity;
    return Math.min(...limits.map((seconds = 0) => Math.max(seconds, 0) * SECOND));
  });
  return Math.min(...perDevice);
}

// Before 1.35 the scheduler does not copy a request's tolerations into the allocation.
export function tolerationsOf(result: AllocationResult, claim: ResourceClaim): Toleration[] {
  const [requestName, choiceName] = result.request.split('/');
  const request = claim.spec.devices?.requests?.find(({ name }) => name === requestName);
  const choice = request?.firstAvailable?.find(({ name }) => name === choiceName);
  return result.tolerations ?? (choice ?? request?.exactly ?? request)?.tolerations ?? [];
}

// As in Kubernetes' own eviction, only a toleration that names NoExecute counts.
function matches(
  { effect, key, operator, value = '' }: Toleration,
  taint: { key: string; value: string },
): boolean {
  if (effect !== 'NoExecute' || (key && key !== taint.key)) return false;
  return operator === 'Exists' || value === taint.value;
}
