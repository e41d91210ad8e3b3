import type { FabricDevice } from '../../adapters/fabric/fabric.ts';
import { FABRIC_HEALTHY, type ResourceStatus } from '../../model/resources/composability.ts';
import { withCondition, type Condition } from '../../model/resources/metadata.ts';

const VERDICTS: Record<
  FabricDevice['health'] | 'NotListed',
  Pick<Condition, 'status' | 'message'>
> = {
  OK: { status: 'True', message: 'The fabric manager reports the device as healthy' },
  Warning: { status: 'False', message: 'The fabric manager reports a warning for the device' },
  Critical: { status: 'False', message: 'The fabric manager reports the device as critical' },
  Unknown: {
    status: 'Unknown',
    message: 'The fabric manager gives no known health for the device',
  },
  NotListed: {
    status: 'Unknown',
    message: 'The fabric manager does not list the device on this machine',
  },
};

/** The status with the fabric's word on its device. While Online, a complaint is also its error. */
export function withDeviceHealth(
  status: ResourceStatus,
  device: FabricDevice | undefined,
): ResourceStatus {
  const reason = device?.health ?? 'NotListed';
  const verdict = VERDICTS[reason];
  const conditions = withCondition(
    status.conditions,
    { type: FABRIC_HEALTHY, reason, ...verdict },
    Date.now(),
  );
  if (status.state !== 'Online') return { ...status, conditions };
  return { ...status, conditions, error: reason === 'OK' ? undefined : verdict.message };
}
