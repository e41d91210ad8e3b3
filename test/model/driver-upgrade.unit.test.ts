import { expect, test } from 'vitest';
import { driverUpgrade } from '../../checks/node/driver-upgrade.ts';
import { HostState } from '../../agent/host/host-state.ts';
import { driverUpgradeStep, isInUpgrade } from '../../vendors/nvidia/kubernetes/gpu-operator.ts';
import { NVIDIA } from '../../vendors/nvidia/nvidia.ts';

const STATE = 'nvidia.com/gpu-driver-upgrade-state';
const MIG = 'nvidia.com/mig.config.state';
const PLUGIN = 'nvidia.com/gpu.deploy.device-plugin';
const PAUSED = 'paused-for-driver-upgrade';

test.each([
  [{ [STATE]: 'cordon-required' }, 'cordon-required'],
  [{ [STATE]: 'pod-deletion-required' }, 'pod-deletion-required'],
  [{ [STATE]: 'a-step-of-the-future' }, 'a-step-of-the-future'],
  [{ [STATE]: 'pod-restart-required', [PLUGIN]: PAUSED }, 'pod-restart-required'],
  [{ [PLUGIN]: PAUSED }, `${PLUGIN}=${PAUSED}`],
  [{ [PLUGIN]: `paused-by-gpuwarden_${PAUSED}` }, `${PLUGIN}=paused-by-gpuwarden_${PAUSED}`],
  [{ [STATE]: 'upgrade-done', [PLUGIN]: PAUSED }, `${PLUGIN}=${PAUSED}`],
  [{ [STATE]: 'wait-for-jobs-required', [PLUGIN]: PAUSED }, `${PLUGIN}=${PAUSED}`],
  [{ [MIG]: 'pending' }, `${MIG}=pending`],
  [{ [MIG]: 'rebooting' }, `${MIG}=rebooting`],
])('the driver is left alone under %j', (labels, step) => {
  expect([driverUpgradeStep(labels), isInUpgrade(labels)]).toEqual([step, true]);
});

test.each([
  [undefined, false],
  [{ [STATE]: 'upgrade-required' }, false],
  [{ [STATE]: 'upgrade-done', [PLUGIN]: 'true', [MIG]: 'success' }, false],
  [{ [PLUGIN]: 'false' }, false],
  [{ [PLUGIN]: 'paused-by-gpuwarden' }, false],
  [{ [MIG]: 'failed', [PLUGIN]: 'paused-for-mig-change' }, false],
  [{ 'example.com/note': PAUSED }, false],
  [{ [STATE]: 'wait-for-jobs-required' }, true],
  [{ [STATE]: 'node-maintenance-required' }, true],
])('GPUs are read and repaired under %j', (labels, hasBegun) => {
  expect([driverUpgradeStep(labels), isInUpgrade(labels)]).toEqual([undefined, hasBegun]);
});

test('a MIG change that overruns is called that, and names its label', () => {
  const since = '2026-01-01T00:00:00Z';
  const step = `${MIG}=pending`;
  const underWay = { step: NVIDIA.describeUpgradeStep(step), since };
  const readings = { driverUpgrade: { underWay, now: Date.parse(since) + 1000 } };
  expect(
    driverUpgrade.evaluate(readings, { settings: { driverUpgradeTimeout: 1000 } }),
  ).toMatchObject([
    { message: `The MIG change that began at ${since} is still at ${step}`, evidence: step },
    { message: 'The GPU Operator is changing the MIG configuration' },
  ]);
});

test.each([
  ['cordon-required', false],
  ['uncordon-required', true],
  [`${PLUGIN}=${PAUSED}`, true],
])('whether the boot grace starts again after %s: %s', (step, isSettling) => {
  const state = new HostState(NVIDIA, { bootGrace: 60_000, hostRoot: '/made-up' }, {});
  state.setUpgradeStep(step);
  state.setUpgradeStep(undefined);
  expect(state.isSettling).toBe(isSettling);
});
