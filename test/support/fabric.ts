import { expect, onTestFinished } from 'vitest';
import { composabilityRequest } from '../../lab/cluster/manifests.ts';
import { FABRIC_MODEL } from '../../lab/hardware/fabric-pool.ts';

/** A controller with the fabric, an empty node, and a request for that node. */
export async function fabricSetUp(cluster, { flags = {}, agent = {}, pool = 3 } = {}) {
  const { fabric } = cluster.lab;
  fabric.pool.gpus.length = 0;
  fabric.changes.length = 0;
  fabric.changeTimeMs = 50;
  const gpus = fabric.pool.add(pool);
  const controller = await cluster.startController(
    { schedulerSettle: '100ms', leftoverGrace: '1h', ...flags },
    { withFabric: true },
  );
  const node = await cluster.addNode({ gpus: 0, agent });
  const name = cluster.uniqueName('request');
  onTestFinished(async () => {
    await controller.stop();
    for (const kind of ['requests', 'resources']) {
      for (const { metadata } of await cluster.list(kind)) {
        await cluster.patch(kind, metadata.name, { metadata: { finalizers: null } });
        await cluster.delete(kind, metadata.name);
      }
    }
    expect(fabric.pool.surpriseRemovals).toEqual([]);
  });

  const attached = () => fabric.pool.attachedTo(node.machine).map(({ card }) => card.uuid);
  const statuses = async () => (await cluster.list('resources')).map(({ status }) => status);
  return {
    fabric,
    controller,
    node,
    name,
    attached,
    uuids: gpus.map(({ card }) => card.uuid),
    ask: (size, extra = {}) =>
      cluster.lab.apply(
        composabilityRequest(name, {
          type: 'gpu',
          model: FABRIC_MODEL,
          size,
          target_node: node.name,
          ...extra,
        }),
      ),
    expectResource: (expected) =>
      expect.poll(statuses).toContainEqual(expect.objectContaining(expected)),
    expectStep: (step, text = '') =>
      expect
        .poll(async () => (await statuses()).map((status) => status?.operation))
        .toContainEqual(expect.objectContaining({ step, message: expect.stringContaining(text) })),
    /** Kubernetes, the fabric and the host all agree on exactly this many GPUs. */
    async expectSettled(size) {
      await expect
        .poll(async () => (await statuses()).map((status) => status?.state))
        .toEqual(Array(size).fill('Online'));
      expect((await statuses()).map(({ device_id }) => device_id).sort()).toEqual(
        attached().sort(),
      );
      expect(node.host.tree.bound()).toHaveLength(size);
      await cluster.expectTaints(node, []);
    },
  };
}
