import { expect, test } from 'vitest';
import { startProbe } from '../../../adapters/host/probe-process.ts';

const shell = (script: string) => startProbe(['sh', '-c', script]).ended;

test('a probe gives both its streams and its exit code', async () => {
  expect(await shell('echo out')).toEqual({ outcome: 'exited', exitCode: 0, output: 'out\n' });
  expect(await shell('echo no >&2; exit 9')).toMatchObject({ exitCode: 9, output: 'no\n' });
});

test('one that cannot start, is killed or prints without end has ended all the same', async () => {
  const failed = (cause: string) => ({ outcome: 'failed', cause });
  expect(await startProbe(['/no/such/program']).ended).toEqual(failed('ENOENT'));
  expect(await startProbe(['/dev/null/program']).ended).toEqual(failed('ENOTDIR'));
  expect(await shell('kill -KILL $$')).toEqual(failed('SIGKILL'));
  expect(await shell('yes')).toEqual({ outcome: 'flooded' });
});
