import { finding, nodeCheck } from '../check.ts';

export const driverMismatch = nodeCheck({
  name: 'driver-mismatch',
  group: 'driver',
  reads: "Whether the driver's libraries match its kernel module",
  needs: ['driverVersions'],
  reasons: ['DriverMismatch'],
  evaluate({ driverVersions: { mismatch, isAnyGpuRead } }) {
    const message =
      "The driver's libraries do not match its kernel module, so new CUDA work cannot start";
    if (mismatch) return [finding('DriverMismatch', message, mismatch)];
    // Only a GPU that is read shows that a mismatch is over.
    return isAnyGpuRead ? [] : undefined;
  },
});
