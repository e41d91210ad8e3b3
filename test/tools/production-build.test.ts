// Runs the Dockerfile's own build command, in a copy that has no lab to import from.
import { cpSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { scratchFolder } from '../support/cli.ts';

const LEFT_OUT = ['lab', 'bench', 'test', 'docs', 'dist', 'node_modules', '.git'];
// Made up.
const LOG = '[ 12.3] NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.\n';

test("the image's build has no lab and no demo, says how to run the demo, and works", async () => {
  const cwd = scratchFolder();
  for (const entry of readdirSync('.').filter((name) => !LEFT_OUT.includes(name)))
    cpSync(entry, join(cwd, entry), { recursive: true });
  symlinkSync(resolve('node_modules'), join(cwd, 'node_modules'));
  const [, command] = /^RUN (npm run .*build.*)$/m.exec(readFileSync('Dockerfile', 'utf8'));
  await execa(command, { cwd, shell: true });

  expect(readdirSync(join(cwd, 'dist')).filter((name) => /^(lab|demo)-/.test(name))).toEqual([]);
  const run = (args, input = '') =>
    execa(join(cwd, 'dist/gpuwarden.js'), args, { input, reject: false });
  expect(await run(['demo'])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringMatching(/^gpuwarden: the demo is not included .*`npm start`/),
  });
  expect(await run(['check', '-'], LOG)).toMatchObject({
    exitCode: 1,
    stdout: expect.stringContaining('FellOffBus'),
  });
});
