import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { execa } from 'execa';
import { ExpectedError, messageOf } from '../model/errors.ts';
import { LAB_PACKAGES, type Package } from './packages.ts';
import { downloadRelease } from './release-download.ts';

const INSTALLERS = ['micromamba', 'mamba', 'conda'];
const PROGRESS_MS = 10_000;

export type Programs = Record<(typeof LAB_PACKAGES)[number]['programs'][number], string>;

interface FetchOptions {
  env: NodeJS.ProcessEnv;
  say: (line: string) => void;
  signal?: AbortSignal;
}

export async function providePrograms(
  env: NodeJS.ProcessEnv,
  say: (line: string) => void,
  signal?: AbortSignal,
): Promise<Programs> {
  const programs = {};
  for (const wanted of LAB_PACKAGES as Package[])
    Object.assign(programs, await provide(wanted, { env, say, signal }));
  return programs as Programs;
}

/** A package's programs: from PATH where they are there at the pinned version, else fetched once. */
export async function provide<Program extends string>(
  wanted: Package<Program>,
  fetchOptions: FetchOptions,
): Promise<Record<Program, string>> {
  const { env } = fetchOptions;
  const prefix = join(cacheFolder(env), `${wanted.name}-${wanted.version}`);
  const entries: [Program, string][] = [];
  for (const program of wanted.programs) {
    const onPath = await pinnedOnPath(program, wanted.version, env);
    if (!onPath && !existsSync(join(prefix, 'bin', program)))
      await install(wanted, prefix, fetchOptions);
    entries.push([program, onPath ?? join(prefix, 'bin', program)]);
  }
  return Object.fromEntries(entries) as Record<Program, string>;
}

export function cacheFolder(env: NodeJS.ProcessEnv): string {
  return (
    env.GPUWARDEN_LAB_CACHE || join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'gpuwarden')
  );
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
  const args = { kubectl: ['version', '--client'], helm: ['version'] }[program] ?? ['--version'];
  // Even to print its version, kubectl would read the user's kubeconfig.
  const { all } = await execa(path, args, {
    all: true,
    reject: false,
    timeout: 20_000,
    env: { KUBECONFIG: '/dev/null' },
  });
  return /\d+\.\d+\.\d+/.exec(all ?? '')?.[0] === version ? path : undefined;
}

async function install(wanted: Package, prefix: string, fetchOptions: FetchOptions): Promise<void> {
  const { name, version } = wanted;
  const { env, say } = fetchOptions;
  const installer = INSTALLERS.map((program) => findOnPath(program, env)).find(Boolean);
  say(
    `Fetching ${name} ${version} from ${installer ? 'conda-forge' : 'its makers'} into ${prefix}`,
  );
  // Moved into place when whole, so that an interrupted or a concurrent install does no harm.
  const staging = `${prefix}.${process.pid}`;
  await mkdir(join(prefix, '..'), { recursive: true });
  const ticker = setInterval(() => say(`Still fetching ${name}`), PROGRESS_MS);
  try {
    await (installer
      ? fromCondaForge(installer, wanted, staging, fetchOptions)
      : fromMakers(wanted, staging, fetchOptions));
    await rename(staging, prefix).catch((error: Error) => {
      if (!existsSync(join(prefix, 'bin'))) throw error;
    });
  } catch (error) {
    throw new ExpectedError(`could not install ${name} ${version}: ${messageOf(error)}`, {
      cause: error,
    });
  } finally {
    clearInterval(ticker);
    await rm(staging, { recursive: true, force: true });
  }
}

async function fromCondaForge(
  installer: string,
  { name, version }: Package,
  prefix: string,
  { signal }: FetchOptions,
): Promise<void> {
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  await execa(
    installer,
    ['create', '--yes', '--prefix', prefix, ...channel, `${name}=${version}`],
    { stdin: 'ignore', cancelSignal: signal },
  );
}

async function fromMakers(
  { programs, version, release }: Package,
  prefix: string,
  { env, signal }: FetchOptions,
): Promise<void> {
  if (!release) throw new Error(`that takes one of ${INSTALLERS.join(', ')} on PATH`);
  for (const program of programs) {
    const options = { mirror: env.GPUWARDEN_LAB_MIRROR, signal };
    await downloadRelease(release(program, version), join(prefix, 'bin', program), options);
  }
}
