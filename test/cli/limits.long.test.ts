import { chmodSync, statSync } from 'node:fs';
import { appendFile, readFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test } from 'vitest';
import { runProgram } from '../../adapters/host/programs.ts';
import { servePodResources } from '../../lab/cluster/pod-resources-server.ts';
import { LIMITS } from '../../model/limits.ts';
import { addCheck } from '../support/active-checks.ts';
import { check, gpuwarden, reasonsOf, scratchFile, scratchFolder } from '../support/cli.ts';
import { TestCluster } from '../support/cluster.ts';
import { useDevicePlugin } from '../support/device-plugin.ts';
import { fabricSetUp } from '../support/fabric.ts';
import { simulatedHost } from '../support/host.ts';
import { dmesg, queryText, uuidOf, xidOn } from '../support/made-up-reports.ts';
import { standaloneHost } from '../support/standalone.ts';
import { dcgmReport } from '../support/tool-output.ts';

const saying = (text) => expect.stringContaining(text);
const times = (length, make) => Array.from({ length }, (_, place) => make(place));

function endlessPrinter() {
  const path = scratchFile('#!/bin/sh\nexec yes\n', 'printer');
  chmodSync(path, 0o755);
  return path;
}

describe('saved files', () => {
  const port = (place) => `mlx5_${place}/ports/1/state:4: ACTIVE\n`;
  const lane = (place) => `NVRM: Xid (PCI:${1000 + place}:00:00): 13, a\n`;

  test.each([
    ['a line is longer than the limit of 4 MiB', () => 'a'.repeat(LIMITS.savedLineSize + 1)],
    ['more than 1024 GPUs', () => times(LIMITS.savedGpus + 1, lane).join('')],
    ['more than 4096 InfiniBand ports', () => times(LIMITS.savedPorts + 1, port).join('')],
    ['more than 1024 columns', () => `uuid${',a'.repeat(LIMITS.savedColumns)}\n`],
    ['more than 16 levels', () => `<nvidia_smi_log>${'<a>'.repeat(LIMITS.savedXmlDepth)}\n`],
    [
      'dcgmi diag is larger than the limit of 4 MiB',
      () => dcgmReport(times(5000, () => ['Hardware', 'a'.repeat(1000), 'Pass'])),
    ],
  ])('"%s" is never healthy, and hides no fault before it', async (cause, excess) => {
    const findings = [{ reason: 'UnrecognisedInput', message: saying(cause) }];
    const after = (start) => check([scratchFile(start + excess())]);
    expect(await after(queryText({}))).toMatchObject({ exitCode: 3, findings });
    expect(await after(dmesg(xidOn(0, 79)))).toMatchObject({ exitCode: 1, findings });
  });

  test('the hole that a rotation leaves in a log is no long line', async () => {
    const hole = '\0'.repeat(2 * LIMITS.savedLineSize);
    expect(await check([scratchFile(hole + dmesg(xidOn(0, 79)))])).toMatchObject({
      findings: [],
      gpus: [{ health: 'Lost' }],
    });
  });

  test('only the first processes on a GPU are listed', async () => {
    const rows = times(1000, (pid) => `${uuidOf(0)}, ${pid + 1}, python3\n`);
    const { gpus } = await check([scratchFile(`gpu_uuid, pid, process_name\n${rows.join('')}`)]);
    expect(gpus[0].holders).toHaveLength(LIMITS.savedHoldersPerGpu);
  });
});

