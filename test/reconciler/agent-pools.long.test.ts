import { expect, onTestFinished, test } from 'vitest';
import { daemonSet, namespace } from '../../lab/cluster/manifests.ts';
import { VERSION } from '../../model/version.ts';
import { upgradedImage } from '../../reconciler/agent-pools/image.ts';
import { gpuwarden } from '../support/cli.ts';
import { TestCluster } from '../support/cluster.ts';

const cluster = new TestCluster();
const agentImage = 'example.com/gpuwarden:own';

async function addPool(name, spec = {}) {
  onTestFinished(async () => {
    await cluster.delete('pools', name);
    await cluster.delete('daemonSets', `gpuwarden-agent-${name}`);
  });
  await cluster.lab.apply({
    apiVersion: 'gpuwarden.dev/v1alpha1',
    kind: 'AgentPool',
    metadata: { name },
    spec,
  });
  const owned = () => cluster.get('daemonSets', `gpuwarden-agent-${name}`);
  return {
    owned,
    podSpec: () => expect.poll(async () => (await owned())?.spec.template.spec),
    status: () => expect.poll(async () => (await cluster.get('pools', name)).status),
    rolledOut: () =>
      cluster.kubectl(['-n', 'gpuwarden', 'rollout', 'status', `ds/gpuwarden-agent-${name}`]),
    change: (changes) => cluster.patch('pools', name, { spec: changes }),
    tamper: (changes) => cluster.patch('daemonSets', `gpuwarden-agent-${name}`, changes),
  };
}

const because = (reason, text) => ({
  conditions: [{ reason, message: expect.stringContaining(text) }],
});

test.each([
  ['gpuwarden:1.9.0', 'gpuwarden:1.10.0'],
  ['mirror:5000/team/agent:v0.2.1', 'mirror:5000/team/agent:v1.10.0'],
  ...[
    'a:1.10.0',
    'a:2.0.0',
    'a:latest',
    'a:1.2.0-rc1',
    'mirror:5000/a',
    'a',
    `a:1.0.0@sha256:${'1'.repeat(64)}`,
  ].map((image) => [image, image]),
])('under 1.10.0, %s runs as %s', (image, expected) => {
  expect(upgradedImage(image, '1.10.0')).toBe(expected);
});

test('a pool runs agents on its nodes, corrects drift, and takes its DaemonSet with it', async () => {
  await cluster.startController({ agentImage, mode: 'observe' });
  await cluster.addNode({ agent: false, labels: { 'kubernetes.io/os': 'linux', kind: 'a' } });
  await cluster.addNode({ agent: false, labels: { 'kubernetes.io/os': 'linux' } });
  const settings = {
    expectedGpus: 8,
    nodeOverrides: [{ nodeNames: ['small'], settings: { expectedGpus: 4 } }],
  };
  const tolerations = [{ key: 'gpu', operator: 'Exists' }];
  const pool = await addPool('a', {
    nodeSelector: { kind: 'a' },
    maxUnavailable: 3,
    tolerations,
    settings,
  });
  await pool
    .status()
    .toMatchObject({ desired: 1, ready: 1, image: agentImage, ...because('Ready', '1 of 1') });
  expect((await cluster.kubectl(['get', 'agentpools'])).stdout).toMatch(
    /DESIRED +READY[^]*a +1 +1 +1 +Ready/,
  );
  const { spec } = await pool.owned();
  expect(spec.updateStrategy.rollingUpdate.maxUnavailable).toBe(3);
  expect(spec.template.spec).toMatchObject({ tolerations });
  expect(JSON.parse(spec.template.metadata.annotations['gpuwarden.dev/settings'])).toEqual({
    mode: 'observe',
    ...settings,
  });

  const containers = [...spec.template.spec.containers, { name: 'stowaway', image: 'other' }];
  await pool.tamper({ spec: { template: { spec: { containers, nodeSelector: { extra: 'x' } } } } });
  await pool.podSpec().toEqual(spec.template.spec);
  // Deleted while Kubernetes creates its pod, it leaves a successor that gets none for minutes.
  await pool.rolledOut();
  await cluster.delete('daemonSets', 'gpuwarden-agent-a');
  await pool.podSpec().toEqual(spec.template.spec);

  await cluster.kubectl(['-n', 'gpuwarden', 'rollout', 'restart', 'daemonset/gpuwarden-agent-a']);
  await pool.change({ nodeSelector: null });
  await pool.status().toMatchObject({ desired: 2, ...because('Ready', '2 of 2') });
  expect((await pool.owned()).spec.template.metadata.annotations).toHaveProperty([
    'kubectl.kubernetes.io/restartedAt',
  ]);
  await cluster.delete('pools', 'a');
  await pool.podSpec().toBeUndefined();
});

