import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { check, gpuwarden, scratchFile, scratchFolder } from '../support/cli.ts';
import { simulatedHost } from '../support/host.ts';

const custom = (name, command, rest = {}) => ({ name, command, faultClass: 'hardware', ...rest });
const printing = (name, text) => custom(name, ['echo', text], { result: 'json' });
const configOf = (...customChecks) => ['--config', scratchFile(stringify({ customChecks }))];
const summary = ({ findings }) =>
  Object.fromEntries(
    findings.map(({ customCheck, reason, message }) => [customCheck, `${reason}: ${message}`]),
  );
const isAlive = (pid) => existsSync(`/proc/${pid}/fd/1`);

test('only a plain failure is a fault; whatever else goes wrong is the error of the check', async () => {
  const { flags } = simulatedHost(1);
  const verdict = await check([
    ...flags,
    ...configOf(
      custom('passes', ['true']),
      custom('fails', ['sh', '-c', 'echo first; echo the disk is full; exit 1']),
      custom('own-code', ['sh', '-c', 'exit 2'], { failExitCodes: 2, faultClass: 'workload' }),
      custom('other-code', ['sh', '-c', 'echo usage >&2; exit 2']),
      custom('absent', ['/no/such/program']),
      custom('crashes', ['sh', '-c', 'kill -SEGV $$']),
      custom('floods', ['yes']),
      custom('no-shell', ['test', '$(true); false', '=', '$(true); false']),
      printing('json-passes', 'warming up\n{"status":"PASS"}'),
      printing('json-fails', '{"status":"fail","message":"bad\\u001b[2Jcable"}'),
      printing('json-garbled', 'Traceback'),
      printing('json-stranger', '{"status":"fail","gpus":["0000:99:00.0"]}'),
    ),
  ]);
  expect(verdict).toMatchObject({ exitCode: 1, gpus: [{ findings: [] }] });
  const error = (text) => expect.stringMatching(new RegExp(`^CustomCheckError: .*${text}`));
  expect(summary(verdict)).toEqual({
    fails: 'HardwareCheckFailed: The check fails failed: the disk is full',
    'own-code': 'WorkloadCheckFailed: The check own-code failed: exited with 2',
    'other-code': error('exited with 2: usage'),
    absent: error('could not start /no/such/program'),
    crashes: error('SIGSEGV'),
    floods: error('more than 1 MiB'),
    'json-fails': 'HardwareCheckFailed: The check json-fails failed: bad [2Jcable',
    'json-garbled': error('not JSON.*Traceback'),
    'json-stranger': error('0000:99:00.0'),
  });
});

test('a check can blame single GPUs, and runs only on its models and nodes', async () => {
  const { flags, uuids } = simulatedHost(3);
  const verdict = await check([
    ...flags,
    '--node=gpu-7',
    ...configOf(
      custom(
        'each',
        ['sh', '-c', 'test "$GPU_UUID $GPU_MINOR $NODE_NAME" != "$0"', `${uuids[1]} 1 gpu-7`],
        { scope: 'gpu', models: 'h100', nodeNames: ['gpu-7'] },
      ),
      printing('named', '{"status":"fail","gpus":["00000000:43:00.0"]}'),
      custom('other-model', ['false'], { models: ['A100'] }),
      custom('other-node', ['false'], { nodeNames: ['gpu-8'] }),
      custom('other-pool', ['false'], { nodeSelector: { pool: 'train' } }),
    ),
  ]);
  expect([verdict, ...verdict.gpus].map((subject) => Object.keys(summary(subject)))).toEqual([
    [],
    [],
    ['each'],
    ['named'],
  ]);
});

test('what a check started ends with it, at its time limit, at its exit and at Ctrl-C', async () => {
  const { flags } = simulatedHost(1);
  const folder = scratchFolder();
  const spawning = (name, then, rest = {}) =>
    custom(
      name,
      ['sh', '-c', `sleep 100 & echo $! > "$0.new"; mv "$0.new" "$0"; ${then}`, join(folder, name)],
      rest,
    );
  const expectEnded = (name) =>
    expect.poll(() => isAlive(Number(readFileSync(join(folder, name), 'utf8')))).toBe(false);

  const verdict = await check([
    ...flags,
    ...configOf(spawning('hangs', 'wait', { timeout: '2s' }), spawning('leaves', 'true')),
  ]);
  expect([verdict.exitCode, summary(verdict)]).toEqual([
    0,
    { hangs: expect.stringContaining('did not end within 2s') },
  ]);
  await expectEnded('hangs');
  await expectEnded('leaves');

  const running = gpuwarden(['check', ...flags, ...configOf(spawning('long', 'wait'))]);
  await expect.poll(() => existsSync(join(folder, 'long'))).toBe(true);
  running.kill('SIGINT');
  expect((await running).signal).toBe('SIGINT');
  await expectEnded('long');
});
