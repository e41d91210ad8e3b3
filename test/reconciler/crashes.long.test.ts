import { expect, onTestFinished, test } from 'vitest';
import { Informer } from '../../adapters/kube/informer.ts';
import { COMPOSABLE_RESOURCES } from '../../model/resources/composability.ts';
import { startProxy } from '../support/api-proxy.ts';
import { TestCluster } from '../support/cluster.ts';
import { attachedGpus, fabricSetUp } from '../support/fabric.ts';

const cluster = new TestCluster();
const SLOW = { timeout: 300_000 };
const flags = { fabricCallTimeout: '1s', retryDelay: '100ms' };
const DCGM = 'nvidia-dcgm.service';

/** Kills a process with SIGKILL at each moment, the first time it comes, and starts it again. */
function killer(victim, { startFlags = {}, only = /./ } = {}) {
  const moments = new Set();
  let restarts = Promise.resolve();
  let isOver = false;
  onTestFinished(async () => {
    isOver = true;
    await restarts;
  });
  const strike = (moment) => {
    if (moments.has(moment) || !only.test(moment) || isOver) return false;
    moments.add(moment);
    victim.process.signal('SIGKILL');
    // It may be killed again before it is ready, and the next start makes up for that.
    restarts = restarts.then(() => victim.start(startFlags)).catch(() => undefined);
    return true;
  };
  return { moments, strike };
}

function momentOf({ state, device_id: uuid, operation: { step = '', call, pluginPods } = {} }) {
  const phase = call && (call.accepted ? 'accepted' : 'intended');
  const plugin = pluginPods && (pluginPods.length > 0 ? 'restarting' : 'restarted');
  return [state, step, phase, plugin, uuid && 'named'].filter(Boolean).join(' ');
}

/** With this many GPUs Online, from when on the controller is killed. */
async function controllerBehindProxy(kind, { online = 0, only } = {}) {
  const proxy = await startProxy(cluster.lab);
  const kubeconfig = await proxy.kubeconfigFor('controller');
  const setUp = await fabricSetUp(cluster, { kind, flags: { ...flags, kubeconfig } });
  if (online > 0) await setUp.ask(online);
  await setUp.expectSettled(online);
  const { moments, strike } = killer(setUp.controller, { only });
  // The write has landed, and the controller never hears of it.
  proxy.onWritten = ({ method, url }, body) => {
    const resource = /\/(composab\w+|gpunodes|devicetaintrules|pods)\b/.exec(url)?.[1];
    if (!resource) return;
    const { status, spec } = JSON.parse(body || '{}');
    const isStep = resource === 'composableresources' && status;
    strike(
      isStep
        ? momentOf(status)
        : `${method} ${resource} ${status?.state ?? spec?.order?.action ?? ''}`.trim(),
    );
  };
  // So has the call, once the controller has lived to make it.
  setUp.fabric.intercept = ({ method, path }) => {
    if (method !== 'GET' && !/token|Sessions/.test(path))
      strike(`call for ${setUp.attached().length}`);
    return false;
  };
  return { ...setUp, moments };
}

test(
  'with the controller killed after each write and each call, a request gets exactly its GPUs',
  SLOW,
  async () => {
    const { uuids, changes, moments, ask, expectSettled } = await controllerBehindProxy('FM');
    await ask(1);
    await expectSettled(1, SLOW);
    await ask(0);
    await expectSettled(0, SLOW);
    expect(changes()).toEqual(['attach', 'detach']);
    expect([...moments]).toEqual(
      expect.arrayContaining([
        'POST composableresources',
        'Attaching AttachOnFabric intended',
        'call for 0',
        'PATCH gpunodes Rescan',
        'Attaching WaitForHost named',
        'POST devicetaintrules',
        'Attaching Check named',
        'Attaching Publish restarting named',
        'DELETE pods',
        'Online named',
        'Detaching WaitForFabric named',
        'Detaching WaitForTaint named',
        'PATCH gpunodes Remove',
        'Detaching DetachFromFabric intended named',
        'call for 1',
        'Detaching Unpublish named',
        'Detaching Release restarted named',
        'Deleting',
      ]),
    );
    const used = (await Promise.all(uuids.map((uuid) => cluster.gpu(uuid)))).filter(Boolean);
    expect(used).toMatchObject([{ reason: 'Retired', faultTimes: [] }]);
  },
);

// The other steps do not depend on the fabric.
test.each(['CM', 'NEC', 'Redfish'])(
  'on %s, with the controller killed around each call, the same holds',
  SLOW,
  async (kind) => {
    const only = /intended|call for|WaitForHost|Rescan|Unpublish named/;
    const { changes, moments, ask, expectSettled } = await controllerBehindProxy(kind, { only });
    await ask(1);
    await expectSettled(1, SLOW);
    await ask(0);
    await expectSettled(0, SLOW);
    expect(changes()).toEqual(['attach', 'detach']);
    expect([...moments]).toEqual(
      expect.arrayContaining(['call for 0', 'Attaching WaitForHost named', 'call for 1']),
    );
  },
);

