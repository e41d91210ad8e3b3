import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { execa } from 'execa';
import { UsageError } from '../model/errors.ts';

const INSTALLERS = ['micromamba', 'mamba', 'conda'];
const PROGRESS_MS = 10_000;
const KUBERNETES = '1.34.3';

const PACKAGES = [
  { name: 'etcd', version: '3.4.16', programs: ['etcd'] },
  {
    name: 'kubernetes-server',
    version: KUBERNETES,
    programs: ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'],
  },
  { name: 'kubernetes-client', version: KUBERNETES, programs: ['kubectl'] },
  { name: 'prometheus', version: '2.34.0', programs: ['prometheus'] },
] as const;

type Package = (typeof PACKAGES)[number];
export type Programs = Record<Package['programs'][number], string>;

/** The lab's programs: from PATH where they are there at the pinned version, else from conda-forge. */
export async function providePrograms(
  env: NodeJS.ProcessEnv,
  say: (line: string) => void,
  signal?: AbortSignal,
): Promise<Programs> {
  const cache =
    env.GPUWARDEN_LAB_CACHE || join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'gpuwarden');
  const entries: [string, string][] = [];
  for (const wanted of PACKAGES) {
    const prefix = join(cache, `${wanted.name}-${wanted.version}`);
    for (const program of wanted.programs) {
      const onPath = await pinnedOnPath(program, wanted.version, env);
      if (!onPath && !existsSync(join(prefix, 'bin', program)))
        await install(wanted, prefix, { env, say, signal });
      entries.push([program, onPath ?? join(prefix, 'bin', program)]);
    }
  }
  return Object.fromEntries(entries) as Programs;
}

function findOnPath(program: string, env: NodeJS.ProcessEnv): string | undefined {
  const candidates = (env.PATH ?? '').split(delimiter).map((folder) => join(folder, program));
  return candidates.find((path) => {
    try {
      accessSync(path, constants.X_OK);
      return statSync(path).isFile();
    } catch {
      return false;
    }
  });
}

async function pinnedOnPath(
  program: string,
  version: string,
  env: NodeJS.ProcessEnv,
): Promise<string | undefined> {
  const path = findOnPath(program, env);
  if (!path) return undefined;
  const args = program === 'kubectl' ? ['version', '--client'] : ['--version'];
  // Even to print its version, kubectl would read the user's kubeconfig.
  const { all } = await execa(path, args, {
    all: true,
    reject: false,
    timeout: 20_000,
    env: { KUBECONFIG: '/dev/null' },
  });
  return /\d+\.\d+\.\d+/.exec(all ?? '')?.[0] === version ? path : undefined;
}

async function install(
  { name, version }: Package,
  prefix: string,
  {
    env,
    say,
    signal,
  }: { env: NodeJS.ProcessEnv; say: (line: string) => void; signal?: AbortSignal },
): Promise<void> {
  const installer = INSTALLERS.map((program) => findOnPath(program, env)).find(Boolean);
  if (!installer) {
    throw new UsageError(
      `the lab needs ${name} ${version}, and none of ${INSTALLERS.join(', ')} is on PATH to fetch it from conda-forge; ` +
        'install one of them (https://mamba.readthedocs.io), or put that version on PATH',
    );
  }
  const position = `${PACKAGES.findIndex((other) => other.name === name) + 1} of ${PACKAGES.length}`;
  say(`Fetching ${name} ${version} (${position}) from conda-forge into ${prefix}`);
  // Moved into place when whole, so that an interrupted or a concurrent install does no harm.
  const staging = `${prefix}.${process.pid}`;
  await mkdir(join(prefix, '..'), { recursive: true });
  const ticker = setInterval(() => say(`Still fetching ${name}`), PROGRESS_MS);
  try {
    const args = [
      'create',
      '--yes',
      '--prefix',
      staging,
      '--override-channels',
      '--channel',
      'conda-forge',
      `${name}=${version}`,
    ];
    const result = await execa(installer, args, {
      stdin: 'ignore',
      cancelSignal: signal,
      reject: false,
    });
    if (result.failed) throw new Error(`could not install ${name} ${version}: ${result.message}`);
    await rename(staging, prefix).catch((error: Error) => {
      if (!existsSync(join(prefix, 'bin'))) throw error;
    });
  } finally {
    clearInterval(ticker);
    await rm(staging, { recursive: true, force: true });
  }
}
