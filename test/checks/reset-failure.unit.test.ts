// The outputs are made up. Their wording follows public reports, except where a row says otherwise.
import { expect, test } from 'vitest';
import { judgeResetFailure } from '../../vendors/nvidia/host/reset-failure.ts';

const OWN = '00000000:3B:00.0';
const PEER = '00000000:AF:00.0';
const HOST = {
  pciAddress: '0000:3b:00.0',
  model: 'NVIDIA H100 80GB HBM3',
  driverVersion: '580.95.05',
};
const V100 = { model: 'Tesla V100-SXM2-32GB', hasLinks: true };
const A100 = { model: 'NVIDIA A100-SXM4-80GB', hasLinks: true };
const MODESET = { hasModesetting: true };

const notReset = (...lines) => ['The following GPUs could not be reset:', ...lines].join('\n  ');
const IN_USE = `${notReset(`GPU ${OWN}: In use by another client`)}\n\n1 device is currently being used by one or more other processes (e.g., Fabric Manager, an X server).`;
const OLD_IN_USE = `GPU ${OWN} is currently in use by another process.`;
const PEER_IN_USE = notReset(`Unlisted GPU ${PEER}: In use by another client`);
const UNSUPPORTED = `Resetting GPU ${OWN} is not supported.`;
const NONE_SUPPORTED = `${notReset(`Unlisted GPU ${PEER}: Not Supported`)}\n${UNSUPPORTED}`;
const BROKEN = notReset(`GPU ${OWN}: Unknown Error`);
const NO_DRIVER = "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.";

test.each([
  ['modeset', IN_USE, MODESET, 'Blocked', /nvidia_drm.modeset=0, or use driver 595/],
  [
    'modeset on an old driver',
    OLD_IN_USE,
    { ...MODESET, driverVersion: '450.80.02' },
    'Blocked',
    /nvidia_drm/,
  ],
  ['modeset on 595', IN_USE, { ...MODESET, driverVersion: '595.45.04' }, 'InUse', /no process/],
  [
    'modeset on a driver of unknown age',
    IN_USE,
    { ...MODESET, driverVersion: undefined },
    'InUse',
    /no process/,
  ],
  ['modeset and a broken GPU', BROKEN, MODESET, 'Failed', undefined],
  ['a client that is not seen', IN_USE, {}, 'InUse', /no process/],
  ['the same on a GPU with NVLinks', IN_USE, V100, 'InUse', /no process/],
  [
    'a peer that is in use',
    PEER_IN_USE,
    V100,
    'Blocked',
    /\(0000:af:00.0\), as NVLink peers.*drain them all/,
  ],
  ['a peer on an A100 board', PEER_IN_USE, A100, 'Blocked', /NVSwitch manager running/],
  [
    'peers, in words that no report confirms',
    'All NVLink peers must be reset together.',
    {},
    'Blocked',
    /peers/,
  ],
  ['no support on a linked V100', UNSUPPORTED, V100, 'Blocked', /peers/],
  [
    'no support on a V100 without links',
    UNSUPPORTED,
    { ...V100, hasLinks: false },
    'Failed',
    undefined,
  ],
  ['no support on a linked H100', UNSUPPORTED, { hasLinks: true }, 'Failed', undefined],
  ['no support for any GPU', NONE_SUPPORTED, {}, 'Failed', undefined],
  ['a broken A100', BROKEN, A100, 'Failed', undefined],
  [
    'a vGPU guest with MIG',
    UNSUPPORTED,
    { isVirtual: true, hasMig: true },
    'Failed',
    /MIG.*vGPU guest/,
  ],
  [
    'another virtual machine',
    UNSUPPORTED,
    { ...A100, isVirtual: true },
    'Failed',
    /cannot reset its GPU/,
  ],
  ['a broken GPU in one', BROKEN, { isVirtual: true, hasMig: true }, 'Failed', undefined],
  [
    'the primary GPU',
    `GPU Reset couldn't run because GPU ${OWN} is the primary GPU.`,
    {},
    'Failed',
    /display/,
  ],
  ['missing rights', notReset(`GPU ${OWN}: Insufficient Permissions`), {}, 'Failed', /as root/],
  ['a driver that is starting', NO_DRIVER, { isDriverStarting: true }, 'Passing', /starting/],
  ['a driver that should be up', NO_DRIVER, {}, 'Failed', undefined],
  ['a broken GPU just after a boot', BROKEN, { isDriverStarting: true }, 'Failed', undefined],
])('%s', (_, output, setting, kind, why) => {
  expect(judgeResetFailure(output, { ...HOST, ...setting })).toEqual({
    kind,
    why: why && expect.stringMatching(why),
  });
});
