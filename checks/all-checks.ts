// The one list of checks. Findings of equal weight are shown in this order.
import type { GpuCheck, NodeCheck } from './check.ts';
import { badPages } from './gpu/bad-pages.ts';
import { errorCounts } from './gpu/error-counts.ts';
import { hive } from './gpu/hive.ts';
import { inforom } from './gpu/inforom.ts';
import { licence } from './gpu/licence.ts';
import { memory } from './gpu/memory.ts';
import { mig } from './gpu/mig.ts';
import { nvlinkErrors } from './gpu/nvlink-errors.ts';
import { nvlinkFabric } from './gpu/nvlink-fabric.ts';
import { nvlinks } from './gpu/nvlinks.ts';
import { pcieErrors } from './gpu/pcie-errors.ts';
import { pcieReplays } from './gpu/pcie-replays.ts';
import { pcieSpeed } from './gpu/pcie-speed.ts';
import { pcieWidth } from './gpu/pcie-width.ts';
import { readability } from './gpu/readability.ts';
import { recoveryAction } from './gpu/recovery-action.ts';
import { slowdown } from './gpu/slowdown.ts';
import { straggler } from './gpu/straggler.ts';
import { temperature } from './gpu/temperature.ts';
import { driverMismatch } from './node/driver-mismatch.ts';
import { driverUpgrade } from './node/driver-upgrade.ts';
import { bmcSensors, hwmonSensors } from './node/fans-and-power.ts';
import { gpuCount } from './node/gpu-count.ts';
import { NETWORK_CHECKS } from './node/network-checks.ts';
import { memoryErrors } from './node/memory-errors.ts';
import { nvmeControllers } from './node/nvme-controllers.ts';
import { nvswitches } from './node/nvswitches.ts';
import { raidArrays } from './node/raid-arrays.ts';

export const GPU_CHECKS: GpuCheck[] = [
  recoveryAction,
  memory,
  errorCounts,
  badPages,
  inforom,
  readability,
  slowdown,
  temperature,
  nvlinkFabric,
  mig,
  licence,
  pcieWidth,
  pcieSpeed,
  nvlinks,
  hive,
  pcieErrors,
  pcieReplays,
  nvlinkErrors,
  straggler,
];

export const NODE_CHECKS: NodeCheck[] = [
  gpuCount,
  driverUpgrade,
  driverMismatch,
  memoryErrors,
  nvmeControllers,
  raidArrays,
  nvswitches,
  ...NETWORK_CHECKS,
  bmcSensors,
  hwmonSensors,
];

export const GPU_TOPICS_CHECKED = [...new Set(GPU_CHECKS.flatMap(({ needs }) => needs))];
