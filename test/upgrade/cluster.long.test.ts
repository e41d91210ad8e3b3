// One cluster through an upgrade, a rollback and another upgrade, with the real earlier release.
// Helm installs the CRDs, accounts and policies. The lab runs the processes that its pods would.
import { execa } from 'execa';
import { beforeAll, describe, expect, test } from 'vitest';
import { amdClaim } from '../../lab/cluster/amd-dra-plugin.ts';
import { gpuClaim, gpuPod } from '../../lab/cluster/manifests.ts';
import { ON_DEMAND_MODEL } from '../../lab/fabrics/pool.ts';
import { addCheck } from '../support/active-checks.ts';
import { reasonsOf } from '../support/cli.ts';
import { commandsFor } from '../support/cluster-commands.ts';
import { resetsOn, TestCluster } from '../support/cluster.ts';
import { fabricSetUp } from '../support/fabric.ts';
import { CHART, helm } from '../support/helm.ts';
import { stallPlugin } from '../support/on-demand.ts';
import { buildEarlierRelease, EARLIER, lacksEarlierRelease } from './earlier-release.ts';
import { shellOn, stepsUnder } from './guide.ts';
import { logService } from './service-log.ts';

const TODAY = { program: undefined, chart: CHART };
const AGENT = { checkInterval: '4s', holderScanInterval: '4s', agentLeaseDuration: '6s' };
const CONTROLLER = {
  ...{ budgetGpus: 100, evictionNodes: 100, repeatFaults: 20, bootGrace: '1s' },
  agentImage: 'example.com/gpuwarden',
};
const BROKEN_RAID =
  'Personalities : [raid0]\nmd0 : broken raid0 sdb[1] sda[0]\n      1000 blocks super 1.2 512k chunks\n\nunused devices: <none>\n';
const FATAL_PCIE_ERROR = 'PCIe Bus Error: severity=Uncorrectable (Fatal), type=Transaction Layer';
const STAND_IN = 'HardwareCheckFailed';
const [STOP, REWRITE, ROLL_BACK] = stepsUnder('Roll back');
const [, LIST_ON_DEMAND] = stepsUnder('Turn attach on demand off');

