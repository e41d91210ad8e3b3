import { mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { onTestFinished } from 'vitest';
import { builtFile } from '../../lab/built-file.ts';

/** Runs the built program, out of reach of the developer's own cluster and settings. */
export function gpuwarden(args, { env = {}, through = [], ...options } = {}) {
  const [program, ...rest] = [...through, process.execPath, builtFile('gpuwarden'), ...args];
  return execa(program, rest, {
    reject: false,
    timeout: 110_000,
    extendEnv: false,
    env: { PATH: process.env.PATH, KUBECONFIG: '/nonexistent/kubeconfig', ...env },
    ...options,
  });
}

export async function check(args, options = {}) {
  const { exitCode, stdout, stderr } = await gpuwarden(['check', '-o', 'json', ...args], options);
  return { exitCode, stderr, ...(stdout ? JSON.parse(stdout) : {}) };
}

export function scratchFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'gpuwarden-test-')));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function scratchFile(content, name = 'input') {
  const path = join(scratchFolder(), name);
  writeFileSync(path, content);
  return path;
}

export const reasonsOf = (holder) => holder.findings.map(({ reason }) => reason);
