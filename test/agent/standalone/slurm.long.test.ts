import { rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { afterReadings } from '../../support/cluster.ts';
import { SLURM_NODE, startSlurm } from '../../support/slurm.ts';
import { standaloneHost } from '../../support/standalone.ts';
import { lacks } from '../../support/system-programs.ts';

async function setUp(extra = {}) {
  const setUp = await standaloneHost();
  const slurm = await startSlurm(setUp.supervisor);
  const flags = {
    slurm: true,
    slurmNode: SLURM_NODE,
    scontrol: slurm.program,
    slurmInterval: '200ms',
    ...extra,
  };
  const { agent, host, uuid, healthIs } = setUp;
  const startAgent = (more = {}) => agent.start({ ...flags, ...more });
  await startAgent();
  await expect.poll(() => healthIs(uuid, 'Healthy')).toBe(1);
  return {
    ...setUp,
    slurm,
    startAgent,
    setPending: (value) => host.setReading(uuid, 'remapped_rows.pending', value),
    expectDrainedFor: (reason) =>
      expect
        .poll(() => slurm.node())
        .toEqual({
          state: 'IDLE+DRAIN',
          reason: expect.stringContaining(`gpuwarden: ${reason} on `),
        }),
    expectInService: () => expect.poll(() => slurm.node()).toEqual({ state: 'IDLE' }),
    async settledNode() {
      await afterReadings(agent, 'nvidia-smi');
      await afterReadings(agent, 'slurm');
      return slurm.node();
    },
  };
}

describe.skipIf(lacks(['slurmctld', 'scontrol', 'salloc', 'ip'], { root: true }))(
  'with a real slurmctld',
  () => {
    test('only the training profile drains it for the power brake, until it has recovered', async () => {
      const { host, uuid, agent, startAgent, settledNode, expectDrainedFor, expectInService } =
        await setUp({ degradedGrace: 0 });
      const setSlowdowns = (mask) => host.setReading(uuid, 'clocks_throttle_reasons.active', mask);
      setSlowdowns('0x0000000000000088');
      await expect
        .poll(() => agent.metric('gpuwarden_gpu_health', { uuid, health: 'Degraded' }))
        .toBe(1);
      expect(await settledNode()).toEqual({ state: 'IDLE' });
      await startAgent({ profile: 'training', recoveryTime: '2s' });
      await expectDrainedFor('ClockSlowdown');
      setSlowdowns('0x0000000000000001');
      await expect
        .poll(() => agent.series('gpuwarden_recovery_end_timestamp_seconds'))
        .toHaveLength(1);
      await expectInService();
    });

    test('a fault drains the node at once, and a good reading undrains it', async () => {
      const { slurm, agent, host, uuid, setPending, expectDrainedFor, expectInService } =
        await setUp({ slurmInterval: '1h' });
      host.logXid(uuid, 13);
      await afterReadings(agent, 'nvidia-smi');
      await expectInService();

      setPending('Yes');
      await expectDrainedFor('RemapPending');
      expect((await slurm.node()).reason).toContain(uuid);
      expect((await slurm.node('neighbour')).state).not.toContain('DRAIN');
      await expect.poll(() => agent.metric('gpuwarden_slurm_drained', { by: 'gpuwarden' })).toBe(1);
      expect(
        await agent.metric('gpuwarden_hold_start_timestamp_seconds', { uuid }),
      ).toBeGreaterThan(0);
      setPending('No');
      await expectInService();
    });

    test("a server's fault drains it only if the policy says so, and until the fault ends", async () => {
      const { host, agent, startAgent, settledNode, expectDrainedFor, expectInService } =
        await setUp({ degradedGrace: 0, linkCheckInterval: '200ms', expectedInfinibandPorts: 1 });
      const reason = 'InfinibandPortDown';
      const open = (held) =>
        agent.metric('gpuwarden_open_finding_start_timestamp_seconds', { reason, held });
      host.setPort('mlx5_0', { state: '1: DOWN' });
      await expect.poll(() => open('false')).toBeGreaterThan(0);
      expect(await settledNode()).toEqual({ state: 'IDLE' });

      await startAgent({ policy: `{reasons: {${reason}: Taint}}` });
      await expectDrainedFor(reason);
      await expect.poll(() => open('true')).toBeGreaterThan(0);
      host.setPort('mlx5_0');
      await expectInService();
    });

    test("an administrator's drain is neither overwritten nor lifted, and a fault outlasts it", async () => {
      const { slurm, setPending, settledNode, expectDrainedFor } = await setUp();
      const theirs = { state: 'IDLE+DRAIN', reason: 'new PSU, not gpuwarden: really' };
      await slurm.update('State=DRAIN', `Reason=${theirs.reason}`);
      for (const value of ['Yes', 'No', 'Yes']) {
        setPending(value);
        expect(await settledNode()).toEqual(theirs);
      }
      await slurm.update('State=RESUME');
      await expectDrainedFor('RemapPending');

      await slurm.update('State=DRAIN', `Reason=${theirs.reason}`);
      setPending('No');
      expect(await settledNode()).toEqual(theirs);
    });

    test('a node that has gone down meanwhile is undrained, but not brought back', async () => {
      const { slurm, agent, setPending, settledNode, expectDrainedFor } = await setUp();
      setPending('Yes');
      await expectDrainedFor('RemapPending');
      await slurm.update('State=DOWN', `Reason=${(await slurm.node()).reason}`);
      await slurm.update('State=DRAIN', `Reason=${(await slurm.node()).reason}`);
      setPending('No');
      await expect.poll(async () => (await slurm.node()).state).toBe('DOWN');
      expect((await settledNode()).reason).toContain('no GPU is held any more');
      const drainedBy = (by) => agent.metric('gpuwarden_slurm_drained', { by });
      expect([await drainedBy('gpuwarden'), await drainedBy('other')]).toEqual([0, 1]);

      setPending('Yes');
      await expect
        .poll(() => slurm.node())
        .toEqual({ state: 'DOWN+DRAIN', reason: expect.stringContaining('RemapPending') });
    });

    test('a pending reboot keeps its drain when the last hold ends, until it is cancelled', async () => {
      const { slurm, uuid, healthIs, setPending, settledNode } = await setUp();
      await slurm.startJob();
      setPending('Yes');
      await expect.poll(async () => (await slurm.node()).state).toBe('ALLOCATED+DRAIN');
      await slurm.scontrol('reboot', 'ASAP', SLURM_NODE);
      setPending('No');
      await expect.poll(() => healthIs(uuid, 'Healthy')).toBe(1);
      expect((await settledNode()).state).toBe('ALLOCATED+DRAIN+REBOOT_REQUESTED');
      await slurm.scontrol('cancel_reboot', SLURM_NODE);
      await expect.poll(() => slurm.node()).toEqual({ state: 'ALLOCATED' });
    });

    test('a cancelled reboot that takes the drain with it acknowledges nothing', async () => {
      const { slurm, host, uuid, settledNode } = await setUp();
      await slurm.startJob();
      await slurm.scontrol('reboot', SLURM_NODE);
      host.logXid(uuid, 48);
      await expect.poll(async () => (await slurm.node()).state).toContain('DRAIN');
      await slurm.scontrol('cancel_reboot', SLURM_NODE);
      expect((await settledNode()).state).toBe('ALLOCATED+DRAIN');
    });

    test('a resume by a person acknowledges the evidence, past a restart, but not a new fault', async () => {
      const { slurm, host, uuid, agent, startAgent, settledNode, expectDrainedFor } = await setUp();
      host.logXid(uuid, 48, `"quoted" State=IDLE $(touch x) \\x1b[2J`);
      await expectDrainedFor('FatalXid');
      await afterReadings(agent, 'slurm');
      await slurm.update('State=RESUME');
      expect(await settledNode()).toEqual({ state: 'IDLE' });
      await agent.stop('SIGTERM');
      await startAgent();
      expect(await settledNode()).toEqual({ state: 'IDLE' });
      host.logXid(uuid, 48);
      await expectDrainedFor('FatalXid');
    });

    test('a lost GPU stays drained through a reboot that resumes the node, until it is back', async () => {
      const { slurm, host, uuid, agent, startAgent, expectDrainedFor, expectInService } =
        await setUp({ bootGrace: '0' });
      const card = host.gpu(uuid);
      host.dropOffBus(uuid);
      await expectDrainedFor('FellOffBus');
      await agent.stop('SIGTERM');
      host.tree.unplug(card.pciAddress);
      await host.reboot();
      await slurm.update('State=RESUME');
      await startAgent();
      await expect.poll(async () => (await slurm.node()).state).toBe('IDLE+DRAIN');

      await agent.stop('SIGTERM');
      host.tree.plug(card);
      await host.reboot();
      await startAgent();
      await expectInService();
    });

    test('a blind agent lifts no drain, with its state file or without', async () => {
      const {
        host,
        agent,
        stateFile,
        startAgent,
        setPending,
        settledNode,
        expectDrainedFor,
        expectInService,
      } = await setUp();
      setPending('Yes');
      await expectDrainedFor('RemapPending');
      host.tree.behaviour = { failure: { exitCode: 9, output: 'made-up failure' } };
      await afterReadings(agent, 'nvidia-smi');
      setPending('No');
      expect((await settledNode()).state).toBe('IDLE+DRAIN');
      await agent.stop();
      rmSync(stateFile);
      await startAgent();
      expect((await settledNode()).state).toBe('IDLE+DRAIN');
      host.tree.behaviour = {};
      await expectInService();
    });

    test('a fault while slurmctld is away is drained for once it is back', async () => {
      const { slurm, agent, setPending, expectDrainedFor } = await setUp();
      await slurm.stop();
      setPending('Yes');
      await expect.poll(() => agent.metric('gpuwarden_slurm_up')).toBe(0);
      await slurm.start();
      await expectDrainedFor('RemapPending');
    });

    test.each([
      ['observe mode', { mode: 'observe' }],
      ['a policy of Observe', { policy: '{xids: {48: Observe}}' }],
    ])('%s drains nothing', async (_, flags) => {
      const { host, uuid, healthIs, settledNode } = await setUp(flags);
      host.logXid(uuid, 48);
      await expect.poll(() => healthIs(uuid, 'Faulty')).toBe(1);
      expect(await settledNode()).toEqual({ state: 'IDLE' });
    });
  },
);
