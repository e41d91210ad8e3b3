import { expect, test } from 'vitest';
import { sortResources } from '../../adapters/kubelet/resource-kinds.ts';
import { hasInitOnlyDevices, offersPluginGpus, usesClaim } from '../../model/resources/core.ts';
import { keepsPodsAway } from '../../model/resources/dra.ts';
import { Demand } from '../../reconciler/active-checks/demand.ts';
import { couldServe, requestsOf } from '../../reconciler/active-checks/device-fit.ts';
import { mayRunOn } from '../../reconciler/active-checks/node-fit.ts';
import { securityContextFor } from '../../reconciler/active-checks/pod-security.ts';
import { Store } from '../../adapters/kube/store.ts';
import { pause } from '../../adapters/timing.ts';
import { namesGpus } from '../../vendors/nvidia/host/device-ids.ts';
import { NVIDIA_PROFILE } from '../../vendors/nvidia/profile.ts';

const UUID = 'GPU-0a1b2c3d-0000-4000-8000-000000000001';
const nodeWith = (capacity) => ({ status: { capacity } });

test.each([
  ['example.com/a', UUID, true],
  ['example.com/a', `${UUID}::3`, true],
  ['example.com/a', UUID.replace('GPU', 'MIG'), true],
  ['example.com/a', `MIG-${UUID}/7/0`, true],
  ['example.com/a', 'nvidia3/vgpu1', true],
  ['nvidia.com/gpu', 'unheard-of', true],
  ['nvidia.com/hostdev', '0000:f1:00.2', false],
  ['nvidia.com/roce_gdr', '0', false],
  ['nvidia.com/gpudirect', 'mlx5_0', false],
  ['amd.com/gpu', 'gpu-0', false],
])('%s with the device %s is a GPU: %s', (resource, id, expected) => {
  expect(namesGpus(resource, [id])).toBe(expected);
});

test('a resource whose devices are not listed keeps its kind, and one that is not there yet gets none', () => {
  const node = nodeWith({
    cpu: '8',
    'a.io/was-gpu': '8',
    'nvidia.com/was-adapter': '0',
    'nvidia.com/no-device': '1',
    'nvidia.com/coming': '0',
    'nvidia.com/gpu': '8',
  });
  const last = { gpuResources: ['a.io/was-gpu'], otherResources: ['nvidia.com/was-adapter'] };
  expect(sortResources(node, new Map(), last, (name) => namesGpus(name, []))).toEqual({
    gpuResources: ['a.io/was-gpu', 'nvidia.com/gpu'],
    otherResources: ['nvidia.com/was-adapter', 'nvidia.com/no-device'],
  });
});

test("any of NVIDIA's resources counts until an agent has said otherwise", () => {
  const node = nodeWith({ 'nvidia.com/hostdev': '1', 'rdma/hca': '1' });
  const ofOlderAgent = { allocations: [], allocatable: [] };
  const reports = [undefined, ofOlderAgent, { otherResources: ['nvidia.com/hostdev'] }];
  expect(reports.map((report) => offersPluginGpus(node, report))).toEqual([true, true, false]);
});

test('only the effects NoSchedule and NoExecute keep pods away', () => {
  const effects = ['NoSchedule', 'NoExecute', 'None', 'Later', ''];
  expect(effects.filter((effect) => keepsPodsAway({ effect }))).toEqual(effects.slice(0, 2));
});

test.each([
  [1, 0, undefined, true],
  [2, 1, undefined, true],
  [1, 1, undefined, false],
  [1, 0, 'Always', false],
])(
  '%i GPUs at the start and %i later, restarting %s, are unlisted: %s',
  (first, later, restartPolicy, expected) => {
    const asking = (amount) => ({ resources: { limits: { 'a.io/gpu': String(amount) } } });
    const spec = {
      initContainers: [{ ...asking(first), restartPolicy }],
      containers: [asking(later)],
    };
    expect(hasInitOnlyDevices({ spec }, ['a.io/gpu'])).toBe(expected);
  },
);

test('a pod uses a claim that was made from its template', () => {
  const status = { resourceClaimStatuses: [{ resourceClaimName: 'made' }] };
  const pod = { spec: { resourceClaims: [{}] }, status };
  expect([usesClaim(pod, 'made'), usesClaim(pod, 'other')]).toEqual([true, false]);
});

const selectors = (expression) => [{ cel: { expression } }];
const gpu = (uuid) => ({
  name: uuid,
  attributes: { uuid: { string: uuid }, index: { int: 1 }, 'k8s.io/root': { string: 'pci0' } },
});
const OFFER = {
  driver: NVIDIA_PROFILE.draDriver,
  classes: new Map([
    ['gpu', selectors('device.driver == "gpu.nvidia.com"')],
    ['adapter', selectors('device.driver == "net" && device.attributes["net"].fast')],
  ]),
  taken: [gpu('a')],
  others: [gpu('b')],
};
const OWN = 'device.attributes["gpu.nvidia.com"]';

