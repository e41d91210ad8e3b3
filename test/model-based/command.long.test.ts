import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { fault, history } from './plain-history.ts';

const MAIN = fileURLToPath(new URL('main.ts', import.meta.url));

const model = (...args) =>
  execa(process.execPath, ['--import', 'tsx', MAIN, ...args], { reject: false });

test('`npm run model` shares the histories among its seeds', async () => {
  const { exitCode, stdout } = await model('--histories=5', '--seeds=2', '--seed=7', '--jobs=1');
  expect(stdout).toMatch(/seed 7: 3 of 3 passed.*seed 8: 2 of 2 passed.*PASSED: 5 of 5 /s);
  expect(exitCode).toBe(0);
});

test('it replays a history, and fails with it', async () => {
  const impossible = history({}, fault(0, 'xid', 500), { step: 'made up', wait: 0 });
  const { exitCode, stdout } = await model('--replay', JSON.stringify(impossible));
  expect(stdout).toMatch(/^the model is at fault: .*FAILED$/s);
  expect(exitCode).toBe(1);
});
