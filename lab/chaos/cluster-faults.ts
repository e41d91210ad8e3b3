// What befalls the API server, the fabric, a node, or all controllers at once.
import { hasStatus } from '../../adapters/kube/errors.ts';
import { pause } from '../../adapters/timing.ts';
import { NODES } from '../../model/resources/core.ts';
import { holdsInForce } from '../../model/resources/gpu.ts';
import { MINUTE, SECOND } from '../../model/time.ts';
import { AMD_NODE_LABEL } from '../cluster/manifests.ts';
import type { Mishap } from '../fabrics/simulator.ts';
import { isLasting, statusesOf, subjectOf } from '../invariants/snapshot.ts';
import type { FleetNode } from './hardware.ts';
import { inSeconds, someSeconds, whenUp, type InjectionContext } from './injection.ts';
import type { Mode } from './journal.ts';
import { AMD_NODE, NODE_NAMES, type Testbed } from './testbed.ts';
import type { Random } from './random.ts';
import { FABRIC_CALL_TIMEOUT_MS, PROBE_TIMEOUT_MS } from './settings.ts';

const MISHAPS: Mishap[] = ['requestLost', 'replyLost', 'gatewayError', 'changeFails'];
/** The third has a person's cordon, which would go with it. */
const RECREATED_NODES = [NODE_NAMES[0], NODE_NAMES[1], AMD_NODE];

export function restartApiServer({ testbed, random, report }: InjectionContext): Promise<void> {
  return testbed.turns.add(async () => {
    const ms = someSeconds(random, 0, 3);
    const { cluster } = testbed.lab;
    const company = testbed.apiServerAlone
      ? 'alone'
      : 'with the scheduler and the controller manager';
    report(`after ${inSeconds(ms)}, ${company}`);
    await cluster.stopApiServer();
    await pause(ms, testbed.signal);
    await (testbed.apiServerAlone ? cluster.startApiServer() : cluster.restart());
  });
}

export async function slowFabric({ testbed, random, report }: InjectionContext): Promise<void> {
  const { fabricTap, lab } = testbed;
  const usualMs = lab.fabric.changeTimeMs;
  const ms = someSeconds(random, 12, 20);
  // Well within the time for which gpuwarden expects that an unclear call may still take effect.
  fabricTap.transitMs = random.between(SECOND, FABRIC_CALL_TIMEOUT_MS / 2);
  lab.fabric.changeTimeMs = someSeconds(random, 1, 6);
  const changeMs = fabricTap.transitMs + lab.fabric.changeTimeMs;
  report(`a change takes ${inSeconds(changeMs)}, for ${inSeconds(ms)}`);
  await pause(ms, testbed.signal);
  fabricTap.transitMs = 0;
  lab.fabric.changeTimeMs = usualMs;
}

export async function flapFabric({ testbed, random, report }: InjectionContext): Promise<void> {
  const { fabricTap, lab } = testbed;
  const mishaps = [random.pick(MISHAPS), random.pick(MISHAPS)];
  const flaps = random.between(3, 5);
  report(`down ${flaps} times, its tokens void, then ${mishaps.join(' and ')}`);
  lab.fabric.mishaps.splice(0, Infinity, ...mishaps);
  lab.fabric.tokens.clear();
  for (let turn = 0; turn < 2 * flaps; turn++) {
    fabricTap.isDown = !fabricTap.isDown;
    await pause(random.between(500, 2500), testbed.signal);
  }
}

export async function hangSmi({ testbed, random, report }: InjectionContext): Promise<void> {
  const { name, host } = random.pick(testbed.nodes);
  const hang = random.pick(['killable', 'unkillable'] as const);
  const ms = 2 * PROBE_TIMEOUT_MS + someSeconds(random, 3, 8);
  report(`${name}, ${hang}, for ${inSeconds(ms)}`);
  host.tree.behaviour = { hang };
  await pause(ms, testbed.signal);
  host.tree.behaviour = {};
}

