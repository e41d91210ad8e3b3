import type { FabricDevice } from '../../../adapters/fabric/fabric.ts';
import { clock } from '../../../model/clock.ts';
import {
  FABRIC_HEALTHY,
  MISSING_HEALTH_ANNOTATION,
} from '../../../model/resources/composability.ts';
import { withCondition, type Condition } from '../../../model/resources/metadata.ts';
import type { ResourceRun } from './resource-run.ts';

type Verdict = FabricDevice['health'] | 'NotListed' | 'NotReported';

const VERDICTS: Record<Verdict, [Condition['status'], string]> = {
  OK: ['True', 'reports the device as healthy'],
  Warning: ['False', 'reports a warning for the device'],
  Critical: ['False', 'reports the device as critical'],
  AddFailed: ['False', 'has failed to add the device'],
  Changing: ['Unknown', 'shows the device in the middle of a change'],
  Unknown: ['Unknown', 'gives no known health for the device'],
  NotReported: ['Unknown', "gives no health for the device, so only the node's checks count"],
  NotListed: ['Unknown', 'does not list the device on this machine'],
};

/** The conditions with the fabric's health of the device, and an error if that is not good. */
export function fabricHealthOf(
  run: ResourceRun,
  device: FabricDevice | undefined,
): { conditions: Condition[]; fabricError: string | undefined } {
  const reason = verdictOn(run, device);
  const [status, words] = VERDICTS[reason];
  const message = `The fabric manager ${words}${device?.remark ? `: ${device.remark}` : ''}`;
  const advice = device?.isHealthMissing
    ? `; to go by the node's checks alone, annotate this resource or its request with ${MISSING_HEALTH_ANNOTATION}=true`
    : '';
  return {
    conditions: withCondition(
      run.status.conditions,
      { type: FABRIC_HEALTHY, status, reason, message },
      clock.now(),
    ),
    fabricError: reason === 'OK' || reason === 'NotReported' ? undefined : message + advice,
  };
}

function verdictOn({ resource, request }: ResourceRun, device: FabricDevice | undefined): Verdict {
  const isAccepted = [resource, request].some(
    (object) => object?.metadata.annotations?.[MISSING_HEALTH_ANNOTATION] === 'true',
  );
  return device?.isHealthMissing && isAccepted ? 'NotReported' : (device?.health ?? 'NotListed');
}
