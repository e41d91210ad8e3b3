import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { SimulatedAdapter } from '../../lab/hardware/network-adapter.ts';
import { waitFor } from '../../lab/wait-for.ts';
import { check, reasonsOf } from '../support/cli.ts';
import { simulatedHost } from '../support/host.ts';
import { standaloneHost } from '../support/standalone.ts';

test('an agent exports RoCE ports, and finds an adapter that went while it was stopped', async () => {
  const flags = { linkCheckInterval: '200ms', degradedGrace: '200ms', bootGrace: '0s' };
  const { host, agent, stateFile, uuid, healthIs } = await standaloneHost(flags);
  const adapter = new SimulatedAdapter(host.tree, 'mlx5_0', 'a0');
  adapter.writePort('counters/port_rcv_errors', 14);
  await agent.start();
  const labels = { port: 'mlx5_0/1', kind: 'port_rcv_errors' };
  await waitFor('the counter', () => agent.metric('gpuwarden_roce_port_errors_total', labels));
  expect(
    await agent.metric('gpuwarden_network_adapter_pcie_link_width_lanes', { device: 'mlx5_0' }),
  ).toBe(16);
  expect(await agent.series('gpuwarden_infiniband_port_active')).toEqual([]);
  await waitFor('the state', () => readFileSync(stateFile, 'utf8').includes(adapter.pciAddress));

  await agent.stop();
  adapter.leaveBus();
  await agent.start();
  await waitFor('the loss', () =>
    agent.metric('gpuwarden_node_finding', { reason: 'NetworkAdapterLost' }),
  );
  await waitFor('a healthy GPU', () => healthIs(uuid, 'Healthy'));
});

test('one look at a host with an adapter that does not answer gives exit code 1', async () => {
  const { host, flags } = simulatedHost(1);
  new SimulatedAdapter(host.tree, 'mlx5_0', 'a0').stopAnswering();
  const verdict = await check(flags);
  expect([verdict.exitCode, reasonsOf(verdict)]).toEqual([1, ['NetworkAdapterLost']]);
  expect(verdict.infinibandPorts).toBeUndefined();
  expect(verdict.rocePorts).toMatchObject([{ name: 'mlx5_0/1', pciAddress: '0000:a0:00.0' }]);
});
