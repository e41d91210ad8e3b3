import type { FabricDevice } from '../../adapters/fabric/fabric.ts';
import { clock } from '../../model/clock.ts';
import { FABRIC_HEALTHY, type ResourceStatus } from '../../model/resources/composability.ts';
import { withCondition, type Condition } from '../../model/resources/metadata.ts';

const VERDICTS: Record<FabricDevice['health'] | 'NotListed', [Condition['status'], string]> = {
  OK: ['True', 'reports the device as healthy'],
  Warning: ['False', 'reports a warning for the device'],
  Critical: ['False', 'reports the device as critical'],
  AddFailed: ['False', 'has failed to add the device'],
  Changing: ['Unknown', 'shows the device in the middle of a change'],
  Unknown: ['Unknown', 'gives no known health for the device'],
  NotListed: ['Unknown', 'does not list the device on this machine'],
};

/** The conditions with the fabric's word on the device, and that word if it is a complaint. */
export function judgeDevice(
  { conditions }: ResourceStatus,
  device: FabricDevice | undefined,
): { conditions: Condition[]; complaint: string | undefined } {
  const reason = device?.health ?? 'NotListed';
  const [status, words] = VERDICTS[reason];
  const message = `The fabric manager ${words}${device?.remark ? `: ${device.remark}` : ''}`;
  return {
    conditions: withCondition(
      conditions,
      { type: FABRIC_HEALTHY, status, reason, message },
      clock.now(),
    ),
    complaint: reason === 'OK' ? undefined : message,
  };
}
