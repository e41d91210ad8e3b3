import { expect, onTestFinished, test } from 'vitest';
import { namespace } from '../../lab/cluster/manifests.ts';
import { microTime } from '../../model/resources/core.ts';
import { TestCluster } from '../support/cluster.ts';
import { fabricSetUp, wanting } from '../support/fabric.ts';
import { attachByHand, leaveRequest, leaveResource, taintRule } from '../support/upstream.ts';

const cluster = new TestCluster();

const stopped = (options = {}) => fabricSetUp(cluster, { pool: 6, isStarted: false, ...options });

test.each(['FM', 'CM'])(
  'on %s, GPUs in every state of an attach are taken over without one moving',
  async (kind) => {
    const { fabric, controller, node, name, changes, expectSettled } = await stopped({ kind });
    const running = attachByHand(fabric, node);
    await node.plugin.start();
    const pod = await cluster.runPod(running.device_id);
    const statuses = [
      { state: 'Online', ...running },
      { state: 'Online', device_id: attachByHand(fabric, node).device_id },
      {
        state: 'Attaching',
        ...attachByHand(fabric, node, { isOnHost: false }),
        error: 'an old error',
      },
      // Its call went through, and the operator was stopped before it could store the reply.
      { state: 'Attaching' },
    ];
    attachByHand(fabric, node, { isOnHost: false });
    const resources = {};
    for (const status of statuses)
      resources[await leaveResource(cluster, node, { request: name, status })] = {
        ...status,
        node_name: node.name,
      };
    await leaveRequest(cluster, name, wanting(4, { target_node: node.name }), {
      state: 'Updating',
      resources,
    });

    await controller.start();
    await expectSettled(4);
    await expect
      .poll(async () => (await cluster.get('requests', name)).status.state)
      .toBe('Running');
    const names = (await cluster.list('resources')).map(({ metadata }) => metadata.name);
    expect([changes(), names.sort(), await cluster.isRunning(pod)]).toEqual([
      [],
      Object.keys(resources).sort(),
      true,
    ]);
    expect((await cluster.gpu(running.device_id)).history).toEqual([]);
  },
);

test('children that were only planned, or only created, are attached once', async () => {
  const { controller, node, name, changes, expectSettled } = await stopped();
  const planned = { state: '', node_name: node.name };
  const resources = { 'gpu-planned': planned };
  for (const status of [undefined, { state: 'Attaching', error: 'timeout' }])
    resources[await leaveResource(cluster, node, { request: name, status })] = planned;
  await leaveRequest(cluster, name, wanting(3, { target_node: node.name }), {
    state: 'NodeAllocating',
    resources,
  });
  await controller.start();
  await expectSettled(3);
  expect([changes().length, await cluster.get('resources', 'gpu-planned')]).toEqual([
    3,
    expect.anything(),
  ]);
});

test('every detach that was under way is finished, and its rule goes with it', async () => {
  const { fabric, controller, node, name, changes, expectSettled, expectStep } = await stopped();
  const { tree } = node.host;
  const [busy, drained, cut, dropped, marked] = Array.from({ length: 5 }, () =>
    attachByHand(fabric, node),
  );
  await node.plugin.start();
  const pod = await cluster.runPod(busy.device_id);
  await leaveRequest(cluster, name, wanting(3, { target_node: node.name }), { state: 'Cleaning' });
  await cluster.delete('requests', name);
  const rules = [];
  for (const ids of [busy, drained, cut]) {
    const status = { state: 'Detaching', ...ids };
    const resource = await leaveResource(cluster, node, { request: name, status, isDeleted: true });
    rules.push((await cluster.lab.apply(taintRule(resource, node, ids.device_id))).metadata.name);
  }
  // The operator gives up a device like this when it misses the Node, and marks an orphan like that.
  await leaveResource(cluster, node, {
    request: name,
    status: { state: 'Deleting', ...dropped },
    isDeleted: true,
  });
  const labels = {
    'cohdi.io/ready-to-detach-device-id': marked.device_id,
    'cohdi.io/ready-to-detach-cdi-device-id': marked.cdi_device_id,
  };
  await leaveResource(cluster, node, { labels, status: { state: 'Online', ...marked } });
  await node.agent.stop();
  tree.setState(node.host.gpu(drained.device_id).pciAddress, 'draining', 'yes');
  tree.unbind(node.host.gpu(cut.device_id).pciAddress);
  fabric.pool.detach(fabric.pool.gpus[2]);
  await cluster.delete('gpuNodes', node.name);
  await node.agent.start();

  await controller.start();
  await expectStep('WaitForClaims', pod);
  await expect.poll(() => cluster.list('resources')).toHaveLength(1);
  expect(await cluster.taints(node)).toEqual([
    'gpu-0 detaching=Detaching:NoSchedule',
    `gpu-0 k8s.io/device-uuid=${busy.device_id}:NoSchedule`,
  ]);
  await cluster.delete('pods', pod);
  await expectSettled(0);
  await expect.poll(() => cluster.get('requests', name)).toBeUndefined();
  expect(changes()).toEqual(Array(4).fill('detach'));
});