/** Kubernetes collects a deleted Node's pods after 40 s, so no outage may prolong its absence. */
export function recreateNode({ testbed, random, report }: InjectionContext): Promise<void> {
  const { lab, journal } = testbed;
  const candidates = random.shuffle(
    testbed.fleet.filter(({ name }) => RECREATED_NODES.includes(name)),
  );
  const held = statusesOf(testbed.snapshot).filter((status) =>
    holdsInForce(status).some(isLasting),
  );
  const hasHoldToLose = ({ name }: FleetNode) => held.some(({ node }) => node === name);
  const { name, machine, plugin } = candidates.find(hasHoldToLose) ?? random.pick(candidates);
  const agent = testbed.agents.slice(1).find((one) => one.name === `agent-${name}`);
  const restarted = random.oneIn(2) ? agent : undefined;
  const ms = someSeconds(random, 1, 8);
  const carryOut = (what: string, call: () => Promise<unknown>) =>
    testbed.until(what, () => call().then(() => true));
  return testbed.turns.add(async () => {
    const { metadata } = await testbed.until(name, () => journal.latest.get(NODES, name));
    report(`${name}, after ${inSeconds(ms)}, and its agent ${restarted ? 'restarts' : 'runs on'}`);
    await carryOut(`the deletion of ${name}`, () =>
      lab.client.delete(NODES, { name, uid: metadata.uid }),
    );
    if (restarted?.isUp) await restarted.kill();
    await carryOut(`the slice of ${name} to go`, () => plugin.stop());
    await pause(ms, testbed.signal);
    // A kubelet brings its own labels, and not those that gpuwarden had set.
    const labels: Record<string, string> = name === AMD_NODE ? { [AMD_NODE_LABEL]: 'true' } : {};
    const register = () => lab.register(name, machine, labels);
    await testbed.until(`${name} to register`, () =>
      register().then(
        () => true,
        (error) => hasStatus(error, 409),
      ),
    );
    await carryOut(`the slice of ${name}`, () => plugin.start());
  });
}

/** One ahead and one behind, until the next time: through restarts, and while the fleet settles. */
export async function skewClocks({ testbed, random, report }: InjectionContext): Promise<void> {
  const minutes = random.shuffle([random.between(3, 20), -random.between(3, 20)]);
  for (const [index, { clock }] of testbed.controllers.entries())
    clock.skew((minutes[index] ?? 0) * MINUTE);
  await testbed.until('the leader to notice its clock', async () => {
    const offset = await testbed.leader?.program.metric('gpuwarden_clock_offset_seconds');
    return Math.abs(offset ?? 0) * SECOND > MINUTE;
  });
  report(`${minutes.join(' and ')} minutes off`);
}

export async function observeForASpell({
  testbed,
  random,
  report,
}: InjectionContext): Promise<void> {
  const ms = someSeconds(random, 10, 20);
  await rollOut('observe', testbed, random);
  report(`for ${inSeconds(ms)}`);
  await testbed.until('observe mode to end all evictions by rule', () =>
    testbed.snapshot.rules.every(
      (rule) => !subjectOf(rule) || rule.spec.taint.effect !== 'NoExecute',
    ),
  );
  await pause(ms, testbed.signal);
  await rollOut('enforce', testbed, random);
}

/** One replica after the other, so that for a while the two differ. */
async function rollOut(mode: Mode, testbed: Testbed, random: Random): Promise<void> {
  for (const replica of random.shuffle(testbed.controllers)) {
    replica.nextMode = mode;
    await whenUp(testbed, replica);
    if (replica.mode !== mode) await replica.kill('SIGTERM');
    await testbed.until(`${replica.name} to ${mode}`, () => replica.isUp && replica.mode === mode);
  }
  await testbed.until(`a leader in ${mode} mode`, () => testbed.leader);
}
