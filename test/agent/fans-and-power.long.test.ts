import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { ipmitoolRuns, setBmc } from '../../lab/hardware/bmc.ts';
import { check, gpuwarden, reasonsOf } from '../support/cli.ts';
import { simulatedHost } from '../support/host.ts';
import { standaloneHost } from '../support/standalone.ts';

const UNPLUGGED = { supplies: ['working', 'unplugged', 'empty'] };
const envOf = (host) => ({ PATH: `${host.programFolder}:${process.env.PATH}` });

async function agentWith(bmc, flags = {}) {
  const made = await standaloneHost({ linkCheckInterval: '100ms', degradedGrace: '1s', ...flags });
  const { host, agent } = made;
  if (bmc) setBmc(host.tree, bmc);
  await agent.start({}, envOf(host));
  const ofCollector = (name, collector) => agent.metric(`gpuwarden_${name}`, { collector });
  const afterMore = async (name, collector, count) => {
    const target = ((await ofCollector(name, collector)) ?? 0) + count;
    await expect.poll(() => ofCollector(name, collector)).toBeGreaterThanOrEqual(target);
  };
  const reasons = async () =>
    (await agent.series('gpuwarden_node_finding')).map(({ labels }) => labels.reason).sort();
  return { ...made, ofCollector, afterMore, reasons };
}

