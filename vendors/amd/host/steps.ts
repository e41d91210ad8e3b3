// gpuwarden changes nothing about an AMD GPU. All that it can do for one is the reboot hand-off.
import { Refusal } from '../../../model/order-errors.ts';
import type { DriverSteps } from '../../driver-steps.ts';

const NO_FABRIC = 'gpuwarden does not attach or detach AMD GPUs';

export const REFUSED_ORDERS = {
  Reset:
    "gpuwarden does not reset an AMD GPU, since that takes every GPU of its hive; wait for the driver's own reset, or reboot the node",
  Remove: NO_FABRIC,
  Rescan: NO_FABRIC,
};

export function refuse(): Promise<never> {
  return Promise.reject(new Refusal('gpuwarden has no such step for AMD GPUs'));
}

export const NO_STEPS: DriverSteps = {
  reset: refuse,
  takeOffBus: refuse,
  removeDeviceFile: refuse,
  endPersistence: refuse,
  stopDaemon: refuse,
  resume: refuse,
};
