import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { gpuwarden } from '../../support/cli.ts';
import { simulatedAmdHost } from '../../support/host.ts';
import { standaloneHost } from '../../support/standalone.ts';

test('a standalone agent exports, holds and releases AMD GPUs, with no setting for them', async () => {
  // It plans holds only for Slurm, and does so whether or not scontrol answers.
  const flags = {
    slurm: true,
    scontrol: '/nonexistent/scontrol',
    profile: 'training',
    expectedGpus: 2,
  };
  const { host, uuids, agent, healthIs, stateFile } = await standaloneHost(
    flags,
    {},
    simulatedAmdHost,
  );
  const [bad, good] = uuids;
  const holds = () =>
    JSON.parse(readFileSync(stateFile, 'utf8')).gpus.flatMap(({ uuid, holds }) =>
      holds.map(({ action, reason }) => `${action} ${reason} ${uuid}`),
    );
  host.pageFault(good, 50);
  host.countErrors(good, 'ce', { count: 3 });
  await agent.start();
  await expect.poll(() => healthIs(good, 'Healthy')).toBe(1);
  expect(await agent.series('gpuwarden_gpu_info', { uuid: good })).toMatchObject([
    { labels: { vendor: 'AMD', model: 'AMD Instinct MI300X OAM', minor: '136' } },
  ]);
  const names = ['temperature_celsius', 'power_watts', 'ecc_corrected_errors_total'];
  const values = names.map((name) => agent.metric(`gpuwarden_gpu_${name}`, { uuid: good }));
  expect(await Promise.all(values)).toEqual([44, 139, 3]);

  host.uncorrectableError(bad);
  // Its hive is held too, if the agent has decided before the driver had named the GPU.
  await expect
    .poll(() => holds().filter((hold) => !hold.includes('FatalGpuError')))
    .toEqual([`Taint UncorrectableError ${bad}`]);
  expect(await agent.stop('SIGTERM')).toBe(0);
  host.finishReset(bad);
  await agent.start();
  await expect.poll(holds).toEqual([]);

  host.countErrors(bad, 'ce', { block: 'xgmi_wafl' });
  await expect.poll(holds).toEqual([`Taint XgmiErrors ${bad}`]);
  host.dropOffBus(good);
  await expect.poll(() => healthIs(good, 'Lost')).toBe(1);

  const { exitCode, stdout } = await gpuwarden(['check', '--host-root', host.tree.root]);
  expect([exitCode, stdout]).toEqual([1, expect.stringContaining('FellOffBus')]);
  expect(stdout).not.toMatch(/nvidia|xid/i);
  expect(host.forbiddenReads).toEqual([]);
});
