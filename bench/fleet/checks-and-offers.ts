// What active checks and offers on demand add to the CPU of a controller that has nothing to do.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { pause } from '../../adapters/timing.ts';
import { ON_DEMAND_MODEL } from '../../lab/fabrics/pool.ts';
import type { GpuwardenProcess } from '../../lab/gpuwarden-process.ts';
import { SimulatedHost } from '../../lab/hardware/simulated-host.ts';
import { waitFor } from '../../lab/wait-for.ts';
import type { ActiveCheck } from '../../model/resources/active-check.ts';
import { MINUTE } from '../../model/time.ts';
import { PATHS } from '../bare-api.ts';
import { median, sum, type Figure } from '../figures.ts';
import { cpuSeconds, shareOfCore, untilIdle, untilQuiet } from '../gauges.ts';
import { count, GPUS_PER_NODE, range, type Size } from '../plan.ts';
import { FLAGS, type Fleet } from './fleet.ts';
import { nodeName } from './synthetic-node.ts';

/** The CPU of a single minute varies too much. */
const MINUTES_MEASURED = 3;
const CHECKS = {
  // No Job ever ends here, so the free GPUs queue behind its first runs.
  queued: { tool: 'dcgmi-diag', runAfterRepair: true },
  // Each node has claimed GPUs, so all GPUs wait for this one.
  waiting: { image: 'example', command: ['true'], scope: 'Node', runAfterCreation: true },
};

export async function withChecksAndOffers(fleet: Fleet, size: Size): Promise<Figure[]> {
  const { lab, api } = fleet;
  const gpus = size.nodes * GPUS_PER_NODE;
  const idleShare = async (controller: GpuwardenProcess) => {
    await untilIdle(controller);
    await untilQuiet(api);
    const shares = [];
    while (shares.length < MINUTES_MEASURED) {
      const share = shareOfCore(() => cpuSeconds(controller.process.pid));
      // Exactly one round of routine passes, wherever it falls.
      await pause(Math.min(size.quietMs, MINUTE), lab.context.signal);
      shares.push(share());
    }
    return shares;
  };
  await fleet.controller.stop();
  await joinFabric(fleet, size.machines);
  const controller = await lab.addController({
    name: 'with-fabric',
    withFabric: true,
    flags: FLAGS,
  });
  await controller.start();
  const baseline = await idleShare(controller);
  await controller.stop();

  for (const [name, spec] of Object.entries(CHECKS)) {
    const kind = { apiVersion: 'gpuwarden.dev/v1alpha1', kind: 'ActiveCheck' };
    await api.call('POST', PATHS.checks, { ...kind, metadata: { name }, spec });
  }
  // The default idle time would only make the first minute dearer.
  await controller.start({
    onDemand: JSON.stringify([ON_DEMAND_MODEL]),
    activeCheckIdleTime: '1s',
  });
  const isAtWork = async () =>
    (await api.call<ActiveCheck>('GET', `${PATHS.checks}/waiting`)).status?.waiting === gpus &&
    (await controller.metric('gpuwarden_fabric_free_gpus')) === size.machines;
  await waitFor('the checks to wait, and the pool to be counted', isAtWork, {
    timeoutMs: 5 * MINUTE,
  });
  const value = await idleShare(controller);
  await controller.stop();
  await api.call('DELETE', PATHS.checks);

  const what = `Idle controller at ${count(gpus)} GPUs, with active checks and offers`;
  const by = (statistic: (shares: number[]) => number) =>
    ({ value: statistic(value), baseline: statistic(baseline), unit: '%' }) as const;
  return [
    { what, ...by(median), target: { times: 1.5 } },
    // A full collection of garbage falls in some minutes only, so the median counts it or not by chance.
    { what: `${what}: mean`, ...by((shares) => sum(shares) / shares.length) },
  ];
}

async function joinFabric({ lab, api }: Fleet, machines: number): Promise<void> {
  const { fabric, context } = lab;
  fabric.pool.add(machines);
  for (const node of range(machines).map(nodeName)) {
    const machine = randomUUID();
    const host = new SimulatedHost(join(context.folder, 'nodes', node), [], context);
    host.halt();
    fabric.pool.machines.set(machine, host.tree);
    const { providerID } = fabric.identityOf(node, machine);
    await api.call('PATCH', `${PATHS.nodes}/${node}`, { spec: { providerID } });
  }
}