test.each([
  [{}, true],
  [{ deviceClassName: 'adapter' }, false],
  [{ deviceClassName: 'missing' }, false],
  [{ count: 2 }, true],
  [{ count: 3 }, false],
  [{ selectors: selectors(`${OWN}.uuid == "a" && ${OWN}.index < 2`) }, true],
  [{ selectors: selectors(`${OWN}.uuid == "b"`) }, false],
  [{ selectors: selectors('device.attributes["k8s.io"].root == "pci1"') }, false],
  [{ selectors: selectors(`"${'a'.repeat(60)}!".matches("^(a+)+$")`) }, false],
  [{ selectors: selectors('device.capacity["x"].memory.isGreaterThan(quantity("1Gi"))') }, true],
  [{ selectors: selectors(`${OWN}.?uuid.orValue("") == "b"`) }, true],
])('a run could serve the request %j: %s', (request, expected) => {
  expect(couldServe(OFFER, { deviceClassName: 'gpu', ...request })).toBe(expected);
});

test('a class that cannot be read may be any, and each alternative of a request counts', () => {
  expect(couldServe({ ...OFFER, classes: undefined }, { deviceClassName: 'adapter' })).toBe(true);
  const requests = [
    { firstAvailable: [{ count: 1 }, { count: 2 }] },
    { exactly: { adminAccess: true } },
    { count: 3 },
  ];
  expect(requestsOf({ spec: { devices: { requests } } }).map(({ count }) => count)).toEqual([
    1, 2, 3,
  ]);
});

const requiring = (...nodeSelectorTerms) => ({
  affinity: {
    nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
  },
});
const label = (operator, ...values) => ({ matchExpressions: [{ key: 'size', operator, values }] });

test.each([
  [{}, true],
  [{ tolerations: [] }, false],
  [{ tolerations: [{ key: 'team', value: 'web' }] }, false],
  [{ tolerations: [{ operator: 'Exists' }] }, true],
  [{ nodeSelector: { size: '4' } }, false],
  [requiring(label('In', '4'), label('Gt', '4')), true],
  [requiring(label('NotIn', '8'), label('DoesNotExist'), label('Lt', '8'), {}), false],
  [requiring({ matchFields: [{ key: 'metadata.name', operator: 'In', values: ['b'] }] }), false],
])('a pod with %j may run on the node: %s', (spec, expected) => {
  const taints = [
    { key: 'team', value: 'ml', effect: 'NoSchedule' },
    { key: 'old', effect: 'PreferNoSchedule' },
  ];
  const node = { metadata: { name: 'a', labels: { size: '8' } }, spec: { taints } };
  const tolerations = [{ key: 'team', value: 'ml' }];
  expect(mayRunOn({ spec: { tolerations, ...spec } }, node)).toBe(expected);
});

test.each([
  [[], false],
  [[{ key: 'node.kubernetes.io/unschedulable', operator: 'Exists' }], true],
])(
  'a pod that tolerates %j may run on a cordoned node that has no taint yet: %s',
  (tolerations, expected) => {
    const node = { metadata: { name: 'a' }, spec: { unschedulable: true } };
    expect(mayRunOn({ spec: { tolerations } }, node)).toBe(expected);
  },
);

test("a GPU's idle time starts when it comes on offer, and not at any later change", async () => {
  const view = { vendors: [NVIDIA_PROFILE], claims: new Store(), gpus: new Store() };
  const demand = new Demand(view);
  const status = { uuid: UUID, devices: [{ device: 'gpu-0' }], holds: [] };
  const isRestartedBy = async (changes) => {
    await pause(5);
    const before = performance.now();
    view.gpus.set(UUID, { status: { ...status, ...changes } });
    return demand.idleMs(status) <= performance.now() - before;
  };
  expect(await isRestartedBy({ holds: [{ owner: 'Attach' }] })).toBe(true);
  expect(await isRestartedBy({})).toBe(true);
  expect(await isRestartedBy({ model: 'H100' })).toBe(false);
});

test('OpenShift chooses the user, and a securityContext replaces that of the tool', () => {
  const metadata = { annotations: { 'openshift.io/sa.scc.uid-range': '1000680000/10000' } };
  expect(securityContextFor({ spec: {} }, { metadata })).toMatchObject({
    runAsNonRoot: true,
    runAsUser: undefined,
  });
  const spec = { tool: 'ib-write-bw', securityContext: {} };
  const context = securityContextFor({ spec, status: { keepsImageUser: true } }, undefined);
  expect([context.runAsUser, context.capabilities]).toEqual([65534, { drop: ['ALL'] }]);
});
