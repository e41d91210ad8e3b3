// The real program and chart of an earlier commit, built once beside the lab's other programs.
import { existsSync, readFileSync } from 'node:fs';
import { mkdir, rename, rm, symlink } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { execa } from 'execa';
import { cacheFolder } from '../../lab/programs.ts';
import { lacks } from '../support/system-programs.ts';

const COMMIT = '777b877';
const FOLDER = join(cacheFolder(process.env), `gpuwarden-${COMMIT}`);

export const EARLIER = {
  program: join(FOLDER, 'dist/gpuwarden.js'),
  chart: join(FOLDER, 'charts/gpuwarden'),
};

/** For `skipIf`. A clone without history skips even under CI, whose clone may be one. */
export async function lacksEarlierRelease() {
  if (existsSync(FOLDER)) return false;
  if (lacks(['git', 'tar'])) return true;
  const { failed } = await execa('git', ['cat-file', '-e', `${COMMIT}^{commit}`], {
    reject: false,
  });
  if (failed)
    console.warn(`Skipping: the upgrade tests need commit ${COMMIT}; run git fetch --unshallow`);
  return failed;
}

export async function buildEarlierRelease() {
  if (existsSync(FOLDER)) return;
  // Moved into place when whole, so that an interrupted or a concurrent build does no harm.
  const cwd = `${FOLDER}.${process.pid}`;
  await mkdir(cwd, { recursive: true });
  try {
    await execa('git', ['archive', COMMIT], { buffer: false }).pipe('tar', ['-x'], { cwd });
    if (locksTheSameVersions(cwd)) await symlink(resolve('node_modules'), `${cwd}/node_modules`);
    else await execa('npm', ['ci', '--include=dev', '--ignore-scripts'], { cwd });
    await execa(process.execPath, ['--import=tsx', 'tools/build.ts'], { cwd });
    await rm(`${cwd}/node_modules`, { recursive: true });
    await rename(cwd, FOLDER).catch((error) => {
      if (!existsSync(FOLDER)) throw error;
    });
  } finally {
    await rm(cwd, { recursive: true, force: true });
  }
}

/** Whether today's lockfile has each package of the earlier one, in the same place and version. */
function locksTheSameVersions(folder) {
  const [earlier, today] = [folder, '.'].map(
    (root) => JSON.parse(readFileSync(join(root, 'package-lock.json'), 'utf8')).packages,
  );
  return Object.keys(earlier).every(
    (path) => path === '' || earlier[path].version === today[path]?.version,
  );
}