function isRunning(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

test('a dead supply and fan are found, outlast a restart of the BMC, and clear when mended', async () => {
  const { host, agent, uuid, healthIs, afterMore, reasons } = await agentWith({});
  await expect.poll(() => agent.metric('gpuwarden_fan_speed_rpm', { sensor: 'FAN1' })).toBe(8400);
  expect(await agent.series('gpuwarden_power_supply_failed')).toMatchObject([
    { labels: { sensor: 'PS1 Status' }, value: 0 },
    { labels: { sensor: 'PS2 Status' }, value: 0 },
  ]);
  expect(await reasons()).toEqual([]);

  setBmc(host.tree, { ...UNPLUGGED, fans: [0, 8400] });
  await expect.poll(reasons).toEqual(['FanFailed', 'PowerSupplyFailed']);
  expect(await agent.metric('gpuwarden_power_redundancy_lost')).toBe(1);
  expect(await healthIs(uuid, 'Healthy')).toBe(1);

  setBmc(host.tree, { isRestarting: true });
  await afterMore('collection_failures_total', 'ipmi', 2);
  expect(await reasons()).toEqual(['FanFailed', 'PowerSupplyFailed']);
  setBmc(host.tree);
  await expect.poll(reasons).toEqual([]);
});

test('a fault that has not lasted is no finding', async () => {
  const { agent, afterMore, reasons } = await agentWith(UNPLUGGED, { degradedGrace: '10m' });
  await afterMore('collections_total', 'ipmi', 3);
  expect(await agent.metric('gpuwarden_power_supply_failed', { sensor: 'PS2 Status' })).toBe(1);
  expect(await reasons()).toEqual([]);
});

test('without an IPMI device ipmitool is not run, and hwmon is read all the same', async () => {
  const { host, agent, ofCollector, afterMore, reasons } = await agentWith(undefined);
  host.tree.write('usr/bin/ipmitool', '');
  await afterMore('collections_total', 'ipmi', 3);
  expect(ipmitoolRuns(host.tree)).toEqual([]);
  for (const collector of ['ipmi', 'hwmon']) {
    expect(await ofCollector('source_observed', collector)).toBe(0);
    expect(await ofCollector('collection_failures_total', collector)).toBe(0);
  }

  const files = { name: 'nct6779', fan2_min: 300, fan2_alarm: 1, fan2_input: 0 };
  for (const [file, value] of Object.entries(files))
    host.tree.write(`sys/class/hwmon/hwmon3/${file}`, `${value}\n`);
  await expect.poll(reasons).toEqual(['FanFailed']);
  expect(await agent.metric('gpuwarden_fan_failed', { sensor: 'hwmon3/fan2 (nct6779)' })).toBe(1);
});

test('an ipmitool that cannot be killed gets no second, delays nothing, and is outlived', async () => {
  const { host, agent, uuid, healthIs, afterMore } = await agentWith(
    { hang: 'unkillable' },
    { probeTimeout: '3s' },
  );
  await afterMore('collection_failures_total', 'ipmi', 4);
  expect(ipmitoolRuns(host.tree)).toHaveLength(1);
  await afterMore('collections_total', 'nvidia-smi', 2);
  await expect.poll(() => healthIs(uuid, 'Healthy')).toBe(1);

  setBmc(host.tree);
  await expect.poll(() => agent.metric('gpuwarden_fan_speed_rpm')).toBe(8400);
});

test('the agent stops at once while ipmitool hangs, and takes it along', async () => {
  const { host, agent, afterMore } = await agentWith({ hang: 'killable' });
  await expect.poll(() => ipmitoolRuns(host.tree)).toHaveLength(1);
  await afterMore('collections_total', 'nvidia-smi', 2);
  const askedAt = performance.now();
  expect(await agent.stop('SIGTERM')).toBe(0);
  // After 8 s it would give up on its last report.
  expect(performance.now() - askedAt).toBeLessThan(7000);
  await expect.poll(() => ipmitoolRuns(host.tree).some(isRunning)).toBe(false);
});

test('with the default settings, the agent and a check both read a BMC that takes 30 s', async () => {
  const slow = { ...UNPLUGGED, answersAfterMs: 30_000 };
  const { agent } = await agentWith(slow, { linkCheckInterval: undefined });
  const { host, flags } = simulatedHost(1);
  setBmc(host.tree, slow);
  const verdict = await check(flags, { env: envOf(host) });
  expect([verdict.exitCode, reasonsOf(verdict)]).toEqual([0, ['PowerSupplyFailed']]);
  expect(ipmitoolRuns(host.tree)).toHaveLength(1);
  await expect.poll(() => agent.metric('gpuwarden_power_redundancy_lost')).toBe(1);
});

test.each([
  [{ hang: 'unkillable' }, /ipmitool \(no answer in time\)/],
  [{ isDenied: true }, /ipmitool read no sensor: Could not open device/],
])('a check gives its verdict on a BMC with %j, and says what it missed', async (bmc, missed) => {
  const { host, flags } = simulatedHost(1);
  setBmc(host.tree, bmc);
  const verdict = await check([...flags, '--probe-timeout=5s'], { env: envOf(host) });
  expect(verdict).toMatchObject({ exitCode: 0, findings: [], gpus: [{ health: 'Healthy' }] });
  expect(verdict.notObserved.join()).toMatch(missed);
  await expect.poll(() => ipmitoolRuns(host.tree).some(isRunning)).toBe(false);
});

test('a host with a BMC and no ipmitool is only not observed', async () => {
  const { host } = simulatedHost(1);
  setBmc(host.tree, UNPLUGGED);
  rmSync(host.tree.path('usr/bin/ipmitool'));
  // With no PATH, no ipmitool of this machine can be found.
  const args = ['--host-root', host.tree.root];
  const { notObserved } = await check(args, { env: { PATH: '/nonexistent' } });
  expect(notObserved).toContainEqual(expect.stringMatching(/ipmitool$/));
});

test('Ctrl-C on a check ends its ipmitool', async () => {
  const { host, flags } = simulatedHost(1);
  setBmc(host.tree, { hang: 'killable' });
  const run = gpuwarden(['check', ...flags], { env: envOf(host) });
  await expect.poll(() => ipmitoolRuns(host.tree)).toHaveLength(1);
  run.kill('SIGINT');
  expect((await run).signal).toBe('SIGINT');
  await expect.poll(() => ipmitoolRuns(host.tree).some(isRunning)).toBe(false);
});
