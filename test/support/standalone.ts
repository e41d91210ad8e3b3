import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { GpuwardenProcess } from '../../lab/gpuwarden-process.ts';
import { Ports } from '../../lab/processes/ports.ts';
import { quickReadings, simulatedHost } from './host.ts';

/** A simulated host, and a standalone agent for it that has not been started. */
export async function standaloneHost(flags = {}, card = {}, simulate = simulatedHost) {
  const { host, uuids, supervisor, signal } = simulate(2, card);
  const ports = await Ports.claim();
  onTestFinished(() => ports.release());
  const agent = await GpuwardenProcess.prepare(
    { ports, supervisor, signal },
    {
      name: 'agent',
      command: 'agent',
      flags: {
        standalone: true,
        hostRoot: host.tree.root,
        nvidiaSmi: host.nvidiaSmi,
        checkInterval: '500ms',
        lossGrace: '500ms',
        ...flags,
      },
      env: { KUBECONFIG: '/nonexistent/kubeconfig', ...quickReadings() },
    },
  );
  const stateFile = join(host.tree.root, 'var/lib/gpuwarden/state.json');
  const healthIs = (uuid, health) => agent.metric('gpuwarden_gpu_health', { uuid, health });
  return { host, uuids, uuid: uuids[0], agent, supervisor, stateFile, healthIs };
}
