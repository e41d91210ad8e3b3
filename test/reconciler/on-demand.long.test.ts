// Attach on demand, on the real scheduler: how pods get their GPUs.
import { expect, onTestFinished, test } from 'vitest';
import { gpuClaim, gpuPod } from '../../lab/cluster/manifests.ts';
import { addCheck, PASS } from '../support/active-checks.ts';
import { TestCluster } from '../support/cluster.ts';
import { onDemandSetUp, OWN, preferring, PRODUCT, stallPlugin } from '../support/on-demand.ts';

const cluster = new TestCluster();
const NO_NODE_HAS_THE_CPU = {
  containers: [{ name: 'big', image: 'example.com/big', resources: { requests: { cpu: '65' } } }],
};

test('a pending pod gets a GPU from the pool, the next pod reuses it, and then it goes back', async () => {
  const { submit, expectRuns, expectOffered, attached, changes, nodes, offers } =
    await onDemandSetUp(cluster, { nodes: 2, flags: { onDemandIdle: '6s' } });
  await expectOffered(3);
  const first = await submit();
  const uuids = await expectRuns(first);
  expect(nodes.flatMap(attached)).toEqual(uuids);
  await cluster.expectEvent(first, /^AttachingGpu: 0 of 1 H100-PCIe are ready on node-/);
  await expectOffered(2);

  await cluster.delete('pods', first);
  await expectOffered(0);
  const second = await submit();
  expect(await expectRuns(second)).toEqual(uuids);
  await cluster.delete('pods', second);
  await expect.poll(() => cluster.list('requests')).toEqual([]);
  expect(changes()).toEqual(['attach', 'detach']);
  await expectOffered(3);
  expect((await offers())[0].spec.devices[0]).toMatchObject({
    attributes: { architecture: { string: 'Hopper' }, uuid: { string: '' } },
    capacity: { memory: { value: '80Gi' } },
  });
});

test.each(['CM', 'NEC', 'Redfish', 'Sunfish'])(
  "on %s, a claim as CoHDI's users write it gets a GPU, and gives it back",
  async (kind) => {
    const { submit, expectRuns, attached, expectSettled } = await onDemandSetUp(cluster, {
      kind,
      flags: { onDemandIdle: '0' },
    });
    const ofModel = `${OWN}.productName == "${PRODUCT}"`;
    const firstAvailable = [`${ofModel} && ${OWN}.uuid != ""`, ofModel].map((expression, n) => ({
      name: `choice-${n}`,
      deviceClassName: 'gpu.nvidia.com',
      selectors: [{ cel: { expression } }],
    }));
    const pod = await submit({ request: { firstAvailable } });
    expect(await expectRuns(pod)).toEqual(attached());
    await cluster.delete('pods', pod);
    await expectSettled(0);
  },
);

test('claims that worked before still work while the pool is on offer', async () => {
  const { submit, expectRuns, expectOffered, attaches, node, nodes } = await onDemandSetUp(
    cluster,
    { nodes: 2, builtIn: 3, model: { attributes: { productName: 'A model that no node has' } } },
  );
  await expectOffered(0);
  await submit({ pod: NO_NODE_HAS_THE_CPU });
  await expectOffered(3);

  // Each reads a name that the settings do not give the placeholders.
  const selectors = [
    `${OWN}.architecture == "Hopper"`,
    'device.capacity["gpu.nvidia.com"].memory.compareTo(quantity("40Gi")) > 0',
    `${OWN}.cudaComputeCapability.isGreaterThan(semver("8.0.0"))`,
  ];
  const pods = await Promise.all(selectors.map((select) => submit({ select })));
  for (const pod of pods) await expectRuns(pod, node);
  for (const pod of pods) await cluster.delete('pods', pod);
  for (const pod of pods) await cluster.expectGone(pod);
  await expectOffered(3);

  const greedy = await submit({ request: { allocationMode: 'All' }, pod: preferring(nodes[1]) });
  expect((await expectRuns(greedy, node)).sort()).toEqual(node.uuids.toSorted());
  expect(attaches()).toBe(0);
});

test('a pod that took a placeholder is sent to the idle GPU, and gets its own if it cannot run there', async () => {
  const setUp = await onDemandSetUp(cluster, { nodes: 2 });
  const { submit, expectRuns, expectOffered, expectPlaceholder, attaches, ask, nodes } = setUp;
  const [withGpu, without] = nodes;
  await ask(1);
  await setUp.expectSettled(1);
  await submit({ pod: NO_NODE_HAS_THE_CPU });
  await expectOffered(2);

  const pod = await submit({ pod: preferring(without) });
  await expectPlaceholder(pod, without);
  await expectRuns(pod, withGpu);
  expect(attaches()).toBe(1);
  await cluster.delete('pods', pod);
  await cluster.expectGone(pod);

  await cluster.patch('nodes', `${withGpu.name}/status`, { status: { allocatable: { cpu: '1' } } });
  const resources = { requests: { cpu: '2' }, claims: [{ name: 'gpu' }] };
  const large = await submit({ pod: { containers: [{ name: 'a', image: 'a', resources }] } });
  await cluster.expectEvent(large, `^AttachingGpu: ${withGpu.name} has a GPU for the pod`);
  await expectRuns(large, without);
  expect(attaches()).toBe(2);
});

test('of two pods for the last GPU, one gets it and the other is told why it waits', async () => {
  const { submit, expectRuns, expectPlaceholder, attaches, fabric } = await onDemandSetUp(cluster, {
    pool: 1,
  });
  const first = await submit();
  await expectPlaceholder(first);
  const rival = await submit();
  const why = /^NoGpuOnDemand: PoolEmpty: the pool has 0 free H100-PCIe, and the pod needs 1$/;
  await cluster.expectEvent(rival, why);
  const running = () => Promise.all([first, rival].map((pod) => cluster.isRunning(pod)));
  await expect.poll(running).toContain(true);
  const loser = (await cluster.isRunning(first)) ? rival : first;
  await cluster.expectEvent(loser, why);

  fabric.pool.add(1);
  await expectRuns(loser);
  expect(attaches()).toBe(2);
});

