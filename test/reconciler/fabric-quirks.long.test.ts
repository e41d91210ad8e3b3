// What other people's fabric managers have been seen to do, and what looks like it.
import { describe, expect, onTestFinished, test } from 'vitest';
import { PLUGIN_NAMESPACE, pluginDaemonSet } from '../../lab/cluster/dra-plugin.ts';
import { OPENSHIFT_KINDS } from '../../lab/cluster/openshift.ts';
import { crdName } from '../../model/resources/metadata.ts';
import { TestCluster } from '../support/cluster.ts';
import { attachedGpus, fabricSetUp } from '../support/fabric.ts';
import { attachByHand } from '../support/upstream.ts';

const cluster = new TestCluster();
const flags = { retryDelay: '50ms' };

const annotate = (kind, name, key, value) =>
  cluster.patch(kind, name, { metadata: { annotations: { [`gpuwarden.dev/${key}`]: value } } });

/** Waits until the resource has been held up by the same thing twice more. */
async function afterRetries({ metadata: { name } }) {
  const failures = async () => (await cluster.get('resources', name)).status.operation.failures;
  const before = await failures();
  await expect.poll(failures).toBeGreaterThan(before + 1);
}

test('a machine that the fabric shows as off, or as gone, keeps its GPU while its kubelet reports', async () => {
  const { fabric, node, attached, ask, setReady, expectError, expectStep } = await attachedGpus(
    cluster,
    1,
    { flags, agent: { agentLeaseDuration: '3s' } },
  );
  fabric.showsAllOff = true;
  await node.agent.stop();
  await ask(0);
  await expectError('shows its machine as off, but its kubelet still reports');

  fabric.pool.machines.delete(node.machine);
  await expectError('WaitForAgent: .*no such machine');
  await setReady('False');
  fabric.pool.machines.set(node.machine, node.host.tree);
  await expectStep('WaitForAgent', 'its kubelet still reports');
  expect(attached()).toHaveLength(1);

  cluster.lab.kubelet.machines.delete(node.name);
  fabric.pool.poweredOff.add(node.machine);
  await setReady('Unknown');
  await expect.poll(() => cluster.list('resources')).toEqual([]);
  expect(attached()).toEqual([]);
});

describe('CM', () => {
  test('a GPU that the minimum keeps stays in service, even if another leaves with it', async () => {
    const { fabric, node, attached, ask, expectError, expectSettled, statuses } =
      await attachedGpus(cluster, 2, { kind: 'CM', flags });
    fabric.minimum = 1;
    await ask(0, { force_detach: true });
    const kept = await expectError('WaitForFabric: .* at least 1 GPUs of model H100-PCIe');
    await expect.poll(statuses).toHaveLength(1);
    const uuid = kept.status.device_id;
    const pod = await cluster.runPod(uuid);
    await cluster.afterFullPass(uuid);
    expect([attached(), await cluster.taints(node)]).toEqual([[uuid], []]);
    expect(await cluster.isRunning(pod)).toBe(true);

    fabric.minimum = 0;
    await expectSettled(0);
  });

  test('so does an orphan', async () => {
    const { fabric, node, changes, expectError } = await fabricSetUp(cluster, {
      kind: 'CM',
      flags: { ...flags, orphans: 'detach', orphanGrace: 0 },
    });
    fabric.minimum = 1;
    attachByHand(fabric, node);
    await expectError('WaitForFabric: .* at least 1 GPUs');
    await cluster.expectTaints(node, []);
    expect([changes(), node.host.tree.bound().length]).toEqual([[], 1]);
  });

  test('a count that stays wrong blocks before any drain, until a person names those very numbers', async () => {
    const { fabric, node, changes, ask, expectError, expectSettled } = await fabricSetUp(cluster, {
      kind: 'CM',
      pool: 8,
      flags,
    });
    fabric.fixedCount = 5;
    await ask(1);
    const resource = await expectError('annotate this resource with gpuwarden.dev/stale-count=5/0');
    const { name } = resource.metadata;
    await annotate('resources', name, 'stale-count', '4/0');
    await afterRetries(resource);
    expect(changes()).toEqual([]);
    await annotate('resources', name, 'stale-count', '5/0');
    await expectSettled(1);

    await ask(0);
    await expectError('WaitForFabric: .*stale-count=5/1');
    expect([await cluster.taints(node), node.host.tree.bound().length]).toEqual([[], 1]);
    await annotate('resources', name, 'stale-count', '5/1');
    await expectSettled(0);
    expect(changes()).toEqual(['attach', 'detach']);
  });

  test('a missing health can be accepted for a request, and an odd one cannot', async () => {
    const { fabric, name, ask, expectError, expectSettled, statuses } = await fabricSetUp(cluster, {
      kind: 'CM',
      flags,
    });
    fabric.givesHealth = false;
    await ask(1);
    await expectError('Check: .*res_op_status is missing; .*accept-missing-health=true');
    await annotate('requests', name, 'accept-missing-health', 'true');
    await expectSettled(1);
    const [{ error, conditions }] = await statuses();
    expect([error, conditions.map(({ reason }) => reason)]).toEqual([
      undefined,
      expect.arrayContaining(['NotReported']),
    ]);

    fabric.givesHealth = true;
    fabric.pool.gpus[1].opStatus = 'n/a';
    await ask(2);
    await expectError('Check: .*res_op_status is "n/a"$');
  });
});

