import { expect, test } from 'vitest';
import { ShiftedClock } from '../../lab/clock/shifted-clock.ts';
import { DAY, HOUR } from '../../model/time.ts';
import { scratchFile } from '../support/cli.ts';
import { resetsOn, TestCluster } from '../support/cluster.ts';
import { fabricSetUp } from '../support/fabric.ts';

const cluster = new TestCluster();
const IN_SERVICE = { health: 'Healthy', holds: [] };

/** Starts the process anew, and gives a function that sets its clock this far ahead. */
async function withOwnClock(program, flags = {}) {
  const clock = new ShiftedClock(scratchFile(''));
  await program.start(flags, clock.variables);
  return async (ms) => {
    clock.shift(ms);
    await expect
      .poll(() => program.metric('gpuwarden_clock_offset_seconds'))
      .toBeCloseTo(ms / 1000, -1);
  };
}

test('a fault after a release is not taken for acknowledged on a node whose clock is behind', async () => {
  await cluster.startController({ resetting: 'none' });
  const node = await cluster.addNode({ gpus: 1 });
  const shift = await withOwnClock(node.agent);
  await cluster.release(node.uuids[0]);
  await shift(-HOUR);
  node.host.logXid(node.uuids[0], 48);
  await cluster.expectTaints(node, ['gpu-0 unhealthy=FatalXid:NoSchedule']);
});

test('a node whose clock is ahead takes its orders', async () => {
  await cluster.startController();
  const node = await cluster.addNode({ gpus: 1 });
  const shift = await withOwnClock(node.agent);
  await shift(HOUR);
  node.host.logXid(node.uuids[0], 48);
  await expect.poll(() => resetsOn(node)).toHaveLength(1);
  await cluster.expectGpu(node.uuids[0], IN_SERVICE);
});

test('a reset clears a fault that was logged before the clock went back', async () => {
  const node = await cluster.addNode({ gpus: 1 });
  const shift = await withOwnClock(node.agent);
  await shift(HOUR);
  node.host.logXid(node.uuids[0], 48);
  await cluster.expectReasons(node, [['FatalXid']]);
  await shift(0);
  await cluster.startController();
  await expect.poll(() => resetsOn(node)).toHaveLength(1);
  await cluster.expectGpu(node.uuids[0], IN_SERVICE);
});

test('a jump ahead does not open the brake on evictions', async () => {
  const controller = await cluster.startController();
  const shift = await withOwnClock(controller, { evictionNodes: 1, resetting: 'none' });
  const [first, second] = [await cluster.addNode(), await cluster.addNode()];
  const victim = await cluster.runPod(first.uuids[0]);
  const spared = await cluster.runPod(second.uuids[0]);
  first.host.logXid(first.uuids[0], 48);
  await cluster.expectGone(victim);
  await shift(DAY);
  second.host.logXid(second.uuids[0], 48);
  await cluster.expectGpu(second.uuids[0], { deferred: [{ cause: 'EvictionRate' }] });
  expect(await cluster.isRunning(spared)).toBe(true);
});

test('a jump ahead does not cut short the wait for an unclear call', async () => {
  const { fabric, controller, changes, ask, expectStep } = await fabricSetUp(cluster);
  const shift = await withOwnClock(controller);
  fabric.mishaps.push('requestLost');
  await ask(1);
  await expectStep('AttachOnFabric', 'is not repeated until');
  await shift(HOUR);
  let readings = 0;
  fabric.intercept = ({ path }) => void (readings += Number(path.includes('/machines/')));
  await expect.poll(() => readings).toBeGreaterThan(10);
  expect(changes()).toEqual(['attach']);
});

test('a retry is not put off by a clock that was ahead when the call failed', async () => {
  const { fabric, controller, ask, expectError, expectSettled } = await fabricSetUp(cluster, {
    flags: { retryDelay: '3s' },
  });
  const shift = await withOwnClock(controller);
  await shift(DAY);
  fabric.mishaps.push('changeFails');
  await ask(1);
  await expectError('did not respond');
  await shift(0);
  await expectSettled(1);
});
