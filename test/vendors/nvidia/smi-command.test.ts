import { expect, test } from 'vitest';
import { driverContainerRoot } from '../../../vendors/nvidia/host/driver-container.ts';
import { nvidiaSmiCommand } from '../../../vendors/nvidia/smi/command.ts';
import { HostTree } from '../../../lab/hardware/host-tree.ts';
import { scratchFolder } from '../../support/cli.ts';

const GKE = '/home/kubernetes/bin/nvidia';
const CONTAINER = '/run/nvidia/driver';
const inFolder = (folder) =>
  `chroot HOST /usr/bin/env LD_LIBRARY_PATH=${folder}/lib64 ${folder}/bin/nvidia-smi`;

test.each([
  ["GKE's folder", [`${GKE}/bin/nvidia-smi`], CONTAINER, inFolder(GKE)],
  ['the same as --driver-root', [`${GKE}/bin/nvidia-smi`], `${GKE}/`, inFolder(GKE)],
  [
    'a folder elsewhere',
    ['/opt/nv/bin/nvidia-smi', '/usr/bin/nvidia-smi'],
    '/opt/nv',
    inFolder('/opt/nv'),
  ],
  ["GKE's folder before the driver is in it", [`${GKE}/bin/other`], CONTAINER, 'nvidia-smi'],
  [
    "the host's own beside it",
    [`${GKE}/bin/nvidia-smi`, '/usr/bin/nvidia-smi'],
    CONTAINER,
    'chroot HOST /usr/bin/nvidia-smi',
  ],
  [
    'a driver container beside it',
    [`${GKE}/bin/nvidia-smi`, `${CONTAINER}/usr/bin/nvidia-smi`],
    CONTAINER,
    `chroot HOST${CONTAINER} /usr/bin/nvidia-smi`,
  ],
  [
    'a container with it in bin',
    [`${CONTAINER}/bin/nvidia-smi`, `${CONTAINER}/bin/sh`],
    CONTAINER,
    `chroot HOST${CONTAINER} /bin/nvidia-smi`,
  ],
])('finds nvidia-smi: %s', (_, files, driverRoot, expected) => {
  const hostRoot = scratchFolder();
  for (const file of files) new HostTree(hostRoot).write(file, '');
  const settings = { hostRoot, driverRoot };
  expect(nvidiaSmiCommand(settings).join(' ').replace(hostRoot, 'HOST')).toBe(expected);
  expect(driverContainerRoot(settings) !== undefined).toBe(expected.includes(CONTAINER));
});
