// The repository's Dockerfile, on a base that is put together here so that none has to be pulled.
import { cpSync, existsSync, mkdirSync, realpathSync, symlinkSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { execa } from 'execa';
import { VERSION } from '../../model/version.ts';
import { pathOf } from '../support/system-programs.ts';

export const IMAGE = `docker.io/library/gpuwarden:${VERSION}`;
/** It sleeps, as the sandbox of each pod and as the workload. */
export const BASE_IMAGE = 'localhost/base:test';

const TOOLS = ['sh', 'env', 'cat', 'grep', 'tee', 'chroot', 'mkdir', 'ln', 'sleep'];
const CERTIFICATES = '/etc/ssl/certs/ca-certificates.crt';

export async function buildImages(folder, node) {
  const storage = [`--root=${folder}/storage`, `--runroot=${folder}/run`, '--storage-driver=vfs'];
  const buildah = async (...args) => (await execa('buildah', [...storage, ...args])).stdout;
  const root = join(folder, 'root');
  await fillRoot(root, node);
  const base = await buildah('from', 'scratch');
  await buildah('copy', base, root, '/');
  const variables = [
    'PATH=/usr/local/bin:/usr/bin:/bin',
    'HOME=/root',
    `NODE_EXTRA_CA_CERTS=${CERTIFICATES}`,
    'npm_config_prefer_offline=true',
  ];
  await buildah(
    'config',
    ...variables.map((variable) => `--env=${variable}`),
    '--cmd=sleep infinity',
    base,
  );
  await buildah('commit', base, BASE_IMAGE);

  console.log(`Building ${IMAGE}`);
  const { stdout: cache } = await execa('npm', ['config', 'get', 'cache']);
  const options = ['--isolation=chroot', '--pull-never', `--volume=${cache}:/root/.npm`];
  await buildah('bud', ...options, `--build-arg=BASE=${BASE_IMAGE}`, `--tag=${IMAGE}`, '.');
  for (const [file, image] of Object.entries({ base: BASE_IMAGE, gpuwarden: IMAGE }))
    await buildah('push', image, `docker-archive:${folder}/${file}.tar:${image}`);
}

async function fillRoot(root, node) {
  const prefix = dirname(dirname(realpathSync(node)));
  // Node finds its own libraries beside itself.
  const copy = (from, to = resolve(from).replace(prefix, '/usr/local')) =>
    cpSync(realpathSync(from), join(root, to), { recursive: true });
  for (const tool of TOOLS) copy(pathOf(tool), `/usr/bin/${tool}`);
  for (const program of [node, ...TOOLS.map(pathOf)]) {
    const { stdout } = await execa('ldd', [program]);
    for (const [library] of stdout.matchAll(/\/\S+(?= \(0x)/g)) copy(library);
  }
  copy(node, '/usr/local/bin/node');
  copy(join(prefix, 'lib/node_modules/npm'));
  if (existsSync(CERTIFICATES)) copy(CERTIFICATES);
  symlinkSync('../lib/node_modules/npm/bin/npm-cli.js', join(root, 'usr/local/bin/npm'));
  symlinkSync('usr/bin', join(root, 'bin'));
  for (const empty of ['tmp', 'root']) mkdirSync(join(root, empty));
}