describe('settings', () => {
  const customCheck = (place) => ({ name: `c${place}`, command: ['true'], faultClass: 'hardware' });
  const nested = (level) => `a${level + 1}: &a${level + 1} [${times(9, () => `*a${level}`)}]\n`;

  test.each([
    ['larger than the limit of 1 MiB', () => gzipSync('#'.repeat(100 * LIMITS.settingsFileSize))],
    ['limit of 128 KiB for one value', () => `node: ${'a'.repeat(LIMITS.settingsValueSize + 1)}`],
    ['limit of 20000 entries in a list', () => `pausableUnits: [${times(20_001, () => 'a')}]`],
    ['limit of 1000 keys in a map', () => times(50_000, (key) => `k${key}: 1\n`).join('')],
    ['limit of 32 levels of nesting', () => `policy: ${'['.repeat(32)}${']'.repeat(32)}`],
    ['*a holds itself', () => 'policy: &a [*a]'],
    ['limit of 5000 aliases', () => `policy: [${times(5001, (name) => `&a${name} 1, *a${name}`)}]`],
    ['limit of 100 uses of one anchor', () => `a0: &a0 [a]\n${times(12, nested).join('')}`],
    ['up to 32 checks', () => JSON.stringify({ customChecks: times(33, customCheck) })],
  ])('a file is refused with "%s"', async (cause, content) => {
    const { exitCode, stderr } = await check(['--config', scratchFile(content()), '-']);
    expect([exitCode, stderr]).toEqual([2, saying(cause)]);
    expect(stderr.length).toBeLessThan(1000);
  });

  test('a flag is held to the same limits', async () => {
    expect(await check(['--custom-checks', '&a [*a]', '-'])).toMatchObject({
      exitCode: 2,
      stderr: saying('customChecks (--custom-checks) passes the limit of 32 levels'),
    });
  });

  test('an override of its own for each of 5,000 nodes is taken', async () => {
    const entry = (node) => `- nodeNames: [gpu-${node}]\n  settings:\n    expectedGpus: 8\n`;
    const config = scratchFile(`nodeOverrides:\n${times(5000, entry).join('')}`);
    const args = ['--config', config, '--node', 'gpu-4999', scratchFile(queryText({}))];
    expect(reasonsOf(await check(args))).toEqual(['GpuCountLow']);
  });

  test('a state file that is too large stops the start, and is left as it is', async () => {
    const { host, flags } = simulatedHost(1);
    const path = host.tree.path('state.json');
    host.tree.write('state.json', ' '.repeat(LIMITS.stateFileSize + 1));
    const unserved = ['--metrics-bind-address=0', '--health-probe-bind-address=0'];
    const args = ['agent', '--standalone', '--state-file=/state.json', ...flags, ...unserved];
    expect(await gpuwarden(args)).toMatchObject({
      exitCode: 2,
      stderr: saying('larger than the limit of 64 MiB'),
    });
    expect(statSync(path).size).toBe(LIMITS.stateFileSize + 1);
  });
});

test('a standalone agent outlives an nvidia-smi, an scontrol and a custom check that print without end', async () => {
  const printer = endlessPrinter();
  const { host, uuid, agent, healthIs, stateFile } = await standaloneHost({
    nvidiaSmi: printer,
    slurm: true,
    scontrol: printer,
    customChecks: `[{name: floods, command: [${printer}], faultClass: hardware}]`,
  });
  await agent.start();
  const state = () => readFile(stateFile, 'utf8');
  await expect.poll(state).toContain('printer printed more than the limit of 4 MiB');
  await expect.poll(state).toContain('floods gave no verdict: printed more than 1 MiB');
  await expect
    .poll(() => agent.process.output())
    .toContain('scontrol show printed more than the limit of 4 MiB');
  expect(await healthIs(uuid, 'Unknown')).toBe(1);
  host.logXid(uuid, 48);
  await expect.poll(() => healthIs(uuid, 'Faulty')).toBe(1);
});

// The lab only plays a host's programs, so this one is run without an agent.
test('a host command that prints without end has failed', async () => {
  await expect(runProgram('/', ['yes'], 60_000)).rejects.toThrow('more than the limit of 4 MiB');
});

