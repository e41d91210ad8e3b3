import assert from 'node:assert/strict';
import { pause } from '../../adapters/timing.ts';
import { NEIGHBOUR, noRulesLeft, short, VICTIM, type Cast, type Say } from './script.ts';
import type { Stage } from './stage.ts';

const RETEST = 'burn-in';
const RETEST_MS = 1000;

async function addRetest({ lab }: Stage): Promise<void> {
  const image = `example.com/${RETEST}`;
  lab.kubelet.runtime.images.set(image, async () => {
    await pause(RETEST_MS);
    return { exitCode: 0, output: 'all sums are right\n' };
  });
  await lab.apply({
    apiVersion: 'gpuwarden.dev/v1alpha1',
    kind: 'ActiveCheck',
    metadata: { name: RETEST },
    spec: { image, runAfterCreation: false, runAfterRepair: true, reaction: 'Hold' },
  });
}

export async function catchFault(stage: Stage, { unlucky }: Cast, say: Say): Promise<void> {
  const { host, agent } = stage.node;
  await addRetest(stage);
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

export async function resetAndUndrain(stage: Stage, { unlucky }: Cast, say: Say): Promise<void> {
  await stage.until('the reset', () =>
    stage.node.host.tree.smiCalls().includes(`--gpu-reset -i ${unlucky}`),
  );
  say(`The GPU is empty, so gpuwarden resets it`);
  await noRulesLeft(stage);
  const status = await stage.gpu(unlucky);
  assert.deepEqual(
    [status?.health, status?.holds, status?.checks?.[0]?.result],
    ['Healthy', [], 'pass'],
  );
  say(`${short(unlucky)} passed the ActiveCheck ${RETEST} and is undrained: the rule is gone`);
}

export async function taintForLeftover(stage: Stage, { unlucky }: Cast, say: Say): Promise<void> {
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
