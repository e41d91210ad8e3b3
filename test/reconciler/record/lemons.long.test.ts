// Earlier faults are made-up incidents, which a controller finds when it starts. The last is live.
import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { gpuClaim, gpuPod } from '../../../lab/cluster/manifests.ts';
import { newGpuCard } from '../../../lab/hardware/host-tree.ts';
import { incidentManifest, madeUpIncident } from '../../../lab/made-up-incidents.ts';
import { DAY, HOUR, isoTime, MINUTE, SECOND } from '../../../model/time.ts';
import { startProxy } from '../../support/api-proxy.ts';
import { gpuwarden } from '../../support/cli.ts';
import { PATHS, TestCluster } from '../../support/cluster.ts';

const cluster = new TestCluster();
const LABEL = 'gpuwarden.dev/lemon';
const RULE = { lemonFaults: 2, lemonWindow: '14d', lemonDuration: '7d', schedulerSettle: '100ms' };

const run = async (...args) =>
  (await gpuwarden(args, { env: { KUBECONFIG: cluster.lab.cluster.kubeconfig }, reject: true }))
    .stdout;
const labelOf = async ({ name }) => (await cluster.get('nodes', name)).metadata.labels?.[LABEL];
const expectLabel = (node, value) => expect.poll(() => labelOf(node)).toBe(value);
const expectJudged = (controller, nodes) =>
  expect
    .poll(async () => [
      await controller.metric('gpuwarden_lemon_nodes'),
      await controller.metric('gpuwarden_queue_depth', { queue: 'lemons' }),
    ])
    .toEqual([nodes, 0]);

async function pastFault(node, uuid, ago, changes = {}) {
  const name = cluster.uniqueName('past');
  const spec = { ...madeUpIncident({ node: node.name, uuid }, Date.now() - ago), ...changes };
  await cluster.call('POST', PATHS.incidents, incidentManifest(name, spec));
  // The controller reads them from the API server's cache.
  await expect
    .poll(() => cluster.call('GET', `${PATHS.incidents}/${name}?resourceVersion=0`))
    .toBeDefined();
  return name;
}

async function registerAgain(node) {
  await node.agent.stop();
  await cluster.delete('nodes', node.name);
  await cluster.delete('gpuNodes', node.name);
  await cluster.expectGpu(node.uuids[0], { reason: 'Retired' });
  await cluster.lab.register(node.name, node.machine);
  await node.plugin.start();
  await node.agent.start();
  await cluster.expectGpu(node.uuids[0], { health: 'Healthy' });
}

async function startPod(uuid, affinity = undefined) {
  const name = cluster.uniqueName('job');
  await cluster.lab.apply(gpuClaim(name, uuid));
  const pod = gpuPod(name);
  await cluster.lab.apply({ ...pod, spec: { ...pod.spec, affinity } });
  onTestFinished(() => cluster.delete('pods', name, { gracePeriodSeconds: 0 }));
  return name;
}

test('a second fault makes a lemon, which is shown, avoided, kept, and cleared for good', async () => {
  const node = await cluster.addNode();
  const [first, second] = node.uuids;
  const earlier = await pastFault(node, first, 3 * DAY);
  const controller = await cluster.startController(RULE);
  await cluster.expectGpu(second, { health: 'Healthy' });
  await expectJudged(controller, 0);
  expect(await labelOf(node)).toBeUndefined();

  node.host.logXid(second, 95);
  await expectLabel(node, 'true');
  await cluster.expectEvent(node.name, /^Lemon: The node keeps failing \(FatalXid, FatalXid\)/);
  await cluster.expectIncidents(node, [{}, { outcome: 'Reset' }]);
  const { startedAt, endedAt } = (await cluster.incidentsOn(node))[1];
  const until = isoTime(Date.parse(endedAt) + 7 * DAY);
  const lemons = [{ node: node.name, until, faults: [{ incident: earlier }, { at: startedAt }] }];
  await expect
    .poll(async () => JSON.parse(await run('status', '-o', 'json')).lemons)
    .toMatchObject(lemons);
  expect(JSON.parse(await run('report', '-o', 'json')).lemons).toMatchObject(lemons);
  expect(
    await controller.metric('gpuwarden_lemon_fault_timestamp_seconds', { node: node.name }),
  ).toBe(Date.parse(startedAt) / SECOND);
  const row = new RegExp(
    `Lemons.*\n.*\n +${node.name} +FatalXid, FatalXid +${startedAt} +${until}`,
  );
  expect(await run('status')).toMatch(row);
  expect(await run('report')).toMatch(row);
  const explained = await run('explain', node.name);
  expect(explained).toMatch(new RegExp(`${node.name} is a lemon[^]*${earlier}[^]*Until +${until}`));
  for (const [path, text] of [
    ['', '<h2>Lemons</h2>'],
    ['report', '<h2>Lemons now</h2>'],
    [`explain/node/${node.name}`, 'is a lemon'],
  ])
    expect(await (await fetch(`http://${controller.metricsAddress}/${path}`)).text()).toContain(
      text,
    );

  // Only a pod with the guide's affinity keeps off it.
  const [, example] = /```yaml\n([^]*?)```/.exec(readFileSync('docs/guides/lemons.md', 'utf8'));
  const choosy = await startPod(first, parse(example).affinity);
  await cluster.runPod(second);
  await expect
    .poll(async () => (await cluster.get('pods', choosy)).status.conditions)
    .toMatchObject([{ reason: 'Unschedulable', message: expect.stringContaining('affinity') }]);
  expect([await cluster.taints(node), await cluster.cordon(node)]).toEqual([[], 'none']);

  const writes = await cluster.countWrites('nodes', node.name);
  await controller.start();
  await expectJudged(controller, 1);
  await cluster.afterFullPass(first);
  expect(writes()).toBe(0);
  await cluster.label(node, { [LABEL]: null });
  await expectLabel(node, 'true');

  const command = `label gpuincidents -l gpuwarden.dev/node=${node.name} ${LABEL}-cleared=true`;
  expect(explained).toContain(`kubectl ${command}`);
  await cluster.kubectl(command.split(' '));
  await expectLabel(node, undefined);
  await cluster.expectEvent(node.name, /^LemonEnded/);
  await expect.poll(() => cluster.isRunning(choosy)).toBe(true);
  await controller.start();
  await expectJudged(controller, 0);
  await cluster.afterFullPass(first);
  expect(await labelOf(node)).toBeUndefined();
});

