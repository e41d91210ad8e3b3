// What users' scripts read. After a deliberate change: npx vitest run test/golden --update
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { gpuwarden } from '../support/cli.ts';

const CASES = join(import.meta.dirname, '../cases');

const caseFiles = readdirSync(CASES, { recursive: true })
  .filter((name) => /\.\w+$/.test(name) && !name.endsWith('.md'))
  .sort();

test.each(caseFiles)('check -o json %s', async (name) => {
  const { exitCode, stdout } = await gpuwarden(['check', '-o', 'json', name], {
    cwd: CASES,
    env: { TZ: 'UTC' },
  });
  // A syslog line has no year, so it gets one from the day on which it is read.
  const output = stdout.replace(/("(since|lastSeen)": ")\d{4}-/g, '$1YEAR-');
  await expect(`exit code ${exitCode}\n${output}\n`).toMatchFileSnapshot(`check/${name}.txt`);
});

test('the CRDs', async () => {
  await expect(`${(await gpuwarden(['crds'])).stdout}\n`).toMatchFileSnapshot('crds.txt');
});

test('the help of every command', async () => {
  const { stdout: overview } = await gpuwarden(['--help']);
  const commands = [...overview.matchAll(/^ {2}(?!help|-)([a-z-]+) /gm)].map(([, name]) => name);
  const pages = [overview];
  for (const command of commands) pages.push((await gpuwarden([command, '--help'])).stdout);
  await expect(`${pages.join('\n\n')}\n`).toMatchFileSnapshot('help.txt');
});