describe.skipIf(await lacksEarlierRelease())('with the earlier release', () => {
  beforeAll(buildEarlierRelease);
  const cluster = new TestCluster({ isBare: true });
  const { run } = commandsFor(cluster);

  const holdsOf = async (uuid) => (await cluster.gpu(uuid))?.holds.map(({ reason }) => reason);
  const expectHolds = (uuid, reasons) => expect.poll(() => holdsOf(uuid)).toEqual(reasons);
  const install = ({ chart }) => helm(['upgrade', '--install', 'gpuwarden', chart], cluster.lab);
  const runEarlier = (...args) =>
    execa(process.execPath, [EARLIER.program, ...args], {
      env: { KUBECONFIG: cluster.lab.cluster.kubeconfig },
      reject: false,
    });

  function start(role, { program }, flags = {}) {
    role.program = program;
    return role.start(flags);
  }

  async function runPodOn({ name: node }, claim) {
    await cluster.lab.apply(claim);
    const pod = gpuPod(claim.metadata.name);
    pod.spec.nodeSelector = { 'kubernetes.io/hostname': node };
    await cluster.startPod(pod);
    return pod.metadata.name;
  }

  /** Gives the GPU a fault, and returns with its reset under way. The function lets that end. */
  async function beginReset(node, uuid) {
    const before = resetsOn(node).length;
    node.host.tree.behaviour = { stallAfter: '--gpu-reset' };
    node.host.logXid(uuid, 119);
    await expect.poll(() => resetsOn(node).length).toBe(before + 1);
    await expectHolds(uuid, ['FatalXid']);
    return () => (node.host.tree.behaviour = {});
  }

  test('no hold is lost, and nothing else leaves service', { timeout: 600_000 }, async () => {
    await install(EARLIER);
    const serviceLog = logService(cluster.lab);
    const shell = shellOn(cluster.lab);
    const setUp = await fabricSetUp(cluster, { agent: false, isStarted: false, flags: CONTROLLER });
    const { controller, node: composed } = setUp;
    const main = await cluster.addNode({ gpus: 8, agent: false });
    const amd = await cluster.addNode({ vendor: 'AMD', agent: false });
    const nodes = [main, composed, amd];
    const startAgents = (release) =>
      Promise.all(nodes.map(({ agent }) => start(agent, release, AGENT)));
    const killAgents = () => Promise.all(nodes.map(({ agent }) => agent.stop('SIGKILL')));

    const [healthy, worn, drained, pending, repaired, newFault, spared, untested] = main.uuids;
    const [amdFaulty, amdHealthy] = amd.uuids;
    const gpus = {
      ...{ healthy, worn, drained, pending, repaired, newFault, spared, untested },
      ...{ amdFaulty, amdHealthy, attached: setUp.uuids[0], onDemand: setUp.uuids[1] },
    };
    const expected = {};
    const pods = [];
    /** Since the last call, only these GPUs have gone out or come back. No pod has been disturbed. */
    async function expectChanges(changes) {
      for (const [name, change] of Object.entries(changes))
        expected[name] = `${expected[name] ?? ''} ${change}`.trim();
      await cluster.afterFullPass(healthy);
      await expect.poll(() => serviceLog(gpus)).toEqual(expected);
      for (const pod of pods) expect([pod, await cluster.isRunning(pod)]).toEqual([pod, true]);
    }

    // The earlier release holds GPUs for a check, a person and an attach, and has begun a reset.
    // It sees neither the broken disks nor AMD's GPUs.
    main.host.tree.write('proc/mdstat', BROKEN_RAID);
    await Promise.all([start(controller, EARLIER), startAgents(EARLIER)]);
    for (const uuid of [healthy, pending, newFault, spared]) pods.push(await cluster.runPod(uuid));
    const busId = 'device.attributes["resource.kubernetes.io"].pciBusID';
    const onAmd = amdClaim('on-amd', `${busId} == "${amd.host.gpu(amdHealthy).pciAddress}"`);
    pods.push(await runPodOn(amd, onAmd));
    main.host.setReading(worn, 'remapped_rows.failure', 'Yes');
    main.host.setReading(pending, 'remapped_rows.pending', 'Yes');
    expect((await runEarlier('drain', drained, '--reason=new cable')).stderr).toBe('');
    await expectHolds(worn, ['RemapFailure']);
    await expectHolds(pending, ['RemapPending']);
    const publish = stallPlugin(composed);
    await setUp.ask(1);
    await setUp.expectStep('Publish');
    let endReset = await beginReset(main, repaired);
    await expectChanges({
      ...{ worn: 'out', drained: 'out', pending: 'out' },
      ...{ repaired: 'out', attached: 'out' },
    });
    const firstHolds = () =>
      Promise.all(
        [worn, drained, pending].map(async (uuid) =>
          (await cluster.gpu(uuid)).holds.map(({ owner, reason, since }) => [owner, reason, since]),
        ),
      );
    const heldAtFirst = await firstHolds();

    // Today's controller ends that reset and that attach with the earlier agents.
    await install(TODAY);
    await start(controller, TODAY);
    await expectChanges({});
    endReset();
    publish();
    await setUp.expectSettled(1);
    await expectChanges({ repaired: 'in', attached: 'in' });
    expect([resetsOn(main).length, setUp.changes()]).toEqual([1, ['attach']]);
    pods.push(await runPodOn(composed, gpuClaim('on-attached')));

    // It acts on an earlier agent's report, and that agent is replaced in mid-reset.
    const victim = await cluster.runPod(repaired);
    endReset = await beginReset(main, repaired);
    await cluster.expectGone(victim);
    await killAgents();
    endReset();
    await startAgents(TODAY);
    await expect.poll(async () => reasonsOf(await cluster.report(main))).toEqual(['RaidFailed']);
    await cluster.expectGpu(amdHealthy, { health: 'Healthy' });
    await expectChanges({ repaired: 'out in' });
    expect(await firstHolds()).toEqual(heldAtFirst);

    // Today's release then does what the earlier one does not know.
    await controller.start({ onDemand: JSON.stringify([ON_DEMAND_MODEL]) });
    pods.push(await runPodOn(composed, gpuClaim('on-demand')));
    main.host.logKernel(`nvidia ${main.host.gpu(newFault).pciAddress}: ${FATAL_PCIE_ERROR}`);
    amd.host.countErrors(amdFaulty, 'ue');
    const gate = { uuids: [untested], requiredForAcceptance: true, runAfterCreation: false };
    const check = await addCheck(cluster, gate);
    await check.expectStatus({ requiredSince: expect.any(String) });
    await cluster.patch('gpus', untested.toLowerCase(), { spec: { afterCheck: 'once' } });
    for (const target of [spared, composed.name])
      await run('drain', target, '--no-evict', '--reason=when idle');
    await expectHolds(newFault, ['PcieFatalError']);
    await expectHolds(untested, ['Acceptance']);
    await expectHolds(amdFaulty, ['UncorrectableError']);
    await expectChanges({
      ...{ newFault: 'out', amdFaulty: 'out', untested: 'out', spared: 'out' },
      ...{ attached: 'out', onDemand: 'out in out' },
    });

    // On demand is turned off, without waiting for its pod.
    await controller.start();
    await shell('kubectl delete composabilityrequests -l gpuwarden.dev/on-demand --wait=false');
    await expect.poll(async () => (await shell(LIST_ON_DEMAND)).stdout).not.toContain('offer');
    await expect.poll(() => holdsOf(gpus.onDemand)).toContain('Detaching');

    // The rollback, in mid-reset and mid-detach.
    endReset = await beginReset(main, repaired);
    const revision = { REVISION: '1' };
    await controller.stop();
    await shell(STOP);
    await expect(shell(REWRITE, revision)).rejects.toThrow(
      `would misread requiredForAcceptance in the ActiveCheck ${check.name}`,
    );
    await check.change({ requiredForAcceptance: null });
    await expect(shell(REWRITE, revision)).rejects.toThrow(/Lease .* is still renewed/);
    await killAgents();
    endReset();
    expect((await runEarlier('status')).failed).toBe(true);
    expect((await shell(REWRITE, revision)).stdout).toContain(
      `${newFault} on ${main.name}: the hold for PcieFatalError becomes ${STAND_IN}`,
    );
    await shell(ROLL_BACK, revision);
    await start(controller, EARLIER);
    await expectChanges({ repaired: 'out' });
    await startAgents(EARLIER);
    await cluster.delete('pods', pods.pop());
    await expect.poll(setUp.attached).toEqual([gpus.attached]);
    await expectChanges({ repaired: 'in', onDemand: 'in' });
    expect(await runEarlier('status')).toMatchObject({ exitCode: 0, stderr: '' });
    for (const uuid of [newFault, spared, untested, gpus.attached, amdFaulty])
      await expectHolds(uuid, [STAND_IN]);
    expect(await firstHolds()).toEqual(heldAtFirst);
    expect((await runEarlier('undrain', untested)).stderr).toBe('');
    await expectChanges({ untested: 'in' });

    // The next upgrade. For a while, the agent on AMD's node is one that sees no GPU.
    await install(TODAY);
    await start(controller, TODAY);
    await cluster.expectGpu(amdHealthy, { health: 'Unknown' });
    await expectChanges({});
    await startAgents(TODAY);
    await cluster.expectGpu(amdHealthy, { health: 'Healthy' });
    await expectChanges({});
    expect(await firstHolds()).toEqual(heldAtFirst);
    for (const uuid of [amdFaulty, spared]) await run('undrain', uuid);
    await expectChanges({ amdFaulty: 'in', spared: 'in' });
  });
});
