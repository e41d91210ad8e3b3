// A host's tools and log at their worst, against a real agent.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { check } from '../support/cli.ts';
import { afterReadings, TestCluster } from '../support/cluster.ts';
import { simulatedHost } from '../support/host.ts';
import { standaloneHost } from '../support/standalone.ts';

const cluster = new TestCluster();

/** Runs `script` in place of nvidia-smi while the host has a file called `odd`. */
function wrapSmi({ tree, nvidiaSmi }, script) {
  const text = `#!/bin/sh\ncd "${tree.root}"\nif [ -e odd ]; then\n${script}\nfi\nexec "${nvidiaSmi}" "$@"\n`;
  tree.write('smi/wrapper', text, 0o755);
  return { nvidiaSmi: tree.path('smi/wrapper') };
}

test('3,000 Xid lines for an address with no GPU cost a few readings of the inventory, not one each', async () => {
  const { host, uuid, agent, healthIs } = await standaloneHost({ checkInterval: '1h' });
  // Each reading of the inventory starts one grep.
  host.tree.write('counting/grep', '#!/bin/sh\necho >> "$0.calls"\nexec /bin/grep "$@"\n', 0o755);
  await agent.start({}, { PATH: `${host.tree.path('counting')}:${process.env.PATH}` });
  const readings = () => host.tree.read('counting/grep.calls').length;
  const before = readings();
  host.logKernel('NVRM: Xid (PCI:0000:ee:00): 13, Graphics Exception', { times: 3000 });
  host.logXid(uuid, 95);
  await expect.poll(() => healthIs(uuid, 'Faulty')).toBe(1);
  expect(readings() - before).toBeLessThan(10);
});

test("a wrapper script's child that hangs once is ended with it", async () => {
  const { host, uuid, agent, healthIs } = await standaloneHost({ probeTimeout: '3s' });
  await agent.start(wrapSmi(host, 'rm odd; sleep 600 & echo $! > child; wait'));
  await expect.poll(() => healthIs(uuid, 'Healthy')).toBe(1);
  host.tree.write('odd', '');
  await expect
    .poll(() => agent.metric('gpuwarden_collection_failures_total', { collector: 'nvidia-smi' }))
    .toBeGreaterThan(0);
  await expect.poll(() => healthIs(uuid, 'Healthy')).toBe(1);
  const stat = `/proc/${host.tree.read('child').trim()}/stat`;
  expect(existsSync(stat) && !/\) Z/.test(readFileSync(stat, 'utf8'))).toBe(false);
});

test.each([
  ['four million line breaks', "head -c 4000000 /dev/zero | tr '\\0' '\\n'"],
  ['two million short lines', 'yes a | head -c 4000000'],
  ['four million commas', "head -c 4000000 /dev/zero | tr '\\0' ,"],
])('%s from nvidia-smi take little time and memory', async (_, script) => {
  const { host, uuid, agent, healthIs } = await standaloneHost();
  await agent.start(wrapSmi(host, `${script}; exit`));
  const proc = (file) => readFileSync(`/proc/${agent.process.pid}/${file}`, 'utf8');
  const peakMebibytes = () => Number(/VmHWM:\s+(\d+)/.exec(proc('status'))[1]) / 1024;
  const cpuSeconds = () => Number(proc('schedstat').split(' ')[0]) / 1e9;
  const before = { peak: peakMebibytes(), cpu: cpuSeconds() };
  host.tree.write('odd', '');
  await expect.poll(() => healthIs(uuid, 'Unknown')).toBe(1);
  await afterReadings(agent, 'nvidia-smi', 1);
  expect(cpuSeconds() - before.cpu).toBeLessThan(1.5);
  expect(peakMebibytes() - before.peak).toBeLessThan(100);
});

