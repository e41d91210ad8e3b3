import { expect, onTestFinished, test } from 'vitest';
import { Informer } from '../../adapters/kube/informer.ts';
import { COMPOSABLE_RESOURCES } from '../../model/resources/composability.ts';
import { TestCluster } from '../support/cluster.ts';
import { fabricSetUp } from '../support/fabric.ts';

const cluster = new TestCluster();

/** Kills and restarts a process whenever an operation reaches a step for the first time. */
function crashAtEachStep(victim) {
  const steps = new Set();
  const stopping = new AbortController();
  let restarts = Promise.resolve();
  const resources = new Informer(cluster.lab.client, COMPOSABLE_RESOURCES, cluster.lab.bench.log);
  resources.onChange((resource) => {
    const { step, call } = resource?.status?.operation ?? {};
    const moment = call ? `${step} in mid-call` : step;
    if (!step || steps.has(moment) || stopping.signal.aborted) return;
    steps.add(moment);
    victim.process.signal('SIGKILL');
    restarts = restarts.then(() => victim.start()).catch(() => victim.start());
  });
  void resources.run(stopping.signal);
  onTestFinished(async () => {
    stopping.abort();
    await restarts;
  });
  return steps;
}

test.each(['controller', 'agent'])(
  'with the %s killed along the way, a request gets exactly its GPUs',
  async (role) => {
    const { fabric, controller, node, uuids, ask, expectSettled } = await fabricSetUp(cluster, {
      flags: { fabricCallTimeout: '2s' },
    });
    fabric.changeTimeMs = 300;
    const steps = crashAtEachStep(role === 'agent' ? node.agent : controller);
    await ask(2);
    await expectSettled(2);
    await ask(0);
    await expectSettled(0);
    expect([...steps]).toEqual(
      expect.arrayContaining([
        'AttachOnFabric in mid-call',
        'Publish',
        'RemoveFromHost',
        'DetachFromFabric in mid-call',
        'Release',
      ]),
    );
    for (const uuid of uuids.slice(0, 2))
      expect(await cluster.gpu(uuid)).toMatchObject({ reason: 'Retired', faultTimes: [] });
  },
);
