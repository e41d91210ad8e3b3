import { expect, test } from 'vitest';
import { composabilityRequest } from '../../lab/cluster/manifests.ts';
import { FABRIC_MODEL } from '../../lab/fabrics/pool.ts';
import { PATHS, TestCluster } from '../support/cluster.ts';
import { attachedGpus, fabricSetUp, wanting } from '../support/fabric.ts';

const cluster = new TestCluster();

const statusOf = async (name) => (await cluster.get('requests', name)).status;
const conditionOf = async (name, wanted) =>
  (await statusOf(name))?.conditions.find(({ type }) => type === wanted);
const expectConflict = (name, status, text = '') =>
  expect
    .poll(() => conditionOf(name, 'Conflict'))
    .toMatchObject({ status, message: expect.stringContaining(text) });
const create = (name, resource) => cluster.lab.apply(composabilityRequest(name, resource));

test("a manifest with every field of CoHDI's applies with kubectl", async () => {
  const { node, expectSettled } = await fabricSetUp(cluster);
  const input = `
apiVersion: cro.hpsys.ibm.ie.com/v1alpha1
kind: ComposabilityRequest
metadata:
  name: everything
spec:
  resource:
    type: gpu
    model: ${FABRIC_MODEL}
    size: 1
    allocation_policy: samenode
    target_node: ${node.name}
    force_detach: true
    other_spec: {milli_cpu: 1500, memory: 1024, ephemeral_storage: 1024, allowed_pod_number: 8}
`;
  await cluster.kubectl(['apply', '-f', '-'], { input });
  await cluster.kubectl([
    'wait',
    '--for=condition=Ready',
    'composabilityrequest/everything',
    '--timeout=45s',
  ]);
  await expectSettled(1);
});

test('dynamic-device-scaler can create, resize in mid-attach, annotate and shrink as it does with CoHDI', async () => {
  const { fabric, node, changes, attached, expectSettled } = await fabricSetUp(cluster, {
    pool: 5,
  });
  const request = composabilityRequest(undefined, wanting(1, { target_node: node.name }));
  const { metadata } = await cluster.call('POST', PATHS.requests, {
    ...request,
    metadata: { generateName: 'composability-' },
  });
  const resize = (value) =>
    cluster.lab.client.transport.json({
      method: 'PATCH',
      path: `${PATHS.requests}/${metadata.name}`,
      contentType: 'application/json-patch+json',
      body: [{ op: 'replace', path: '/spec/resource/size', value }],
    });
  fabric.changeTimeMs = 400;
  await expect.poll(changes).toHaveLength(1);
  await resize(5);
  await expect.poll(() => cluster.list('resources')).toHaveLength(5);
  await resize(3);
  await expectSettled(3);

  const resources = await cluster.list('resources');
  const slice = (await cluster.list('slices')).find(({ spec }) => spec.nodeName === node.name);
  const published = slice.spec.devices.map(({ attributes }) => attributes.uuid.string);
  expect(resources.map(({ status }) => status.device_id).sort()).toEqual(published.sort());
  expect(resources.map(({ spec }) => spec)).toMatchObject(
    Array(3).fill({ model: FABRIC_MODEL, target_node: node.name }),
  );

  const annotations = [
    { 'cohdi.io/last-used-time': '2026-03-01T00:00:00Z' },
    { 'cohdi.io/last-used-time': '2026-01-01T00:00:00Z' },
    { 'cohdi.io/last-used-time': '2026-06-01T00:00:00Z', 'cohdi.io/delete-device': 'true' },
  ];
  for (const [index, resource] of resources.entries())
    await cluster.patch('resources', resource.metadata.name, {
      metadata: { annotations: annotations[index] },
    });
  for (const gpu of fabric.pool.gpus) gpu.opStatus = '1';
  await expect
    .poll(async () => (await cluster.list('resources')).filter(({ status }) => status.error))
    .toHaveLength(3);
  for (const size of [2, 1]) {
    await resize(size);
    await expectSettled(size);
    expect(attached().sort()).toEqual(
      resources
        .slice(0, size)
        .map(({ status }) => status.device_id)
        .sort(),
    );
  }
  expect((await cluster.list('resources'))[0].metadata.annotations).toEqual(annotations[0]);
  await resize(0);
  await expectSettled(0);
  await expect
    .poll(() => statusOf(metadata.name))
    .toMatchObject({ state: 'Running', resources: {} });
});

test('of two requests for one node and model, made in one second, the second gets no device until the first has gone', async () => {
  const { node, changes, expectSettled } = await fabricSetUp(cluster);
  await create('z-first', wanting(1, { target_node: node.name }));
  await create('a-second', wanting(2, { target_node: node.name }));
  await expectConflict(
    'a-second',
    'True',
    `the older request z-first asks for gpu ${FABRIC_MODEL} on ${node.name} too`,
  );
  await expectConflict('z-first', 'False');
  await expectSettled(1);
  expect([changes(), (await statusOf('a-second')).resources]).toEqual([['attach'], {}]);

  await cluster.delete('requests', 'z-first');
  await expectConflict('a-second', 'False');
  await expectSettled(2);
});

test('of many requests for one node that come at once, just one is given a GPU', async () => {
  const { node, changes, expectSettled } = await fabricSetUp(cluster);
  const names = Array.from({ length: 12 }, (_, index) => `duplicate-${index}`);
  await Promise.all(names.map((name) => create(name, wanting(1, { target_node: node.name }))));
  const refused = async () => {
    const statuses = await Promise.all(names.map((name) => statusOf(name)));
    return statuses.filter((status) => status?.error?.includes('the older request')).length;
  };
  await expect.poll(refused).toBe(names.length - 1);
  await expectSettled(1);
  expect(changes()).toEqual(['attach']);
});

test('two differentnode requests conflict, as do two without a node, but not those for other models', async () => {
  await fabricSetUp(cluster, { agent: false });
  const spread = { allocation_policy: 'differentnode' };
  await create('spread-1', wanting(0, spread));
  await create('spread-2', wanting(0, spread));
  await create('loose-1', wanting(0, { model: 'A30' }));
  await create('loose-2', wanting(0, { model: 'A30' }));
  await create('unrelated', wanting(0, { ...spread, model: 'L40S' }));
  await expectConflict('spread-2', 'True', 'differentnode too');
  await expectConflict('loose-2', 'True', 'neither has a node');
  for (const name of ['spread-1', 'loose-1', 'unrelated']) await expectConflict(name, 'False');
});

test('a request that is edited into a conflict keeps its GPU', async () => {
  const { node, name, changes, ask, expectSettled } = await fabricSetUp(cluster);
  await create('older', wanting(0, { target_node: node.name, model: 'A30' }));
  await expectConflict('older', 'False');
  await ask(1);
  await expectSettled(1);
  await ask(2, { model: 'A30' });
  await expectConflict(name, 'True');
  await expectSettled(1);
  expect(changes()).toEqual(['attach']);
});

test('cxlmemory is Unsupported', async () => {
  const { name, ask } = await attachedGpus(cluster, 0, { agent: false });
  await ask(1, { type: 'cxlmemory' });
  await expect
    .poll(() => conditionOf(name, 'Ready'))
    .toMatchObject({ status: 'False', reason: 'Unsupported' });
  expect(await cluster.list('resources')).toEqual([]);
});
