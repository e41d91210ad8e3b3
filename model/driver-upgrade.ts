export const DRIVER_UPGRADE_LABEL = 'nvidia.com/gpu-driver-upgrade-state';

// Every node gets `upgrade-required` at once, and then waits for its turn, which can take days.
const AT_REST = ['', 'upgrade-required', 'upgrade-done'];

/** The GPU Operator's step, while it is upgrading the node's driver or has failed to. */
export function driverUpgradeStep(labels: Record<string, string> | undefined): string | undefined {
  const step = labels?.[DRIVER_UPGRADE_LABEL] ?? '';
  return AT_REST.includes(step) ? undefined : step;
}
