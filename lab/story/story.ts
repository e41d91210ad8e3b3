import assert from 'node:assert/strict';
import {
  COMPOSABILITY_REQUESTS,
  COMPOSABLE_RESOURCES,
} from '../../model/resources/composability.ts';
import { composabilityRequest, gpuClaim, gpuPod } from '../cluster/manifests.ts';
import { FABRIC_MODEL } from '../fabrics/pool.ts';
import { queryPrometheus } from '../prometheus.ts';
import type { Stage } from './stage.ts';

const REQUEST = 'training';
const VICTIM = 'train-a';
const NEIGHBOUR = 'train-b';

type Say = (line: string) => void;

/** The GPU to which things happen, and the one beside it that must never notice. */
interface Cast {
  unlucky: string;
  bystander: string;
}

/** Plays the demo. A line is said only once the cluster has been seen to bear it out. */
export async function tellStory(
  stage: Stage,
  narrate: (act: number, line: string) => void,
): Promise<Cast> {
  const cast = await attachTwoGpus(stage, (line) => narrate(1, line));
  const acts = [catchFault, resetAndUndrain, taintForLeftover, detachPastHolder, loseFabricManager];
  for (const [index, act] of acts.entries()) {
    await act(stage, cast, (line) => narrate(index + 2, line));
    assert.ok(stage.isRunning(NEIGHBOUR), `${NEIGHBOUR} must keep running`);
  }
  return cast;
}

const short = (uuid: string) => uuid.slice(0, 12);

function resize({ lab, node }: Stage, size: number) {
  return lab.apply(
    composabilityRequest(REQUEST, {
      type: 'gpu',
      model: FABRIC_MODEL,
      size,
      target_node: node.name,
    }),
  );
}

async function noRulesLeft(stage: Stage): Promise<void> {
  await stage.until('all rules to go', async () => (await stage.rules()).length === 0);
}

async function attachTwoGpus(stage: Stage, say: Say): Promise<Cast> {
  const { lab, node } = stage;
  await resize(stage, 2);
  say(`ComposabilityRequest ${REQUEST} asks the fabric manager for 2 GPUs on ${node.name}`);
  await stage.until(
    'the request to run',
    async () =>
      (await lab.client.get(COMPOSABILITY_REQUESTS, { name: REQUEST }))?.status?.state ===
      'Running',
  );
  await noRulesLeft(stage);
  const [unlucky = '', bystander = ''] = lab.fabric.pool
    .attachedTo(node.machine)
    .map(({ card }) => card.uuid);
  say(`${short(unlucky)} and ${short(bystander)} are attached, checked and Online`);

  for (const [name, uuid] of [
    [VICTIM, unlucky],
    [NEIGHBOUR, bystander],
  ] as const) {
    await lab.apply(gpuClaim(name, uuid));
    await lab.apply(gpuPod(name));
  }
  await stage.until(
    'both pods to run',
    () => stage.isRunning(VICTIM) && stage.isRunning(NEIGHBOUR),
  );
  say(
    `The scheduler placed pod ${VICTIM} on ${short(unlucky)} and ${NEIGHBOUR} on ${short(bystander)}`,
  );
  return { unlucky, bystander };
}

async function catchFault(stage: Stage, { unlucky }: Cast, say: Say): Promise<void> {
  const { host, agent } = stage.node;
  const rulesBefore = stage.ruleHistory.length;
  host.logXid(unlucky, 13);
  await stage.until('Xid 13 to be counted', () =>
    agent.metric('gpuwarden_gpu_xid_total', { uuid: unlucky, code: '13' }),
  );
  const afterXid = await stage.until('the controller to see Xid 13', async () => {
    const status = await stage.gpu(unlucky);
    return status?.findings.some(({ xid }) => xid === 13) && status;
  });
  assert.deepEqual(
    [afterXid.health, afterXid.holds, stage.isRunning(VICTIM)],
    ['Healthy', [], true],
  );
  say(
    `Xid 13, an application's crash: gpuwarden_gpu_xid_total is 1, the GPU stays Healthy, ${VICTIM} runs on`,
  );

  host.logXid(unlucky, 48);
  host.setReading(unlucky, 'ecc.errors.uncorrected.volatile.total', '1');
  const rule = await stage.until('a NoExecute rule', () =>
    stage.ruleHistory.slice(rulesBefore).find(({ spec }) => spec.taint.effect === 'NoExecute'),
  );
  say(
    `Xid 48, a double-bit ECC error on ${short(unlucky)}: one NoExecute DeviceTaintRule on ${String(rule.spec.deviceSelector?.device)}`,
  );

  await stage.until(`${VICTIM} to be evicted`, () => !stage.pod(VICTIM));
  assert.equal(stage.disruptions.get(VICTIM), 'DeletionByDeviceTaintManager');
  assert.equal(
    new Set(stage.ruleHistory.slice(rulesBefore).map(({ metadata }) => metadata.uid)).size,
    1,
  );
  assert.ok(stage.isRunning(NEIGHBOUR));
  say(`Kubernetes evicted ${VICTIM}; its neighbour ${NEIGHBOUR} keeps running`);
}

async function resetAndUndrain(stage: Stage, { unlucky }: Cast, say: Say): Promise<void> {
  await stage.until('the reset', () =>
    stage.node.host.tree.smiCalls().includes(`--gpu-reset -i ${unlucky}`),
  );
  say(`The GPU is empty, so gpuwarden resets it`);
  await noRulesLeft(stage);
  const status = await stage.gpu(unlucky);
  assert.deepEqual([status?.health, status?.holds], ['Healthy', []]);
  say(`${short(unlucky)} passed its checks and is undrained: the rule is gone`);
}

async function taintForLeftover(stage: Stage, { unlucky }: Cast, say: Say): Promise<void> {
  const leftover = stage.node.host.startProcess(unlucky, { command: 'python3' });
  const rule = await stage.until('a rule for the process', async () => (await stage.rules())[0]);
  assert.deepEqual(
    [rule.spec.taint.value, rule.spec.taint.effect],
    ['LeftoverProcess', 'NoSchedule'],
  );
  say(
    `Leftover process ${leftover.pid} holds the idle ${short(unlucky)}: tainted NoSchedule, reason LeftoverProcess`,
  );
  await leftover.stop();
  await noRulesLeft(stage);
  say(`Process ${leftover.pid} exited: the GPU is undrained`);
}

async function detachPastHolder(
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
  await stage.until('Prometheus to see it', () =>
    queryPrometheus(
      stage.prometheusUrl,
      `gpuwarden_detach_start_timestamp_seconds{step="${step}"}`,
    ),
  );
  assert.equal(lab.fabric.pool.attachedTo(node.machine).length, 2);
  say(
    `The detach is blocked. Status and Event say "${status?.error}"; the metric has step="${step}"`,
  );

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

async function loseFabricManager(stage: Stage, { bystander }: Cast, say: Say): Promise<void> {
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