describe('FM', () => {
  /** Every attach is answered with a success that names the machine's first GPU. */
  function nameFirstGpu(fabric, { machine }, effect = () => {}) {
    const calls = [];
    fabric.intercept = ({ method }, response) => {
      if (method !== 'PATCH') return false;
      const [{ id, card }] = fabric.pool.attachedTo(machine);
      const gpu = { res_uuid: id, res_type: 'gpu', res_op_status: '0', res_serial_num: card.uuid };
      calls.push(id);
      effect();
      return response.json({ data: { machines: [{ resources: [gpu] }] } });
    };
    return calls;
  }

  test('a GPU that was listed while it was free is taken, and given back', async () => {
    const { fabric, node, changes, ask, expectSettled } = await fabricSetUp(cluster, { flags });
    for (const gpu of fabric.pool.gpus) fabric.listedWhileFree.set(gpu, node.machine);
    await ask(1);
    await expectSettled(1);
    await ask(0);
    await expectSettled(0);
    expect(changes()).toEqual(['attach', 'detach']);
  });

  test("someone else's GPU in the reply is left alone if a new one has come", async () => {
    const { fabric, node, uuids, ask, expectResource } = await fabricSetUp(cluster, { flags });
    attachByHand(fabric, node);
    nameFirstGpu(fabric, node, () => fabric.pool.attach(node.machine));
    await ask(1);
    await expectResource({ state: 'Online', device_id: uuids[1] });
  });

  test('a success that brings no GPU is not repeated until the resource is deleted', async () => {
    const { fabric, node, ask, expectError, expectSettled } = await attachedGpus(cluster, 1, {
      flags: { ...flags, fabricCallTimeout: '1s' },
    });
    const calls = nameFirstGpu(fabric, node);
    await ask(2);
    const resource = await expectError('reported success .* delete this resource to ask again');
    await afterRetries(resource);
    expect(calls).toHaveLength(1);
    fabric.intercept = () => false;
    await cluster.delete('resources', resource.metadata.name);
    await expectSettled(2);
  });

  test('neither an empty pool with a free count nor a passing error returns a bad GPU first', async () => {
    const { fabric, node, uuids, attached, changes, expectError, expectSettled } =
      await attachedGpus(cluster, 1, { pool: 1, flags });
    fabric.fixedFreeCount = 5;
    fabric.mishaps.push('changeFails');
    node.host.logXid(uuids[0], 79);
    node.host.dropOffBus(uuids[0]);
    await afterRetries(await expectError('the pool has no free .*no_available_resources'));
    expect(changes()).not.toContain('detach');

    fabric.mishaps.push('changeFails');
    const [{ card }] = fabric.pool.add(1);
    await expectSettled(1);
    expect([attached(), changes().slice(-2)]).toEqual([[card.uuid], ['attach', 'detach']]);
  });
});

test("the plugin's pod is not missed during another GPU's restart of it, but is otherwise", async () => {
  const { node, ask, statuses, expectError, expectSettled } = await fabricSetUp(cluster, { flags });
  const daemonSet = pluginDaemonSet();
  const deleteDaemonSet = (cascade) =>
    cluster.kubectl([
      ...['-n', PLUGIN_NAMESPACE, 'delete', 'daemonset', daemonSet.metadata.name],
      `--cascade=${cascade}`,
    ]);
  onTestFinished(() => cluster.lab.apply(daemonSet));
  // Its pod stays, and gets no successor for now.
  await deleteDaemonSet('orphan');
  await ask(1);
  await expect.poll(statuses).toMatchObject([{ operation: { pluginPods: [] } }]);
  const pods = [
    '-n',
    PLUGIN_NAMESPACE,
    'get',
    'pods',
    `--field-selector=spec.nodeName=${node.name}`,
  ];
  await expect.poll(async () => (await cluster.kubectl(pods)).stdout).toBe('');
  await ask(2);
  const publishing = { operation: { step: 'Publish' } };
  await expect.poll(statuses).toMatchObject([publishing, publishing]);
  await cluster.afterFullPass((await statuses())[0].device_id);
  expect((await statuses()).map(({ error }) => error)).toEqual([undefined, undefined]);
  await cluster.lab.apply(daemonSet);
  await expectSettled(2);

  await deleteDaemonSet('foreground');
  await ask(3);
  await expectError("Publish: no pod of NVIDIA's DRA plugin");
});

// Last, since the garbage collector stalls for a while after a CRD has gone.
test("without OpenShift's CRDs, CM maps a node by its provider id", async () => {
  const { fabric, controller, ask, expectResource } = await fabricSetUp(cluster, {
    kind: 'CM',
    agent: false,
    isStarted: false,
  });
  await cluster.kubectl(['delete', 'crd', ...OPENSHIFT_KINDS.map(crdName)]);
  fabric.isOnOpenShift = false;
  const node = await cluster.addNode({ gpus: 0 });
  await controller.start();
  await ask(1, { target_node: node.name });
  await expectResource({ state: 'Online', machine: node.machine });
});
