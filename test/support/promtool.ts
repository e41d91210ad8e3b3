import { resolve } from 'node:path';
import { execa } from 'execa';
import { expect } from 'vitest';
import { stringify } from 'yaml';
import { scratchFile } from './cli.ts';

/** Runs promtool's unit tests against the rules as they are committed. */
export async function expectToHold(tests: object[], evaluation_interval = '1m') {
  const file = {
    rule_files: [resolve('dashboards/alerts.yaml')],
    evaluation_interval,
    tests: tests.map((test) => ({ interval: '1m', ...test })),
  };
  const { exitCode, all } = await execa(
    'promtool',
    ['test', 'rules', scratchFile(stringify(file, { aliasDuplicateObjects: false }))],
    { all: true, reject: false },
  );
  expect(exitCode, all).toBe(0);
}
