import { closeSync, mkdirSync, openSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa, execaSync } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { podUidOf } from '../../../adapters/host/holder-scan.ts';
import { classifyHolder } from '../../../vendors/nvidia/holders.ts';
import { NVIDIA } from '../../../vendors/nvidia/nvidia.ts';
import { check, scratchFolder } from '../../support/cli.ts';
import { simulatedHost } from '../../support/host.ts';

const POD = '0a1b2c3d-1111-2222-3333-444455556666';
const POD_ = POD.replaceAll('-', '_');

test('nvidia1 is not mistaken for nvidia10, and a deleted device file still counts', async () => {
  const { host, uuids } = simulatedHost(11);
  const first = host.startProcess(uuids[1], { command: 'a', podUid: POD });
  const second = host.startProcess(uuids[10], { command: 'b' });
  rmSync(host.tree.path('dev/nvidia10'));
  const { holders } = await NVIDIA.scanHolders(host.tree.root);
  expect(holders.toSorted((a, b) => a.command.localeCompare(b.command))).toMatchObject([
    { pid: first.pid, minors: [1], podUid: POD },
    { pid: second.pid, minors: [10], podUid: undefined },
  ]);
});

test('a character device is known by its number, whatever its name', async ({ skip }) => {
  const folder = join(scratchFolder(), 'dev');
  mkdirSync(folder);
  const made = [
    ['renamed', 3],
    ['nvidiactl', 255],
  ].map(([name, minor]) =>
    execaSync('mknod', [join(folder, name), 'c', '195', `${minor}`], { reject: false }),
  );
  skip(
    made.some(({ failed }) => failed),
    'making a device node needs root',
  );
  // O_PATH opens the node without asking any driver.
  const O_PATH = 0o10000000;
  const descriptors = ['renamed', 'nvidiactl'].map((name) => openSync(join(folder, name), O_PATH));
  onTestFinished(() => descriptors.forEach((descriptor) => closeSync(descriptor)));
  expect((await NVIDIA.scanHolders('/', [process.pid])).holders).toMatchObject([
    { pid: process.pid, minors: [3] },
  ]);
});

test('processes that vanish in mid-scan are neither holders nor unreadable', async () => {
  const { host, uuids } = simulatedHost(1);
  const steady = host.startProcess(uuids[0], { command: 'steady' });
  for (let round = 0; round < 20; round++) {
    const brief = Array.from({ length: 5 }, () => execa('true'));
    for (const { pid } of brief) symlinkSync(`/proc/${pid}`, host.tree.path(`proc/${pid}`));
    const { holders } = await NVIDIA.scanHolders(host.tree.root);
    expect(holders.map(({ pid }) => pid)).toEqual([steady.pid]);
    await Promise.all(brief);
  }
  expect((await NVIDIA.scanHolders(host.tree.root)).unreadable).toEqual([]);
});

test('a process that cannot be read is reported, and faults no GPU', async () => {
  const { host, flags } = simulatedHost(1);
  // Permissions would not stop root, but this fails for everyone.
  mkdirSync(host.tree.path('proc/4242'));
  writeFileSync(host.tree.path('proc/4242/fd'), '');
  expect(await check(flags)).toMatchObject({
    exitCode: 0,
    findings: [{ reason: 'ProcessesUnreadable', message: expect.stringContaining('process 4242') }],
  });
});

test.each([
  [`0::/kubepods/burstable/pod${POD}/abc`, POD],
  [
    `0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod${POD_}.slice/cri-containerd-abc.scope`,
    POD,
  ],
  [`12:cpu,cpuacct:/\n4:memory:/kubepods.slice/kubepods-pod${POD_}.slice/crio-abc.scope`, POD],
  [`0::/../../kubepods-besteffort-pod${POD_}.slice:cri-containerd:abc`, POD],
  [`0::/kubepods/pod${'ab'.repeat(16)}/abc`, 'ab'.repeat(16)],
  ['0::/system.slice/nvidia-persistenced.service', undefined],
])('the made-up cgroup %s is pod %s', (cgroup, uid) => {
  expect(podUidOf(cgroup)).toBe(uid);
});

test.each([
  [{ command: 'nvidia-persiste', executable: 'nvidia-persistenced' }, 'System'],
  [{ command: 'dcgm-exporter', executable: 'dcgm-exporter', podUid: POD }, 'System'],
  [{ command: 'dcgm-exporter', executable: 'python3.12', podUid: POD }, 'Workload'],
  [{ command: 'python3', executable: 'python3.12' }, 'Workload'],
])('%j is a %s holder', (holder, kind) => {
  expect(classifyHolder({ pid: 1, minors: [0], ...holder }).kind).toBe(kind);
});
