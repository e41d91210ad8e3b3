// The lab's kubelet runs no image, so the lab starts both roles itself, with the chart's settings.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { scratchFile } from '../support/cli.ts';
import { commandsFor } from '../support/cluster-commands.ts';
import { resetsOn, TestCluster } from '../support/cluster.ts';
import { CHART, helm } from '../support/helm.ts';

const cluster = new TestCluster({ isBare: true });

const guide = readFileSync('docs/getting-started.md', 'utf8');
const [OBSERVE, CANARY] = [...guide.matchAll(/```yaml\n([^`]+)```/g)].map(([, text]) =>
  parse(text),
);

const { attempt } = commandsFor(cluster);

/** Returns the flags of the controller and of an agent. */
async function release(command, values) {
  const file = scratchFile(stringify(values));
  await helm([command, 'gpuwarden', CHART, '-f', file], cluster.lab);
  const { data } = await cluster.call(
    'GET',
    '/api/v1/namespaces/gpuwarden/configmaps/gpuwarden-controller',
  );
  const { spec } = await cluster.get('pools', 'default');
  return {
    controller: { config: scratchFile(data['settings.yaml']) },
    agent: { config: scratchFile(stringify(spec.settings)) },
  };
}

test(
  'the guide leads from observe, through one node, to enforce everywhere',
  { timeout: 300_000 },
  async () => {
    let flags = await release('install', OBSERVE);
    const controller = await cluster.startController(flags.controller);
    const canary = await cluster.addNode({ agent: flags.agent });
    const other = await cluster.addNode({ gpus: 1, agent: flags.agent });
    const upgrade = async (values) => {
      flags = await release('upgrade', values);
      await controller.start(flags.controller);
      for (const node of [canary, other]) await node.agent.start(flags.agent);
    };
    const [faulty, neighbour] = canary.uuids;
    const pods = {
      faulty: await cluster.runPod(faulty),
      neighbour: await cluster.runPod(neighbour),
      other: await cluster.runPod(other.uuids[0]),
    };
    const short = faulty.slice('GPU-'.length, 'GPU-'.length + 8);

    canary.host.logXid(faulty, 48);
    other.host.logXid(other.uuids[0], 48);
    await expect
      .poll(async () => (await attempt('status')).stdout)
      .toMatch(new RegExp(`${short} +${canary.name} +Faulty +would ForceEvict \\(ObserveMode\\)`));
    expect((await attempt('explain', short)).stdout).toContain('Xid 48');
    expect(await cluster.list('rules')).toEqual([]);

    await upgrade({ ...OBSERVE, ...CANARY });
    await cluster.kubectl(['label', 'node', canary.name, 'gpuwarden-canary=true']);
    await cluster.expectGone(pods.faulty);
    await cluster.expectGpu(faulty, { health: 'Healthy', holds: [] });
    expect(resetsOn(canary)).toHaveLength(1);
    expect(await cluster.isRunning(pods.other)).toBe(true);

    await attempt('drain', short, '--reason', 'testing gpuwarden', '--for', '10m');
    await cluster.expectTaints(canary, ['gpu-0 maintenance=Maintenance:NoSchedule']);
    await attempt('undrain', short);
    await cluster.expectTaints(canary, []);

    await upgrade({ ...OBSERVE, mode: 'enforce' });
    await cluster.expectGone(pods.other);
    await cluster.expectGpu(other.uuids[0], { health: 'Healthy', holds: [] });
    expect(await cluster.isRunning(pods.neighbour)).toBe(true);
  },
);
