import { expect, onTestFinished } from 'vitest';
import { gpuClaim, gpuPod } from '../../lab/cluster/manifests.ts';
import { FABRIC_MODEL } from '../../lab/fabrics/pool.ts';
import { newGpuCard } from '../../lab/hardware/host-tree.ts';
import { fabricSetUp } from './fabric.ts';

export const PRODUCT = newGpuCard().model;
export const OWN = 'device.attributes["gpu.nvidia.com"]';

/** The part of a pod's spec that makes the scheduler choose this node where it can. */
export function preferring({ name }) {
  const preference = { matchFields: [{ key: 'metadata.name', operator: 'In', values: [name] }] };
  const preferredDuringSchedulingIgnoredDuringExecution = [{ weight: 100, preference }];
  return { affinity: { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution } } };
}

/** Keeps an attach to this node at its last step, until the returned function is called. */
export function stallPlugin({ plugin }) {
  let resume;
  const stall = new Promise((resolve) => (resume = resolve));
  plugin.beforeStart = () => stall;
  onTestFinished(() => resume());
  return resume;
}

/** A fabric with nodes that have no GPU, and a controller that offers its pool. */
export async function onDemandSetUp(cluster, options = {}) {
  const { nodes: count = 1, model = {}, flags = {}, isStarted = true, ...rest } = options;
  const onDemand = [{ model: FABRIC_MODEL, attributes: { productName: PRODUCT }, ...model }];
  // Before the fabric's own, so that it runs after the controller has stopped.
  onTestFinished(async () => {
    for (const { metadata, spec } of await cluster.list('slices'))
      if (!spec.nodeName) await cluster.delete('slices', metadata.name);
  });
  const setUp = await fabricSetUp(cluster, {
    ...rest,
    isStarted: false,
    flags: { onDemand: JSON.stringify(onDemand), ...flags },
  });
  const others = Array.from({ length: count - 1 }, () =>
    cluster.addNode({ gpus: 0, agent: { checkInterval: '2s' } }),
  );
  const nodes = [setUp.node, ...(await Promise.all(others))];
  if (isStarted) await setUp.controller.start();

  const offers = async () => (await cluster.list('slices')).filter(({ spec }) => !spec.nodeName);
  const allocationOf = async (claim) => (await cluster.get('claims', claim)).status.allocation;
  const placeholderNode = async (claim) => {
    const { devices, nodeSelector } = (await allocationOf(claim)) ?? {};
    if (!devices?.results.some(({ bindingConditions }) => bindingConditions)) return undefined;
    return nodeSelector.nodeSelectorTerms[0].matchFields[0].values[0];
  };
  return {
    ...setUp,
    nodes,
    offers,
    placeholderNode,
    attaches: () => setUp.changes().filter((kind) => kind === 'attach').length,
    expectOffered: (count) =>
      expect
        .poll(async () => (await offers()).flatMap(({ spec }) => spec.devices ?? []).length)
        .toBe(count),
    expectPlaceholder: (claim, node = undefined) =>
      expect.poll(() => placeholderNode(claim)).toEqual(node?.name ?? expect.any(String)),
    /** A pod and its claim, both of the name that this returns. */
    async submit({
      on = undefined,
      select = undefined,
      request = {},
      constraints = undefined,
      pod: spec = {},
    } = {}) {
      const name = cluster.uniqueName('pod');
      const claim = gpuClaim(name);
      const selectors = select && [{ cel: { expression: select } }];
      const [first] = claim.spec.devices.requests;
      if (request.firstAvailable) Object.assign(first, request, { exactly: undefined });
      else Object.assign(first.exactly, { selectors }, request);
      claim.spec.devices.constraints = constraints;
      await cluster.lab.apply(claim);
      const pod = gpuPod(name);
      Object.assign(pod.spec, { nodeSelector: on && { 'kubernetes.io/hostname': on.name } }, spec);
      await cluster.lab.apply(pod);
      onTestFinished(() => cluster.delete('pods', name, { gracePeriodSeconds: 0 }));
      return name;
    },
    /** It runs, on devices of its node's own slice. Returns their UUIDs. */
    async expectRuns(name, node = undefined) {
      await expect.poll(() => cluster.isRunning(name)).toBe(true);
      const { nodeName } = (await cluster.get('pods', name)).spec;
      if (node) expect(nodeName).toBe(node.name);
      const { results } = (await allocationOf(name)).devices;
      expect(results.map(({ pool }) => pool)).toEqual(results.map(() => nodeName));
      return cluster.lab.kubelet.machines.get(nodeName).plugin.uuidsOf(results);
    },
  };
}