test('a pod gets all its GPUs at once, over two claims, and the idle one among them', async () => {
  const { submit, expectRuns, attached, changes, node } = await onDemandSetUp(cluster, {
    pool: 4,
    model: { maxPerNode: 3 },
  });
  const earlier = await submit();
  await expectRuns(earlier);
  await cluster.delete('pods', earlier);
  await cluster.expectGone(earlier);

  const second = cluster.uniqueName('claim');
  await cluster.lab.apply(gpuClaim(second));
  const name = cluster.nextNodeName.replace('node', 'pod');
  const resourceClaims = [name, second].map((claim, n) => ({
    name: n === 0 ? 'gpu' : 'more',
    resourceClaimName: claim,
  }));
  const pod = await submit({ request: { count: 2 }, pod: { resourceClaims } });
  await expectRuns(pod, node);
  expect(attached()).toHaveLength(3);
  const { results } = (await cluster.get('claims', second)).status.allocation.devices;
  expect(results).toMatchObject([{ pool: node.name }]);

  const next = await submit();
  await cluster.expectEvent(next, `NoRoom: no node can take it: ${node.name} has room for 0 more`);
  const huge = await submit({ request: { count: 4 } });
  await cluster.expectEvent(huge, 'TooManyGpus: the pod asks for 4 H100-PCIe, and maxPerNode is 3');
  expect(changes()).toEqual(['attach', 'attach', 'attach']);
});

test("an attach that outlasts the scheduler's wait keeps its pod", async () => {
  const { submit, expectRuns, expectPlaceholder, expectStep, attaches, nodes } =
    await onDemandSetUp(cluster, { nodes: 2 });
  const [slow, other] = nodes;
  const resume = stallPlugin(slow);
  await cluster.patch('nodes', other.name, { spec: { unschedulable: true } });
  const pod = await submit({ pod: preferring(other) });
  await expectStep('Publish');
  await cluster.patch('nodes', other.name, { spec: { unschedulable: null } });

  // The wait is fixed at 600 s, and counts from this time, which cannot be changed in place.
  const { status } = await cluster.get('claims', pod);
  status.allocation.allocationTimestamp = '2020-01-01T00:00:00Z';
  await cluster.patch('claims', `${pod}/status`, {
    status: { allocation: null, reservedFor: null },
  });
  await cluster.patch('claims', `${pod}/status`, { status });
  await cluster.expectEvent(pod, 'binding timeout');
  await expectPlaceholder(pod, other);
  await expectPlaceholder(pod, slow);
  resume();
  await expectRuns(pod, slow);
  expect(attaches()).toBe(1);
});

test('a new GPU passes the gate before its pod gets it, and a check does not keep it attached', async () => {
  const setUp = await onDemandSetUp(cluster, { flags: { onDemandIdle: '3s' } });
  const { submit, expectRuns, attaches, attached, expectSettled } = setUp;
  const gate = await addCheck(cluster, { requiredForAcceptance: true });
  await gate.expectStatus({ requiredSince: expect.any(String) });
  const pod = await submit();
  await gate.expectRuns(1);
  expect(await cluster.isRunning(pod)).toBe(false);
  gate.runs[0].end(PASS);
  expect(await expectRuns(pod)).toEqual(gate.tested());

  const endless = await addCheck(cluster);
  await cluster.delete('pods', pod);
  await endless.expectRuns(1);
  expect(endless.tested()).toEqual(attached());
  await expectSettled(0);
  expect(attaches()).toBe(1);
});

test('behind a gate, a new GPU is published only once the scheduler has had time for its rule', async () => {
  const { submit, node } = await onDemandSetUp(cluster, { flags: { schedulerSettle: '4s' } });
  const gate = await addCheck(cluster, { requiredForAcceptance: true });
  await gate.expectStatus({ requiredSince: expect.any(String) });
  let ruleAgeMs;
  node.plugin.beforeStart = async () => {
    const [rule] = await cluster.list('rules');
    ruleAgeMs ??= Date.now() - Date.parse(rule.metadata.creationTimestamp);
  };
  await submit();
  await gate.expectRuns(1);
  expect(ruleAgeMs).toBeGreaterThanOrEqual(4000);
});

test("a pod is told when each run of the gate's check ends in an error", async () => {
  const { submit } = await onDemandSetUp(cluster, { flags: { arrivalTimeout: '4s' } });
  const gate = await addCheck(
    cluster,
    { requiredForAcceptance: true, tool: 'cuda-samples' },
    () => ({ exitCode: 0, output: 'no verdict\n' }),
  );
  await gate.expectStatus({ requiredSince: expect.any(String) });
  const pod = await submit();
  await cluster.expectEvent(pod, /AttachFailed: no check gives a verdict on the new GPU/);
  expect(gate.runs.length).toBeGreaterThan(1);
});

test('a pod that asks for the extended resource gets a GPU too', async () => {
  const { attached, node } = await onDemandSetUp(cluster);
  const pod = gpuPod(cluster.uniqueName('pod'));
  pod.spec.resourceClaims = undefined;
  pod.spec.containers[0].resources = { limits: { 'nvidia.com/gpu': '1' } };
  await cluster.startPod(pod);
  onTestFinished(() => cluster.delete('pods', pod.metadata.name, { gracePeriodSeconds: 0 }));
  await cluster.expectGpu(attached()[0], {
    node: node.name,
    pods: [`default/${pod.metadata.name}`],
  });
});
