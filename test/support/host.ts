import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { builtFile } from '../../lab/built-file.ts';
import { newGpuCard } from '../../lab/hardware/host-tree.ts';
import { newAmdCard, SimulatedAmdHost } from '../../lab/hardware/simulated-amd-host.ts';
import { SimulatedHost } from '../../lab/hardware/simulated-host.ts';
import { Supervisor } from '../../lab/processes/supervisor.ts';
import { scratchFolder } from './cli.ts';

/** The variables that spare an agent a start of Node for each reading. */
export const quickReadings = () => ({
  NODE_OPTIONS: `--require ${JSON.stringify(builtFile('lab-quick-readings'))}`,
});

/** A simulated host with no cluster around it. */
export function simulatedHost(gpuCount, card = {}) {
  return hostOf(
    SimulatedHost,
    Array.from({ length: gpuCount }, () => newGpuCard(card)),
  );
}

export function simulatedAmdHost(gpuCount, card = {}) {
  return hostOf(
    SimulatedAmdHost,
    Array.from({ length: gpuCount }, () => newAmdCard(card)),
  );
}

function hostOf(Host, cards) {
  const folder = scratchFolder();
  const supervisor = new Supervisor(folder);
  const stopping = new AbortController();
  const host = new Host(join(folder, 'host'), cards, { supervisor, signal: stopping.signal });
  onTestFinished(async () => {
    stopping.abort();
    await supervisor.stopAll();
  });
  const flags = ['--host-root', host.tree.root, '--nvidia-smi', host.nvidiaSmi];
  const uuids = cards.map(({ uuid }) => uuid);
  return { host, flags, uuids, supervisor, signal: stopping.signal };
}

export function writeSysfs(host, uuid, file, content) {
  host.tree.write(`sys/bus/pci/devices/${host.gpu(uuid).pciAddress}/${file}`, content);
}
