import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { ACTIONLINT } from '../../lab/packages.ts';
import { provide } from '../../lab/programs.ts';

const FOLDER = '.github/workflows';

test.each(readdirSync(FOLDER))('actionlint finds nothing wrong in %s', async (name) => {
  const { actionlint } = await provide(ACTIONLINT, { env: process.env, say: console.log });
  const { exitCode, all } = await execa(actionlint, [join(FOLDER, name)], {
    all: true,
    reject: false,
  });
  expect({ exitCode, all }).toEqual({ exitCode: 0, all: '' });
});
