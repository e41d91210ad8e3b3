// `npm run test:kubelet`: builds the image, and then runs the test where it can touch nothing of the host's.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { HELM, KUBELET, NODE_24 } from '../../lab/packages.ts';
import { provide, providePrograms } from '../../lab/programs.ts';
import { lacks } from '../support/system-programs.ts';
import { buildImages } from './images.ts';

if (lacks(['buildah', 'containerd', 'runc', 'ip', 'unshare'], { root: true })) process.exit(0);

// Nothing can be fetched from inside.
const fetchOptions = { env: process.env, say: console.log };
await providePrograms(process.env, console.log);
for (const wanted of [HELM, KUBELET]) await provide(wanted, fetchOptions);
const { node } = await provide(NODE_24, fetchOptions);

const folder = mkdtempSync(join(tmpdir(), 'gpuwarden-images-'));
try {
  await buildImages(folder, node);
  const namespaces = ['--net', '--mount', '--pid', '--fork', '--mount-proc', '--kill-child'];
  // A shell is the first process, since that has to reap the containers' shims.
  const command = ['sh', '-c', 'ip link set lo up && vitest run --project kubelet; exit $?'];
  const { exitCode } = await execa('unshare', [...namespaces, ...command], {
    env: { GPUWARDEN_IMAGES: folder },
    stdio: 'inherit',
    reject: false,
  });
  process.exitCode = exitCode ?? 1;
} finally {
  rmSync(folder, { recursive: true, force: true });
}
