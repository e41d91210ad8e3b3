import { cpSync, readdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { expect, inject, test } from 'vitest';
import { NODE_24 } from '../../lab/packages.ts';
import { provide } from '../../lab/programs.ts';
import { scratchFile, scratchFolder } from '../support/cli.ts';

// Made up.
const LOG =
  "[ 12.3] NVRM: Xid (PCI:0000:3b:00): 79, pid='<unknown>', name=<unknown>, GPU has fallen off the bus.\n";

/** A repository with the working tree's files and nothing built, since both installs run the build. */
async function cleanCopy() {
  const folder = scratchFolder();
  const git = (...args) => execa('git', ['-C', folder, ...args]);
  const isSource = (path) => !['node_modules', 'dist', '.git'].includes(path);
  for (const entry of readdirSync('.').filter(isSource))
    cpSync(entry, join(folder, entry), { recursive: true });
  await git('init');
  await git('add', '--all');
  await git(
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@example.com',
    'commit',
    '--no-gpg-sign',
    '--message=copy',
  );
  return folder;
}

const SOURCES = {
  'a git URL': async () => `git+file://${await cleanCopy()}`,
  async 'npm pack'() {
    const cwd = await cleanCopy();
    symlinkSync(join(process.cwd(), 'node_modules'), join(cwd, 'node_modules'));
    const { stdout } = await execa('npm', ['pack', '--silent'], { cwd });
    return join(cwd, stdout.trim());
  },
};

test.each([
  ['npm pack', 'this Node'],
  ['a git URL', 'Node 24'],
])(
  'installed elsewhere from %s, `check` runs on both Nodes, and the demo on %s',
  { timeout: 900_000 },
  async (source, demoNode) => {
    const { node } = await provide(NODE_24, { env: process.env, say: console.log });
    const nodes = { 'this Node': process.execPath, 'Node 24': node };
    const cwd = scratchFolder();
    const quietly = ['--prefer-offline', '--no-audit', '--no-fund'];
    await execa('npm', ['install', ...quietly, '--prefix', cwd, await SOURCES[source]()], { cwd });
    const run = (on, ...args) => {
      const folders = [on, ...Object.values(inject('programs'))].map((program) => dirname(program));
      const env = { PATH: [...folders, process.env.PATH].join(':') };
      return execa(join(cwd, 'node_modules/.bin/gpuwarden'), args, {
        cwd,
        env,
        reject: false,
        all: true,
      });
    };

    for (const on of Object.values(nodes)) {
      expect(await run(on, 'check', scratchFile(LOG))).toMatchObject({
        exitCode: 1,
        stdout: expect.stringContaining('FellOffBus'),
      });
    }
    const { exitCode, all } = await run(nodes[demoNode], 'demo', '--once');
    expect(exitCode, all).toBe(0);
  },
);
