import { clock } from '../../../model/clock.ts';
import { plainLine } from '../../../model/text.ts';
import { isoTime } from '../../../model/time.ts';
import type { ResourceRun } from '../machines/resource-run.ts';
import { hasRecovered, type Cause } from './faults.ts';

/** From here the GPU no longer counts, so its request asks for another. */
export async function startSwap(run: ResourceRun, { reason, message }: Cause): Promise<void> {
  const { state, device_id: uuid, cdi_device_id: deviceId } = run.status;
  const fault = {
    reason,
    message: plainLine(message),
    since: isoTime(clock.now()),
    onArrival: state !== 'Online',
  };
  const waiting = `the GPU is swapped because of ${reason}; it stays attached and held until the new one arrives`;
  await run.start('Detaching', 'WaitForReplacement', waiting, { fault });
  run.announce(
    'Warning',
    'Swapping',
    `${uuid ?? deviceId} is swapped because of ${reason}: ${message}`,
  );
}

/** The request ends this wait by deleting the resource, and so can a person. */
export async function waitForReplacement(run: ResourceRun): Promise<void> {
  if (run.isDeleted || !run.request)
    return run.proceed(
      'WaitForFabric',
      'waiting for the fabric manager to answer before the GPU is returned',
    );
  if (!hasRecovered(run)) return;
  const message = `${run.status.device_id} has recovered, and is checked again`;
  await run.start('Attaching', 'Check', message, { fault: undefined });
  run.announce('Normal', 'Recovered', message);
}