describe('in a cluster', () => {
  const cluster = new TestCluster();
  const startController = () => cluster.startController({ resetting: 'none' });

  test('a record that is too long still counts, and the node says that it was cut', async () => {
    const node = await cluster.addNode({ gpus: 1 });
    node.host.logXid(node.uuids[0], 48, 'a'.repeat(100 * LIMITS.kernelRecordSize));
    await cluster.expectReasons(node, [['FatalXid']]);
    expect((await cluster.report(node)).findings).toMatchObject([
      { reason: 'KernelLogUnreadable', message: saying('limit of 16 KiB') },
    ]);
  });

  test('thousands of Xid codes on each of 16 GPUs fit, and push out no fault', async () => {
    const controller = await startController();
    const node = await cluster.addNode({ gpus: 16 });
    // The faults have low codes. The API server stores this character as six bytes.
    const textOf = (code) => '<'.repeat(code < 160 ? 400 : 1);
    const storm = (uuid) => {
      const line = node.host.xidLine(uuid, 'CODE', '');
      return times(2000, (code) =>
        node.host.nextKernelRecord(line.replace('CODE', code + 1) + textOf(code)),
      );
    };
    await appendFile(node.host.tree.path('dev/kmsg'), `${node.uuids.flatMap(storm).join('\n')}\n`);

    const last = node.uuids.at(-1);
    await expect
      .poll(async () => (await cluster.gpu(last)).findings.map(({ xid }) => xid), {
        timeout: 150_000,
      })
      .toEqual(expect.arrayContaining([48, 64, 79, 2000]));
    for (const uuid of node.uuids) await cluster.expectGpu(uuid, { health: 'Lost' });
    const [{ findings }] = (await cluster.report(node)).gpus;
    expect(findings[0]).toMatchObject({ xid: 79, message: saying('limit of 1 MiB') });

    const counted = await node.agent.series('gpuwarden_gpu_xid_total', { uuid: last });
    expect(counted).toHaveLength(LIMITS.countedXidCodes);
    expect([await node.agent.isReady(), await controller.isReady()]).toEqual([true, true]);
  }, 240_000);

  test('on one GPU, the newest harmless finding says that older ones went', async () => {
    const node = await cluster.addNode({ gpus: 1 });
    for (const code of [48, ...times(100, (place) => 1000 + place)])
      node.host.logXid(node.uuids[0], code);
    const gpu = async () => (await cluster.report(node)).gpus[0];
    await expect
      .poll(async () => (await gpu()).findings.at(-1))
      .toMatchObject({ xid: 1099, message: saying('past the limit of 32') });
    const { findings, evidence } = await gpu();
    expect([findings.length, findings[0].xid]).toEqual([LIMITS.harmlessFindings + 1, 48]);
    expect(evidence.kernelLines).toHaveLength(LIMITS.evidenceLines);
    expect(evidence.kernelLines[0]).toContain('): 48,');
  });

  test("a kubelet's list that is too large leaves the allocations unreadable", async () => {
    const podResourcesSocket = join(scratchFolder(), 'kubelet.sock');
    const server = await servePodResources(podResourcesSocket, {
      List: () => ({ pods: [{ name: 'a'.repeat(LIMITS.kubeletReplySize) }] }),
      GetAllocatableResources: () => ({}),
    });
    onTestFinished(() => server.forceShutdown());
    const node = await cluster.addNode({ gpus: 1, agent: false });
    await useDevicePlugin(cluster, node);
    await node.agent.start({
      podResourcesSocket: relative(node.host.tree.root, podResourcesSocket),
    });
    await expect
      .poll(async () => (await cluster.report(node)).findings)
      .toMatchObject([{ reason: 'AllocationsUnreadable', message: saying('limit of 16 MiB') }]);
  });

  test("a tool's log that is too long is no pass, and a failure at either end stands", async () => {
    await startController();
    const [uuid] = (await cluster.addNode({ gpus: 1 })).uuids;
    const chatter = `${'.'.repeat(1023)}\n`.repeat(LIMITS.activeCheckLogSize / 1024);
    const wrong = 'Result verification failed\n';
    const outputs = [`${chatter}Test PASSED\n`, `${wrong}${chatter}Test PASSED\n`, chatter + wrong];
    const active = await addCheck(cluster, { tool: 'cuda-samples' });
    for (const [place, output] of outputs.entries()) {
      await active.expectRuns(place + 1);
      active.runs[place].end({ exitCode: 0, output });
      await expect.poll(async () => (await active.status()).failedRuns).toHaveLength(place + 1);
      await cluster.release(uuid);
      await active.runNow();
    }
    expect((await active.status()).failedRuns).toMatchObject([
      { result: 'fail' },
      { result: 'fail' },
      { result: 'error', message: saying('printed more than the limit of 16 MiB') },
    ]);
  });

  test.each([
    ['limit of 1024 characters', `${'1,'.repeat(600)}1 * * * *`],
    ['999999999 is too large', '0-999999999 * * * *'],
  ])('a schedule is refused with "%s"', async (cause, schedule) => {
    await startController();
    const active = await addCheck(cluster, { schedule, runAfterCreation: false });
    await expect.poll(async () => JSON.stringify(await active.status())).toContain(cause);
  });

  test("the controller outlives a fabric's reply that is too large, or all flaws", async () => {
    const { fabric, ask, expectStep, expectSettled } = await fabricSetUp(cluster);
    const answerReadsWith = (body) => {
      fabric.intercept = ({ method }, response) =>
        method === 'GET' && Boolean(response.type('json').send(body));
    };
    answerReadsWith(' '.repeat(LIMITS.fabricReplySize + 1));
    await ask(1);
    await expectStep('AttachOnFabric', 'is larger than the limit of 32 MiB');
    answerReadsWith(`{"data":{"machines":[${'0,'.repeat(10_000_000)}0]}}`);
    await expectStep('AttachOnFabric', 'it is of another shape');
    fabric.intercept = () => false;
    await expectSettled(1);
  });
});