test('in observe mode a lemon GPU marks each node that has it, also one that registers again', async () => {
  const card = newGpuCard();
  const node = await cluster.addNode({ cards: [newGpuCard(), card] });
  const next = await cluster.addNode({ gpus: 1 });
  for (const days of [4, 2]) await pastFault(node, card.uuid, days * DAY);
  await cluster.startController({ ...RULE, mode: 'observe' });
  await expectLabel(node, 'true');
  expect(await run('explain', card.uuid)).toContain(`${card.uuid.slice(0, 12)} is a lemon`);
  await registerAgain(node);
  await expectLabel(node, 'true');

  node.host.tree.unplug(node.host.gpu(card.uuid).pciAddress);
  await node.host.reboot();
  next.host.tree.plug(card);
  await next.host.reboot();
  // A GPU moves only once the ResourceSlices say so too.
  for (const { plugin } of [node, next]) await plugin.start();
  await cluster.expectGpu(card.uuid, { node: next.name });
  await expectLabel(next, 'true');
  await expectLabel(node, undefined);
});

test('a label ends with time, and a cause that three nodes turn out to share takes it back', async () => {
  const [expiring, node, other] = await Promise.all(
    [1, 1, 1].map((gpus) => cluster.addNode({ gpus })),
  );
  await pastFault(expiring, expiring.uuids[0], 9 * DAY);
  await pastFault(node, node.uuids[0], 5 * DAY);
  await pastFault({ name: 'gone' }, newGpuCard().uuid, 5 * MINUTE, { reason: 'RemapFailure' });
  await cluster.startController({ ...RULE, lemonDuration: '3s', mode: 'observe' });
  expiring.host.setReading(expiring.uuids[0], 'remapped_rows.pending', 'Yes');
  node.host.setReading(node.uuids[0], 'remapped_rows.failure', 'Yes');
  await expectLabel(expiring, 'true');
  await expectLabel(node, 'true');
  expect(await run('explain', node.name)).toContain('not known while its incident is open');

  expiring.host.setReading(expiring.uuids[0], 'remapped_rows.pending', 'No');
  await expectLabel(expiring, undefined);
  const { endedAt } = (await cluster.incidentsOn(expiring))[1];
  expect(Date.now()).toBeGreaterThanOrEqual(Date.parse(endedAt) + 3 * SECOND);

  expect(await labelOf(node)).toBe('true');
  other.host.setReading(other.uuids[0], 'remapped_rows.failure', 'Yes');
  await expectLabel(node, undefined);
});

test('a refused label holds up no taint and no alert, is written later, and goes with `cleanup`', async () => {
  const node = await cluster.addNode({ gpus: 1 });
  const [uuid] = node.uuids;
  await pastFault(node, uuid, 6 * HOUR);
  const proxy = await startProxy(cluster.lab);
  let refusals = 0;
  proxy.intercept = ({ method, url }, response) => {
    if (method !== 'PATCH' || !new RegExp(`/v1/nodes/${node.name}($|\\?)`).test(url)) return false;
    refusals++;
    return Boolean(response.writeHead(403).end());
  };
  const kubeconfig = await proxy.kubeconfigFor('controller');
  const controller = await cluster.startController({ ...RULE, kubeconfig });
  const pod = await cluster.runPod(uuid);
  node.host.logXid(uuid, 95);
  await cluster.expectGone(pod);
  await cluster.expectIncidents(node, [{}, { outcome: 'Reset' }]);
  await expect.poll(() => refusals).toBeGreaterThan(0);
  expect(await controller.metric('gpuwarden_reconcile_failures_total', { queue: 'lemons' })).toBe(
    0,
  );
  expect(await controller.series('gpuwarden_lemon_fault_timestamp_seconds', { uuid })).toHaveLength(
    1,
  );
  expect(await labelOf(node)).toBeUndefined();
  proxy.intercept = () => false;
  // Any change of the Node saves the wait for the next resync.
  await cluster.label(node, { rack: 'a' });
  await expectLabel(node, 'true');

  await controller.stop();
  expect(await run('cleanup')).toContain(`Removed the label ${LABEL} of ${node.name}`);
  const { labels, annotations } = (await cluster.get('nodes', node.name)).metadata;
  expect(JSON.stringify({ labels, annotations })).not.toContain(LABEL);
});