test("a pool takes Kubernetes' selectors, as a map or as text", async () => {
  // The controller has to renew a CRD that takes only labels.
  const onlyLabels = { type: 'object', additionalProperties: { type: 'string' } };
  const path = '/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/nodeSelector';
  const patch = JSON.stringify([{ op: 'replace', path, value: onlyLabels }]);
  await cluster.kubectl(['patch', 'crd', 'agentpools.gpuwarden.dev', '--type=json', '-p', patch]);
  const explained = () =>
    cluster.kubectl(['explain', 'agentpools.spec']).then(({ stdout }) => stdout, String);
  await expect.poll(explained).toMatch(/nodeSelector\s+<map/);
  await cluster.startController({ agentImage });
  for (const labels of [{ size: '4' }, { size: '8' }, { size: '8', canary: '' }])
    await cluster.addNode({ agent: false, labels: { 'kubernetes.io/os': 'linux', ...labels } });
  await cluster.addNode({ agent: false, labels: { 'kubernetes.io/os': 'windows', size: '8' } });
  const matchExpressions = [{ key: 'size', operator: 'In', values: ['4', '8'] }];
  const pool = await addPool('sets', { nodeSelector: { matchExpressions } });
  await pool.status().toMatchObject({ desired: 3 });
  for (const [nodeSelector, desired] of [
    ['size in (4,8),!canary', 2],
    ['none', 0],
    [{ matchLabels: { canary: '' }, matchExpressions }, 1],
    ['size>4', 2],
  ]) {
    await pool.change({ nodeSelector });
    await pool.status().toMatchObject({ desired });
  }
});

test("a newer controller upgrades the agents and leaves the pool's spec, and a restart rolls nothing", async () => {
  const controller = await cluster.startController();
  const image = 'mirror:5000/team/gpuwarden:0.0.1';
  const pool = await addPool('old', { image });
  await pool.status().toMatchObject({ image: `mirror:5000/team/gpuwarden:${VERSION}` });
  expect(await cluster.get('pools', 'old')).toMatchObject({
    metadata: { generation: 1 },
    spec: { image },
  });
  await controller.stop();
  await cluster.patch('pools', 'old/status', { status: { desired: 99 } });
  await controller.start();
  await pool.status().toMatchObject({ desired: 0 });
  expect((await pool.owned()).metadata.generation).toBe(1);
});

test("a bad pool says why and leaves its agents running, and another's DaemonSet is left alone", async () => {
  await cluster.startController({ agentImage });
  const pool = await addPool('bad');
  await pool.status().toMatchObject(because('Ready', ''));
  for (const [change, text] of [
    [{ settings: { checkInterval: 'soon' } }, 'checkInterval (in spec.settings) is "soon"'],
    [{ settings: { checkInterval: null, hostRoot: '/' } }, 'may not set hostRoot'],
    [{ settings: null, maxUnavailable: 'many' }, 'maxUnavailable'],
    [{ maxUnavailable: null, nodeSelector: 'a in b' }, 'nodeSelector is "a in b"; allowed'],
  ]) {
    await pool.change(change);
    await pool.status().toMatchObject(because('Invalid', text));
  }
  expect((await pool.owned()).metadata.generation).toBe(1);
  await cluster.expectEvent('bad', /^Invalid/);

  await cluster.lab.apply(
    daemonSet('gpuwarden-agent-taken', 'gpuwarden', { labels: { by: 'hand' } }),
  );
  const taken = await addPool('taken', { nodeSelector: { no: 'node' } });
  await taken.status().toMatchObject(because('NotOwned', 'gpuwarden/gpuwarden-agent-taken'));
  expect((await taken.owned()).metadata.generation).toBe(1);
});

test('pools that overlap are reported, and the node still gets only one agent', async () => {
  await cluster.startController({ agentImage });
  const node = await cluster.addNode({ agent: false, labels: { rack: 'one' } });
  const first = await addPool('first', { nodeSelector: { rack: 'one' } });
  const second = await addPool('second', { nodeSelector: { row: 'two' } });
  await first.status().toMatchObject({ ready: 1, ...because('Ready', '') });
  await cluster.label(node, { row: 'two' });
  await first
    .status()
    .toMatchObject({ ready: 1, ...because('Overlap', `second also selects ${node.name}`) });
  await second.status().toMatchObject({ desired: 1, ready: 0, ...because('Overlap', 'first') });
  await expect
    .poll(async () => JSON.stringify(await cluster.list('checkPods')))
    .toContain('pod anti-affinity');
  await cluster.label(node, { rack: null });
  await second.status().toMatchObject({ ready: 1, ...because('Ready', '') });
});

test('agents can be put in another namespace, and the start names the rights that this takes', async () => {
  await cluster.lab.apply(namespace('nodes'));
  const flags = { agentImage, agentNamespace: 'nodes' };
  await expect(cluster.startController(flags)).rejects.toThrow(
    'gpuwarden rbac --namespace gpuwarden --agent-namespace nodes',
  );
  const { stdout } = await gpuwarden(['rbac', '--agent-namespace=nodes']);
  await cluster.kubectl(['apply', '-f', '-'], { input: stdout });
  await cluster.startController(flags);
  const pool = await addPool('apart');
  await pool.status().toMatchObject({ daemonSet: 'nodes/gpuwarden-agent-apart' });
});
