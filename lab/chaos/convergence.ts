import { pause } from '../../adapters/timing.ts';
import { messageOf } from '../../model/errors.ts';
import { outstandingOrder } from '../../model/resources/gpu-node.ts';
import { MINUTE, SECOND } from '../../model/time.ts';
import { breachesAtRest } from '../invariants/invariants.ts';
import { statusesOf } from '../invariants/snapshot.ts';
import type { Testbed } from './testbed.ts';

/** Enough for a mute watch to be given up, and for the longest backoffs after that. */
const CONVERGENCE_MS = 3 * MINUTE;
const QUIET_MS = 3 * SECOND;
const POLL_MS = 500;

interface Expectation {
  /** The one GPU that is meant to stay held. */
  drained: string;
  unfinishedWork: () => string[];
}

/** Waits for the fleet to come to rest, and stay so. Gives what is still wrong if it does not. */
export async function awaitRest(testbed: Testbed, expectation: Expectation): Promise<string[]> {
  const deadline = performance.now() + CONVERGENCE_MS;
  let lastUnrestAt = performance.now();
  while (performance.now() - lastUnrestAt < QUIET_MS) {
    await pause(POLL_MS, testbed.signal);
    testbed.signal.throwIfAborted();
    const problems = await unrest(testbed, expectation).catch((error) => [messageOf(error)]);
    if (problems.length === 0) continue;
    lastUnrestAt = performance.now();
    if (lastUnrestAt > deadline) return problems.map((problem) => `no rest: ${problem}`);
  }
  return [];
}

async function unrest(
  testbed: Testbed,
  { drained, unfinishedWork }: Expectation,
): Promise<string[]> {
  if (!testbed.leader) return ['no controller leads'];
  const metrics = await testbed.leader.program.allSeries();
  const { snapshot, replicas, hardware } = testbed;
  const problems = [...breachesAtRest({ ...snapshot, metrics }), ...unfinishedWork()];
  for (const { name, isUp, link, program } of replicas) {
    if (!isUp || link.hasMuteWatches || !(await program.isReady()))
      problems.push(`${name} is not in step with the cluster`);
  }
  for (const [uuid, { reason }] of hardware.faults) problems.push(`${uuid} still has ${reason}`);
  for (const { uuid, health, holds, deferred, repair, retiredAt } of statusesOf(snapshot)) {
    if (retiredAt || uuid === drained) continue;
    const reasons = [...holds, ...deferred].map(({ reason }) => reason);
    if (health !== 'Healthy' || reasons.length > 0 || repair)
      problems.push(`${uuid} is ${[health, ...reasons, repair?.message ?? []].flat().join(', ')}`);
  }
  for (const order of snapshot.gpuNodes.flatMap((gpuNode) => outstandingOrder(gpuNode) ?? []))
    problems.push(`the order ${order.id} is outstanding`);
  return problems;
}
