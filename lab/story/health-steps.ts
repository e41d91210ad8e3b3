import assert from 'node:assert/strict';
import { pause } from '../../adapters/timing.ts';
import {
  NEIGHBOUR,
  noRulesLeft,
  short,
  startPod,
  VICTIM,
  type DemoGpus,
  type Say,
} from './shared-steps.ts';
import type { DemoCluster } from './demo-cluster.ts';

const RETEST = 'burn-in';
const RETEST_MS = 1000;

async function addRetest({ lab }: DemoCluster): Promise<void> {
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

export async function catchFault(
  demo: DemoCluster,
  { faulty, bystander }: DemoGpus,
  say: Say,
): Promise<void> {
  await Promise.all([startPod(demo, VICTIM, faulty), startPod(demo, NEIGHBOUR, bystander)]);
  say(
    `The scheduler placed pod ${VICTIM} on ${short(faulty)} and ${NEIGHBOUR} on ${short(bystander)}`,
  );

  const { host, agent } = demo.node;
  await addRetest(demo);
  const rulesBefore = demo.ruleHistory.length;
  host.logXid(faulty, 13);
  await demo.until('Xid 13 to be counted', () =>
    agent.metric('gpuwarden_gpu_xid_total', { uuid: faulty, code: '13' }),
  );
  const afterXid = await demo.until('the controller to see Xid 13', async () => {
    const status = await demo.gpu(faulty);
    return status?.findings.some(({ xid }) => xid === 13) && status;
  });
  assert.deepEqual(
    [afterXid.health, afterXid.holds, demo.isRunning(VICTIM)],
    ['Healthy', [], true],
  );
  say(
    `Xid 13, an application's crash: gpuwarden_gpu_xid_total is 1, the GPU stays Healthy, ${VICTIM} runs on`,
  );

  host.logXid(faulty, 48);
  host.setReading(faulty, 'ecc.errors.uncorrected.volatile.total', '1');
  const rule = await demo.until('a NoExecute rule', () =>
    demo.ruleHistory.slice(rulesBefore).find(({ spec }) => spec.taint.effect === 'NoExecute'),
  );
  say(
    `Xid 48, a double-bit ECC error on ${short(faulty)}: one NoExecute DeviceTaintRule on ${String(rule.spec.deviceSelector?.device)}`,
  );

  await demo.until(`${VICTIM} to be evicted`, () => !demo.pod(VICTIM));
  assert.equal(demo.disruptions.get(VICTIM), 'DeletionByDeviceTaintManager');
  assert.equal(
    new Set(demo.ruleHistory.slice(rulesBefore).map(({ metadata }) => metadata.uid)).size,
    1,
  );
  assert.ok(demo.isRunning(NEIGHBOUR));
  say(`Kubernetes evicted ${VICTIM}; its neighbour ${NEIGHBOUR} keeps running`);
}

export async function resetAndUndrain(
  demo: DemoCluster,
  { faulty }: DemoGpus,
  say: Say,
): Promise<void> {
  await demo.until('the reset', () =>
    demo.node.host.tree.smiCalls().includes(`--gpu-reset -i ${faulty}`),
  );
  say(`The GPU is empty, so gpuwarden resets it`);
  await noRulesLeft(demo);
  const status = await demo.gpu(faulty);
  assert.deepEqual(
    [status?.health, status?.holds, status?.checks?.[0]?.result],
    ['Healthy', [], 'pass'],
  );
  say(`${short(faulty)} passed the ActiveCheck ${RETEST} and is undrained: the rule is gone`);
}

export async function taintForLeftover(
  demo: DemoCluster,
  { faulty }: DemoGpus,
  say: Say,
): Promise<void> {
  const leftover = demo.node.host.startProcess(faulty, { command: 'python3' });
  const rule = await demo.until('a rule for the process', async () => (await demo.rules())[0]);
  assert.deepEqual(
    [rule.spec.taint.value, rule.spec.taint.effect],
    ['LeftoverProcess', 'NoSchedule'],
  );
  say(
    `Leftover process ${leftover.pid} holds the idle ${short(faulty)}: tainted NoSchedule, reason LeftoverProcess`,
  );
  await leftover.stop();
  await noRulesLeft(demo);
  say(`Process ${leftover.pid} exited: the GPU is undrained`);
}
