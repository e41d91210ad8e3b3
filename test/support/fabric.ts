import { expect, onTestFinished } from 'vitest';
import { composabilityRequest } from '../../lab/cluster/manifests.ts';
import { FABRIC_MODEL } from '../../lab/fabrics/pool.ts';

export const FABRICS = ['FM', 'CM', 'NEC', 'Redfish', 'Sunfish'];

export const wanting = (size, extra = {}) => ({ type: 'gpu', model: FABRIC_MODEL, size, ...extra });

function describeProgress(status) {
  if (!status?.operation) return status?.state;
  const { step, message, failures = 0 } = status.operation;
  return `${step}: ${message} (${failures} failures; error: ${status.error ?? 'none'})`;
}

/** A new fabric, a node, a request for that node, and unless `isStarted` is false, a running controller. */
export async function fabricSetUp(cluster, options = {}) {
  const {
    kind = 'FM',
    flags = {},
    agent = {},
    pool = 3,
    builtIn = 0,
    labels,
    isStarted = true,
  } = options;
  const fabric = await cluster.lab.useFabric(kind);
  fabric.changeTimeMs = 50;
  const gpus = fabric.pool.add(pool);
  const controller = await cluster.lab.addController({
    withFabric: true,
    flags: { schedulerSettle: '100ms', leftoverGrace: '1h', ...flags },
  });
  const node = await cluster.addNode({
    gpus: builtIn,
    // Each reading starts a process, and these tests need few.
    agent: agent && { checkInterval: '2s', ...agent },
    labels,
  });
  const name = cluster.uniqueName('request');
  onTestFinished(async () => {
    await controller.stop();
    for (const kind of ['requests', 'resources', 'rules', 'gpus']) {
      for (const { metadata } of await cluster.list(kind)) {
        await cluster
          .patch(kind, metadata.name, { metadata: { finalizers: null } })
          .catch(() => {});
        await cluster.delete(kind, metadata.name);
      }
    }
    expect(fabric.pool.surpriseRemovals).toEqual([]);
  });
  if (isStarted) await controller.start();

  const attached = (to = node) => fabric.pool.attachedTo(to.machine).map(({ card }) => card.uuid);
  const statuses = async () => (await cluster.list('resources')).map(({ status }) => status);
  /** Waits until some resource's status matches, and returns that resource. */
  const expectResource = async (expected) => {
    let all;
    const matcher = expect.objectContaining(expected);
    await expect
      .poll(async () => (all = await cluster.list('resources')).map(({ status }) => status))
      .toContainEqual(matcher);
    return all.find(({ status }) => matcher.asymmetricMatch(status));
  };
  return {
    fabric,
    controller,
    node,
    name,
    attached,
    statuses,
    uuids: gpus.map(({ card }) => card.uuid),
    changes: () => fabric.changes.map(({ kind }) => kind),
    ask: (size, extra = {}) =>
      cluster.lab.apply(
        composabilityRequest(name, wanting(size, { target_node: node.name, ...extra })),
      ),
    /** The node's Ready condition. Kubernetes makes it Unknown when a kubelet falls silent. */
    setReady: (status) =>
      cluster.patch('nodes', `${node.name}/status`, {
        status: { conditions: [{ type: 'Ready', status }] },
      }),
    expectResource,
    expectError: (pattern) => expectResource({ error: expect.stringMatching(pattern) }),
    expectStep: (step, text = '') =>
      expectResource({
        operation: expect.objectContaining({ step, message: expect.stringContaining(text) }),
      }),
    /** Kubernetes, the fabric and the host all agree on exactly this many GPUs, and on which is which. */
    async expectSettled(size, patience = {}) {
      await expect
        .poll(async () => (await statuses()).map(describeProgress), patience)
        .toEqual(Array(size).fill('Online'));
      const recorded = (await statuses()).map(
        (status) => `${status.cdi_device_id.split('/').at(-1)} ${status.device_id}`,
      );
      const actual = fabric.pool
        .attachedTo(node.machine)
        .map(({ id, card }) => `${id} ${card.uuid}`);
      expect(recorded.sort()).toEqual(actual.sort());
      expect(node.host.tree.bound()).toHaveLength(size + builtIn);
      await cluster.expectTaints(node, []);
    },
  };
}

/** The same, with this many GPUs Online. */
export async function attachedGpus(cluster, count, options = {}) {
  const setUp = await fabricSetUp(cluster, options);
  await setUp.ask(count);
  await setUp.expectSettled(count);
  return setUp;
}