test('records that wrap out of the log while the agent is down count as lost, and those it had read do not', async () => {
  const node = await cluster.addNode({ gpus: 1 });
  const { host, agent } = node;
  const lost = () => agent.metric('gpuwarden_kernel_records_lost_total');
  const keepLast = (count) => {
    const records = host.tree.read('dev/kmsg').trimEnd().split('\n');
    writeFileSync(host.tree.path('dev/kmsg'), `${records.slice(-count).join('\n')}\n`);
  };
  host.logKernel('eth0: link up', { times: 99 });
  host.logKernel('NVRM: kfooBar_IMPL: something new failed');
  await expect.poll(() => agent.metric('gpuwarden_kernel_records_unrecognised_total')).toBe(1);

  await agent.stop('SIGTERM');
  host.logKernel('eth0: link up', { times: 10 });
  keepLast(10);
  await agent.start();
  expect(await lost()).toBe(0);

  await agent.stop('SIGTERM');
  host.logKernel('eth0: link up', { times: 50 });
  keepLast(10);
  await agent.start();
  await expect.poll(lost).toBe(40);

  // One that is killed has stored its place after a long run of other programs' records.
  const storedPlace = async () => (await cluster.report(node)).kernelLog.sequence;
  const before = await storedPlace();
  host.logKernel('eth0: link up', { times: 512 });
  await expect.poll(storedPlace).toBeGreaterThan(before + 256);
  await agent.stop('SIGKILL');
  keepLast(256);
  await agent.start();
  expect(await lost()).toBe(0);
});

test('with every NVLink down, all count as inactive', async () => {
  const flags = { linkCheckInterval: '200ms' };
  const { host, uuids, uuid, agent } = await standaloneHost(flags, {
    model: 'NVIDIA H100 80GB HBM3',
  });
  const links = (state) => agent.metric('gpuwarden_gpu_nvlinks', { uuid, state });
  for (const each of uuids) host.setReading(each, 'nvlinks', '0');
  await agent.start();
  await expect.poll(() => links('inactive')).toBe(18);
  host.setReading(uuid, 'nvlinks', '1'.repeat(18));
  await expect.poll(async () => [await links('active'), await links('inactive')]).toEqual([18, 0]);
});

test('a driver that has dropped driver_version is still read', async () => {
  const { host, flags } = simulatedHost(1);
  host.tree.behaviour = { versionField: 'kmd_version' };
  expect(await check(flags)).toMatchObject({ exitCode: 0, gpus: [{ health: 'Healthy' }] });
  expect(host.tree.smiCalls()).toContainEqual(expect.stringContaining('kmd_version'));
});

test('check on a host quotes an error line that no rule understands', async () => {
  const { host, flags } = simulatedHost(1);
  host.logKernel('NVRM: kfooBar_IMPL: something new failed');
  expect(await check(flags)).toMatchObject({
    exitCode: 3,
    findings: [{ reason: 'UnrecognisedDriverError', message: expect.stringContaining('kfooBar') }],
  });
});

test('a hung nvidia-smi fails the checks that need it, and no others', async () => {
  const { host, uuid, agent } = await standaloneHost({ probeTimeout: '3s' });
  await agent.start();
  const successes = () =>
    Promise.all(
      ['memory', 'pcie-errors', 'nvswitches'].map((check) =>
        agent.metric('gpuwarden_check_success', { check }),
      ),
    );
  host.setReading(uuid, 'remapped_rows.pending', 'Yes');
  await expect
    .poll(() => agent.metric('gpuwarden_gpu_finding', { reason: 'RemapPending' }))
    .toBe(1);
  await expect.poll(successes).toEqual([1, 1, 1]);
  expect(
    await agent.metric('gpuwarden_check_duration_seconds', { check: 'memory' }),
  ).toBeGreaterThan(0);

  host.tree.behaviour = { hang: 'killable' };
  await expect.poll(successes).toEqual([0, 1, 1]);
  host.tree.behaviour = {};
  await expect.poll(successes).toEqual([1, 1, 1]);
});
