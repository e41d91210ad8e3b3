import assert from 'node:assert/strict';
import {
  COMPOSABILITY_REQUESTS,
  COMPOSABLE_RESOURCES,
} from '../../model/resources/composability.ts';
import { findCondition } from '../../model/resources/metadata.ts';
import { firingAlerts, queryPrometheus } from '../prometheus.ts';
import {
  NEIGHBOUR,
  noRulesLeft,
  REQUEST,
  resize,
  short,
  startPod,
  type DemoGpus,
  type Say,
} from './shared-steps.ts';
import type { DemoCluster } from './demo-cluster.ts';

const SUCCESSOR = 'train-c';

/** Waits until the request has this many GPUs and no other, and returns their UUIDs. */
async function settleOn(demo: DemoCluster, size: number): Promise<string[]> {
  const { lab, node } = demo;
  await demo.until('the request to be ready', async () => {
    const status = (await lab.client.get(COMPOSABILITY_REQUESTS, { name: REQUEST }))?.status;
    return (
      status?.scalarResource?.size === size && findCondition(status, 'Ready')?.status === 'True'
    );
  });
  await noRulesLeft(demo);
  return lab.fabric.pool.attachedTo(node.machine).map(({ card }) => card.uuid);
}

export async function attachTwoGpus(demo: DemoCluster, say: Say): Promise<DemoGpus> {
  await resize(demo, 2);
  say(`ComposabilityRequest ${REQUEST} asks the fabric manager for 2 GPUs on ${demo.node.name}`);
  const [faulty = '', bystander = ''] = await settleOn(demo, 2);
  say(`${short(faulty)} and ${short(bystander)} are attached, checked and Online`);

  for (const uuid of [faulty, bystander])
    demo.node.host.setReading(uuid, 'nvlinks', '1'.repeat(18));
  return { faulty, bystander };
}

export async function detachPastHolder(
  demo: DemoCluster,
  { faulty, bystander }: DemoGpus,
  say: Say,
): Promise<void> {
  const { lab, node, controller } = demo;
  const holder = node.host.startProcess(faulty, { command: 'stray-notebook' });
  await resize(demo, 1);
  say('The request shrinks to 1 GPU: the idle one starts to detach');

  const step = 'WaitForHolders';
  const namesBoth = (text = '') => text.includes(step) && text.includes(`process ${holder.pid} `);
  const { metadata, status } = await demo.until('the status to name the process', async () =>
    (await lab.client.list(COMPOSABLE_RESOURCES)).find((resource) =>
      namesBoth(resource.status?.error),
    ),
  );
  await demo.until('an Event to name the process', async () =>
    (await demo.eventMessages('DetachBlocked')).some(namesBoth),
  );
  await demo.until('the metric to name the step', () =>
    controller.metric('gpuwarden_detach_start_timestamp_seconds', {
      resource: metadata.name,
      step,
    }),
  );
  assert.equal(lab.fabric.pool.attachedTo(node.machine).length, 2);
  say(
    `The detach is blocked. Status and Event say "${status?.error}"; the metric has step="${step}"`,
  );
  await followAlert(demo, holder.pid, say);

  await holder.stop();
  await demo.until(
    'the detach to finish',
    async () => !(await lab.client.get(COMPOSABLE_RESOURCES, metadata)),
  );
  assert.deepEqual(await demo.rules(), []);
  assert.deepEqual(
    lab.fabric.pool.attachedTo(node.machine).map(({ card }) => card.uuid),
    [bystander],
  );
  assert.deepEqual(lab.fabric.pool.surpriseRemovals, []);
  say(
    `Process ${holder.pid} exited: ${short(faulty)} is detached and back in the pool, and no rule is left`,
  );
}

/** As someone on call would, who has nothing but the alert. */
async function followAlert(demo: DemoCluster, pid: number | undefined, say: Say): Promise<void> {
  const { labels, annotations } = await demo.until('the alert to fire', async () =>
    (await firingAlerts(demo.prometheusUrl)).find(({ labels }) => labels.step === 'WaitForHolders'),
  );
  const { status_url: link = '' } = annotations;
  const [blocker] = /held by process \d+ \(.*?\)/.exec(await (await fetch(link)).text()) ?? [];
  assert.ok(blocker?.includes(`process ${pid} `), `${link} must name the process`);
  say(`Prometheus fires ${labels.alertname}. Its link, ${link}, says "${blocker}"`);
}

export async function loseFabricManager(
  demo: DemoCluster,
  { bystander }: DemoGpus,
  say: Say,
): Promise<void> {
  const rulesBefore = demo.ruleHistory.length;
  const fabricUpIs = (value: number) =>
    demo.until(
      `gpuwarden_fabric_up to be ${value}`,
      async () => (await queryPrometheus(demo.prometheusUrl, 'gpuwarden_fabric_up')) === value,
    );

  await demo.lab.fabric.stop();
  await fabricUpIs(0);
  say('The fabric manager is down: Prometheus shows gpuwarden_fabric_up 0');
  await demo.lab.fabric.start();
  await fabricUpIs(1);
  assert.equal(demo.ruleHistory.length, rulesBefore);
  assert.equal((await demo.gpu(bystander))?.health, 'Healthy');
  say(
    `It is back: gpuwarden_fabric_up 1. ${short(bystander)} was never disturbed, and ${NEIGHBOUR} still runs`,
  );
}

export async function swapLostGpu(
  demo: DemoCluster,
  { faulty, bystander }: DemoGpus,
  say: Say,
): Promise<void> {
  const { lab, node } = demo;
  await resize(demo, 2);
  assert.deepEqual(await settleOn(demo, 2), [faulty, bystander]);
  say(`The request grows to 2 GPUs again, and the fabric hands back ${short(faulty)}`);

  const changesBefore = lab.fabric.changes.length;
  node.host.logXid(faulty, 79);
  node.host.dropOffBus(faulty);
  await demo.until('the swap to start', async () =>
    (await demo.eventMessages('Swapping')).some((message) => message.includes(faulty)),
  );
  say(`Xid 79: ${short(faulty)} has fallen off the bus. It goes to Detaching, and stops counting`);

  await demo.until('the lost GPU to be returned', async () => (await demo.gpu(faulty))?.retiredAt);
  const [, replacement = ''] = await settleOn(demo, 2);
  const changes = lab.fabric.changes.slice(changesBefore).map(({ kind }) => kind);
  assert.deepEqual([changes, lab.fabric.pool.surpriseRemovals], [['attach', 'detach'], []]);
  await startPod(demo, SUCCESSOR, replacement);
  say(
    `Unasked, ${short(replacement)} was attached first and ${short(faulty)} then returned. ${SUCCESSOR} runs on the new GPU`,
  );
}
