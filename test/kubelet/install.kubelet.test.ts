import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFailed, test } from 'vitest';
import { builtFile } from '../../lab/built-file.ts';
import { DraPlugin, PLUGIN_NAMESPACE } from '../../lab/cluster/dra-plugin.ts';
import { gpuClaim, gpuPod } from '../../lab/cluster/manifests.ts';
import { newGpuCard } from '../../lab/hardware/host-tree.ts';
import { SimulatedHost } from '../../lab/hardware/simulated-host.ts';
import { commandsFor } from '../support/cluster-commands.ts';
import { TestCluster } from '../support/cluster.ts';
import { CHART, helm } from '../support/helm.ts';
import { BASE_IMAGE } from './images.ts';
import { API_SERVICE, NODE, startRealNode } from './real-node.ts';

const cluster = new TestCluster({ isBare: true, podAddress: API_SERVICE });
const PATIENCE = { timeout: 180_000, interval: 1000 };
const kubectl = async (...args) => (await cluster.kubectl(['-n', 'gpuwarden', ...args])).stdout;
const runningTasks = async () =>
  (await execa('ctr', ['--namespace=k8s.io', 'tasks', 'list', '--quiet'])).stdout;

function simulatedHost(cards) {
  const { context } = cluster.lab;
  const host = new SimulatedHost(join(context.folder, 'host'), cards, context);
  copyFileSync(builtFile('lab-nvidia-smi'), host.tree.path('smi/program.cjs'));
  const launcher = "require('/host/smi/program.cjs').main('/host', process.argv.slice(2));";
  host.tree.write('smi/nvidia-smi', `#!/usr/bin/env node\n${launcher}\n`, 0o755);
  return host;
}

async function runWorkload(name, uuid) {
  const pod = gpuPod(name);
  pod.spec.containers[0].image = BASE_IMAGE;
  pod.spec.terminationGracePeriodSeconds = 1;
  await cluster.lab.apply(gpuClaim(name, uuid));
  await cluster.lab.apply(pod);
  await expect.poll(() => cluster.isRunning(name), PATIENCE).toBe(true);
  const { status } = await cluster.get('pods', name);
  return status.containerStatuses[0].containerID.replace('containerd://', '');
}

test(
  'installed from its chart, it evicts the real pod of a GPU that fails, and leaves cleanly',
  { timeout: 900_000 },
  async () => {
    const { lab } = cluster;
    onTestFailed(async () => {
      console.error(await kubectl('get', 'pods,agentpools,gpus,events', '--all-namespaces'));
      console.error(
        await kubectl('logs', '--selector=app.kubernetes.io/name=gpuwarden', '--tail=20').catch(
          String,
        ),
      );
      console.error(
        (
          await execa('tail', ['-n', '15', 'kubelet.log', 'containerd.log'], {
            cwd: lab.context.supervisor.logFolder,
          })
        ).stdout,
      );
    });
    await cluster.kubectl(['-n', PLUGIN_NAMESPACE, 'delete', 'daemonsets', '--all']);
    await startRealNode(lab);
    const cards = [newGpuCard(), newGpuCard()];
    const host = simulatedHost(cards);

    // These two values put the simulated GPUs in place of the machine's.
    const values = `--set=agents.pool.hostPath=${host.tree.root},settings.nvidiaSmi=/host/smi/nvidia-smi`;
    await helm(['install', 'gpuwarden', CHART, values, '--wait', '--timeout=3m'], lab);
    const pool = () =>
      expect.poll(async () => (await cluster.get('pools', 'default')).status, PATIENCE);
    await pool().toMatchObject({ desired: 1, ready: 1 });
    await new DraPlugin(lab.client, NODE, host.tree).start();
    for (const { uuid } of cards) await cluster.expectGpu(uuid, { health: 'Healthy' });
    const inController = (...command) =>
      kubectl('exec', 'deploy/gpuwarden-controller', '--', ...command);
    expect(await inController('node', '-p', '`${process.version} ${process.getuid()}`')).toMatch(
      /^v24\.\S+ 65532$/,
    );
    await expect(inController('mkdir', '/tmp/x')).rejects.toThrow('Read-only file system');
    expect(await inController('gpuwarden', 'doctor')).toMatch(/OK +agents/);

    const victim = await runWorkload('victim', cards[0].uuid);
    const neighbour = await runWorkload('neighbour', cards[1].uuid);
    expect(await runningTasks()).toContain(victim);
    host.logXid(cards[0].uuid, 79);
    await cluster.expectGone('victim');
    expect(await runningTasks()).not.toContain(victim);
    const taints = ['gpu-0 unhealthy=FellOffBus:NoSchedule'];
    await cluster.expectTaints({ name: NODE }, taints);

    const ruleIds = async () => (await cluster.list('rules')).map(({ metadata }) => metadata.uid);
    const rulesBefore = await ruleIds();
    await helm(
      ['upgrade', 'gpuwarden', CHART, values, '--set=settings.checkInterval=2s', '--wait'],
      lab,
    );
    await expect
      .poll(() => kubectl('get', 'daemonsets', '-o', 'yaml'), PATIENCE)
      .toContain('"checkInterval":"2s"');
    await kubectl('rollout', 'status', 'daemonset/gpuwarden-agent-default', '--timeout=3m');
    await cluster.afterFullPass(cards[1].uuid);
    expect(await ruleIds()).toEqual(rulesBefore);

    await helm(['uninstall', 'gpuwarden', '--wait'], lab);
    await expect
      .poll(() => kubectl('get', 'pods,daemonsets,agentpools', '-o', 'name'), PATIENCE)
      .toBe('');
    expect(await cluster.taints({ name: NODE })).toEqual(taints);
    const { stdout } = await commandsFor(cluster).attempt('cleanup');
    expect(stdout).toContain(`Pods can get ${cards[0].uuid}`);
    expect(await cluster.list('rules')).toEqual([]);
    expect(await runningTasks()).toContain(neighbour);
    await cluster.delete('pods', 'neighbour');
    await expect.poll(runningTasks, PATIENCE).toBe('');
  },
);