test('labels that contradict the fabric, or name a GPU that a request has, detach nothing', async () => {
  const { fabric, controller, node, changes, ask, expectError, expectSettled } = await stopped();
  await controller.start();
  await ask(1);
  await expectSettled(1);
  const [owned, other] = fabric.pool.gpus;
  const labelled = (uuid, id) =>
    leaveResource(cluster, node, {
      labels: {
        'cohdi.io/ready-to-detach-device-id': uuid,
        'cohdi.io/ready-to-detach-cdi-device-id': id,
      },
    });
  const duplicate = await labelled(owned.card.uuid, owned.id);
  await expect.poll(() => cluster.get('resources', duplicate)).toBeUndefined();
  await cluster.expectEvent(duplicate, 'the device is left alone');

  attachByHand(fabric, node);
  const mistyped = await labelled(`GPU-${crypto.randomUUID()}`, other.id);
  await expectError('correct the labels');
  await ask(2);
  await expect.poll(changes).toEqual(['attach', 'attach']);
  await cluster.kubectl([
    'label',
    '--overwrite',
    'composableresource',
    mistyped,
    `cohdi.io/ready-to-detach-device-id=${other.card.uuid}`,
  ]);
  await expectSettled(2);
  expect(other.machine).toBeUndefined();
});

test('on NEC, the one UUID that stands for all GPUs is not believed, and a person can say which is which', async () => {
  const { fabric, controller, node, name, changes, statuses, expectError, expectSettled } =
    await stopped({ kind: 'NEC' });
  const devices = [attachByHand(fabric, node), attachByHand(fabric, node)];
  const names = [];
  for (const ids of devices) {
    const status = { state: 'Online', ...ids, device_id: devices[0].device_id };
    names.push(await leaveResource(cluster, node, { request: name, status }));
  }
  await leaveRequest(cluster, name, wanting(2, { target_node: node.name }), { state: 'Running' });
  await controller.start();
  await expectError(
    'could be GPU-.*, GPU-.*; annotate this resource with gpuwarden.dev/device-uuid',
  );
  expect((await statuses()).map(({ state }) => state)).toEqual(['Online', 'Online']);
  expect(
    await controller.metric('gpuwarden_attach_start_timestamp_seconds', { step: 'TakeOver' }),
  ).toBeGreaterThan(0);

  for (const [index, resource] of names.entries())
    await cluster.kubectl([
      'annotate',
      'composableresource',
      resource,
      `gpuwarden.dev/device-uuid=${devices[index].device_id}`,
    ]);
  await expect
    .poll(async () => (await statuses()).filter(({ device_id, error }) => device_id && !error))
    .toHaveLength(2);
  await expectSettled(2);
  expect(changes()).toEqual([]);
});

test("on NEC, a machine's only GPU keeps its UUID", async () => {
  const { fabric, controller, node, name, changes, ask, expectResource, expectSettled } =
    await stopped({ kind: 'NEC', builtIn: 1 });
  const ids = attachByHand(fabric, node);
  await node.plugin.start();
  await expect
    .poll(async () =>
      (await cluster.get('gpuNodes', node.name)).status.gpus.map(({ uuid }) => uuid),
    )
    .toContain(ids.device_id);
  await leaveResource(cluster, node, { request: name, status: { state: 'Online', ...ids } });
  await leaveRequest(cluster, name, wanting(1, { target_node: node.name }), { state: 'Running' });
  await controller.start();
  await expectResource({ state: 'Online', machine: node.machine, ...ids });
  await ask(0);
  await expectSettled(0);
  expect(changes()).toEqual(['detach']);
});

test('inherited cxlmemory is left as it is', async () => {
  const { controller, node, changes, expectError } = await stopped();
  const status = { state: 'Online', device_id: 'cxl-1', cdi_device_id: 'cxl-1' };
  await leaveResource(cluster, node, { type: 'cxlmemory', status, isDeleted: true });
  await controller.start();
  await expectError('type cxlmemory is not supported');
  expect(changes()).toEqual([]);
});

test("nothing is attached or detached while CoHDI's operator holds its Lease", async () => {
  const { fabric, controller, node, name, changes, ask, expectSettled } = await stopped();
  const metadata = {
    name: 'c5744f42.hpsys.ibm.ie.com',
    namespace: 'composable-resource-operator-system',
  };
  await cluster.lab.apply(namespace(metadata.namespace));
  const hold = (leaseDurationSeconds) =>
    cluster.lab.apply({
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata,
      spec: {
        holderIdentity: 'operator-0',
        leaseDurationSeconds,
        renewTime: microTime(Date.now()),
      },
    });
  await hold(600);
  onTestFinished(() => hold(1));
  const status = { state: 'Detaching', ...attachByHand(fabric, node) };
  const leaving = await leaveResource(cluster, node, { status, isDeleted: true });
  await controller.start({
    metricsSecure: false,
    zapLogLevel: 'info',
    enableHttp2: false,
    leaderElect: true,
  });
  await ask(1);

  await cluster.expectEvent(
    name,
    "UpstreamActive: CoHDI's operator \\(operator-0\\) holds the Lease",
  );
  await cluster.afterFullPass(status.device_id);
  expect(await controller.metric('gpuwarden_upstream_operator_active')).toBe(1);
  expect((await cluster.get('requests', name)).status).toEqual({
    state: '',
    error: expect.stringContaining('stop the operator'),
  });
  expect([changes(), (await cluster.get('resources', leaving)).status]).toEqual([[], status]);
  expect(controller.process.output()).toContain('--zap-log-level');

  await hold(1);
  await expectSettled(1);
  expect(await controller.metric('gpuwarden_upstream_operator_active')).toBe(0);
});