test(
  'with the controller killed at each turn of a swap, the bad GPU is replaced by exactly one',
  SLOW,
  async () => {
    const only =
      /WaitForReplacement|WaitForFabric|Release|call for|(POST|DELETE) composableresources|composabilityrequests/;
    const { node, uuids, moments, attached, changes, expectResource, expectSettled } =
      await controllerBehindProxy('FM', { online: 1, only });
    node.host.dropOffBus(uuids[0]);
    await expectResource({ state: 'Detaching' });
    await expectSettled(1, SLOW);
    expect([attached(), changes()]).toEqual([[uuids[1]], ['attach', 'attach', 'detach']]);
    expect(moments).toContain('Detaching WaitForReplacement named');
    await cluster.expectGpu(uuids[0], { holds: [{ reason: 'SwappedOut' }] });
  },
);

test(
  'with the agent killed at each step and each report, a request gets exactly its GPUs',
  SLOW,
  async () => {
    const proxy = await startProxy(cluster.lab);
    const kubeconfig = await proxy.kubeconfigFor('agent', cluster.nextNodeName);
    const { node, changes, ask, expectSettled } = await fabricSetUp(cluster, {
      // Here the agent also has to tell the UUIDs.
      kind: 'NEC',
      flags,
      agent: { kubeconfig },
    });
    const { moments, strike } = killer(node.agent, { startFlags: { kubeconfig } });
    proxy.onWritten = (_, body) => {
      const { orderResults = [], paused = [] } = JSON.parse(body).status ?? {};
      const { id, state } = orderResults.at(-1) ?? {};
      if (id) strike([id.split('-')[0], state, ...paused.map(({ kind }) => kind)].join(' '));
    };
    const watching = new AbortController();
    onTestFinished(() => watching.abort());
    const resources = new Informer(
      cluster.lab.client,
      COMPOSABLE_RESOURCES,
      cluster.lab.context.log,
    );
    resources.onChange(
      (resource) => resource?.status?.operation && strike(resource.status.operation.step),
    );
    void resources.run(watching.signal);

    await ask(2);
    await expectSettled(2, SLOW);
    await ask(0);
    await expectSettled(0, SLOW);
    expect(changes()).toEqual(['attach', 'attach', 'detach', 'detach']);
    expect([...moments]).toEqual(
      expect.arrayContaining([
        'rescan Running',
        'rescan Succeeded',
        'Check',
        'Publish',
        'remove Running PersistenceMode Drain',
        'remove Succeeded',
        'DetachFromFabric',
        'Release',
      ]),
    );
    expect((await cluster.list('gpus')).map(({ status }) => status.faultTimes)).toEqual([[], []]);
  },
);

/** Kills the agent just after each of these commands has taken effect. */
async function killAfterCommands({ agent, host: { tree } }, commands) {
  for (const [index, command] of commands.entries()) {
    await expect.poll(() => tree.read('smi/stalled')).toBe(command);
    await agent.stop('SIGKILL');
    tree.behaviour = { stallAfter: commands[index + 1] };
    await agent.start();
  }
}

test(
  'with the agent killed after each host command of a removal, the GPU goes and the daemon returns',
  SLOW,
  async () => {
    const { node, attached, ask, expectSettled } = await attachedGpus(cluster, 2, { flags });
    const commands = ['-pm 0', 'stop', '-m 1', ':00.0 -r', 'start'];
    node.host.daemons.start(DCGM, 'nv-hostengine');
    node.host.tree.behaviour = { stallAfter: commands[0] };
    const before = attached();
    await ask(1);
    await killAfterCommands(node, commands);
    await expectSettled(1);
    expect(node.host.daemons.isRunning(DCGM)).toBe(true);
    for (const uuid of before) {
      expect((await cluster.gpu(uuid)).faultTimes).toEqual([]);
      expect((await cluster.eventsOn(uuid)).join()).not.toMatch(/GpuMissing|FellOffBus/);
    }
  },
);

test('with the agent killed in the middle of a reset, persistence mode is restored', async () => {
  const { node, uuids } = await attachedGpus(cluster, 1, { flags });
  const commands = ['-pm 0', '--gpu-reset'];
  node.host.tree.behaviour = { stallAfter: commands[0] };
  node.host.logXid(uuids[0], 48);
  await killAfterCommands(node, commands);
  await cluster.expectGpu(uuids[0], { health: 'Healthy', holds: [] });
  expect(node.host.tree.state(node.host.gpu(uuids[0]).pciAddress, 'persistence_mode')).toBe(
    'Enabled',
  );
});
