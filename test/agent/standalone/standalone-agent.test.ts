import { readFileSync, writeFileSync } from 'node:fs';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { gpuwarden } from '../../support/cli.ts';
import { standaloneHost } from '../../support/standalone.ts';
import { lacks } from '../../support/system-programs.ts';

test('a standalone agent checks and exports, and knows a missing GPU after a restart', async () => {
  const { host, uuids, agent, healthIs } = await standaloneHost();
  await agent.start();
  await expect.poll(() => healthIs(uuids[0], 'Healthy')).toBe(1);
  host.logXid(uuids[0], 48);
  await expect.poll(() => healthIs(uuids[0], 'Faulty')).toBe(1);
  expect(await agent.metric('gpuwarden_gpu_xid_total', { uuid: uuids[0], code: '48' })).toBe(1);
  expect(await agent.metric('gpuwarden_slurm_up')).toBeUndefined();
  expect(await agent.series('gpuwarden_open_finding_start_timestamp_seconds')).toMatchObject([
    { labels: { scope: 'gpu', reason: 'FatalXid', health: 'Faulty', held: 'false' } },
  ]);

  expect(await agent.stop('SIGTERM')).toBe(0);
  host.tree.unplug(host.gpu(uuids[1]).pciAddress);
  await agent.start();
  await expect.poll(() => healthIs(uuids[1], 'Lost')).toBe(1);
  expect(await healthIs(uuids[0], 'Faulty')).toBe(1);
  expect(
    await agent.series('gpuwarden_fault_start_timestamp_seconds', { health: 'Lost' }),
  ).toMatchObject([{ labels: { uuid: uuids[1] } }]);
  expect(host.tree.smiCalls()).not.toContainEqual(expect.stringContaining('--gpu-reset'));
});

test('it runs on where the state cannot be written, and where scontrol is missing', async () => {
  const { host, uuid, agent, healthIs } = await standaloneHost({
    slurm: true,
    scontrol: '/nonexistent/scontrol',
  });
  host.tree.write('var/lib/gpuwarden', 'a file where the folder should be');
  await agent.start();
  await expect.poll(() => agent.metric('gpuwarden_slurm_up')).toBe(0);
  await expect.poll(() => agent.process.output()).toContain('cannot write --state-file');
  expect(agent.process.output()).toContain('give its path with --scontrol');
  await expect.poll(() => healthIs(uuid, 'Healthy')).toBe(1);
});

test.each([
  ['{"version": 1, "gpus": [', 'it is not JSON'],
  ['{"version": 2, "gpus": []}', 'version'],
])('the state file %s stops the start, and is left as it is', async (content, cause) => {
  const { host, stateFile } = await standaloneHost();
  host.tree.write('var/lib/gpuwarden/state.json', '');
  writeFileSync(stateFile, content);
  const { exitCode, stderr } = await gpuwarden([
    'agent',
    '--standalone',
    '--host-root',
    host.tree.root,
  ]);
  expect([exitCode, readFileSync(stateFile, 'utf8')]).toEqual([2, content]);
  expect(stderr).toContain(`${stateFile} is not a state file of this release (${cause}`);
});

test.each([
  [['--slurm', '--node', 'a'], 'needs --standalone'],
  [['--standalone', '--slurm', '--slurm-node', 'gpu-[1-9]'], 'slurmNode'],
  [['--standalone', '--slurm', '--slurm-node', 'ALL'], 'slurmNode'],
])('agent %j is refused', async (args, cause) => {
  expect(await gpuwarden(['agent', ...args])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining(cause),
  });
});

test.skipIf(lacks(['systemd-analyze']))('systemd accepts the unit', async () => {
  const { all } = await execa('systemd-analyze', ['verify', 'deploy/gpuwarden-agent.service'], {
    all: true,
  });
  expect(all).not.toContain('gpuwarden-agent.service');
});
