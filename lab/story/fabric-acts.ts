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
  VICTIM,
  type Cast,
  type Say,
} from './script.ts';
import type { Stage } from './stage.ts';

const SUCCESSOR = 'train-c';

/** Waits until the request has this many GPUs and no other, and returns their UUIDs. */
async function settleOn(stage: Stage, size: number): Promise<string[]> {
  const { lab, node } = stage;
  await stage.until('the request to be ready', async () => {
    const status = (await lab.client.get(COMPOSABILITY_REQUESTS, { name: REQUEST }))?.status;
    return (
      status?.scalarResource?.size === size && findCondition(status, 'Ready')?.status === 'True'
    );
  });
  await noRulesLeft(stage);
  return lab.fabric.pool.attachedTo(node.machine).map(({ card }) => card.uuid);
}

export async function attachTwoGpus(stage: Stage, say: Say): Promise<Cast> {
  await resize(stage, 2);
  say(`ComposabilityRequest ${REQUEST} asks the fabric manager for 2 GPUs on ${stage.node.name}`);
  const [unlucky = '', bystander = ''] = await settleOn(stage, 2);
  say(`${short(unlucky)} and ${short(bystander)} are attached, checked and Online`);

  for (const uuid of [unlucky, bystander]) stage.node.host.setReading(uuid, 'nvlinks', '111111');
  await Promise.all([startPod(stage, VICTIM, unlucky), startPod(stage, NEIGHBOUR, bystander)]);
  say(
    `The scheduler placed pod ${VICTIM} on ${short(unlucky)} and ${NEIGHBOUR} on ${short(bystander)}`,
  );
  return { unlucky, bystander };
}

export async function detachPastHolder(
  stage: Stage,
  { unlucky, bystander }: Cast,
  say: Say,
): Promise<void> {
  const { lab, node, controller } = stage;
  const holder = node.host.startProcess(unlucky, { command: 'stray-notebook' });
  await resize(stage, 1);
  say('The request shrinks to 1 GPU: the idle one starts to detach');

  const step = 'WaitForHolders';
  const namesBoth = (text = '') => text.includes(step) && text.includes(`process ${holder.pid} `);
  const { metadata, status } = await stage.until('the status to name the process', async () =>
    (await lab.client.list(COMPOSABLE_RESOURCES)).find((resource) =>
      namesBoth(resource.status?.error),
    ),
  );
  await stage.until('an Event to name the process', async () =>
    (await stage.eventMessages('DetachBlocked')).some(namesBoth),
  );
  await stage.until('the metric to name the step', () =>
    controller.metric('gpuwarden_detach_start_timestamp_seconds', {
      resource: metadata.name,
      step,
    }),
  );
  assert.equal(lab.fabric.pool.attachedTo(node.machine).length, 2);
  say(
    `The detach is blocked. Status and Event say "${status?.error}"; the metric has step="${step}"`,
  );
  await followAlert(stage, holder.pid, say);

  await holder.stop();
  await stage.until(
    'the detach to finish',
    async () => !(await lab.client.get(COMPOSABLE_RESOURCES, metadata)),
  );
  assert.deepEqual(await stage.rules(), []);
  assert.deepEqual(
    lab.fabric.pool.attachedTo(node.machine).map(({ card }) => card.uuid),
    [bystander],
  );
  assert.deepEqual(lab.fabric.pool.surpriseRemovals, []);
  say(
    `Process ${holder.pid} exited: ${short(unlucky)} is detached and back in the pool, and no rule is left`,
  );
}

/** As someone on call would, who has nothing but the alert. */
async function followAlert(stage: Stage, pid: number | undefined, say: Say): Promise<void> {
  const { labels, annotations } = await stage.until('the alert to fire', async () =>
    (await firingAlerts(stage.prometheusUrl)).find(
      ({ labels }) => labels.step === 'WaitForHolders',
    ),
  );
  const { status_url: link = '' } = annotations;
  const [blocker] = /held by process \d+ \(.*?\)/.exec(await (await fetch(link)).text()) ?? [];
  assert.ok(blocker?.includes(`process ${pid} `), `${link} must name the process`);
  say(`Prometheus fires ${labels.alertname}. Its link, ${link}, says "${blocker}"`);
}

export async function loseFabricManager(
  stage: Stage,
  { bystander }: Cast,
  say: Say,
): Promise<void> {
  const rulesBefore = stage.ruleHistory.length;
  const fabricUpIs = (value: number) =>
    stage.until(
      `gpuwarden_fabric_up to be ${value}`,
      async () => (await queryPrometheus(stage.prometheusUrl, 'gpuwarden_fabric_up')) === value,
    );

  await stage.lab.fabric.stop();
  await fabricUpIs(0);
  say('The fabric manager is down: Prometheus shows gpuwarden_fabric_up 0');
  await stage.lab.fabric.start();
  await fabricUpIs(1);
  assert.equal(stage.ruleHistory.length, rulesBefore);
  assert.equal((await stage.gpu(bystander))?.health, 'Healthy');
  say(
    `It is back: gpuwarden_fabric_up 1. ${short(bystander)} was never disturbed, and ${NEIGHBOUR} still runs`,
  );
}

export async function swapLostGpu(
  stage: Stage,
  { unlucky, bystander }: Cast,
  say: Say,
): Promise<void> {
  const { lab, node } = stage;
  await resize(stage, 2);
  assert.deepEqual(await settleOn(stage, 2), [unlucky, bystander]);
  say(`The request grows to 2 GPUs again, and the fabric hands back ${short(unlucky)}`);

  const changesBefore = lab.fabric.changes.length;
  node.host.logXid(unlucky, 79);
  node.host.dropOffBus(unlucky);
  await stage.until('the swap to start', async () =>
    (await stage.eventMessages('Swapping')).some((message) => message.includes(unlucky)),
  );
  say(`Xid 79: ${short(unlucky)} has fallen off the bus. It goes to Detaching, and stops counting`);

  await stage.until(
    'the lost GPU to be returned',
    async () => (await stage.gpu(unlucky))?.retiredAt,
  );
  const [, replacement = ''] = await settleOn(stage, 2);
  const changes = lab.fabric.changes.slice(changesBefore).map(({ kind }) => kind);
  assert.deepEqual([changes, lab.fabric.pool.surpriseRemovals], [['attach', 'detach'], []]);
  await startPod(stage, SUCCESSOR, replacement);
  say(
    `Unasked, ${short(replacement)} was attached first and ${short(unlucky)} then returned. ${SUCCESSOR} runs on the new GPU`,
  );
}
