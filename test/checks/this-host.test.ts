import { rmSync, symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { check, gpuwarden, reasonsOf } from '../support/cli.ts';
import { simulatedHost } from '../support/host.ts';

const healths = ({ gpus }) => gpus.map(({ health }) => health);

test('a healthy host lists its GPUs and who holds them', async () => {
  const { host, flags, uuids } = simulatedHost(2);
  const { pid } = host.startProcess(uuids[1], { command: 'python3' });
  expect(await check(flags)).toMatchObject({
    exitCode: 0,
    findings: [],
    gpus: [
      { uuid: uuids[0], pciAddress: '0000:3b:00.0', health: 'Healthy', holders: [] },
      {
        uuid: uuids[1],
        health: 'Healthy',
        holders: [{ pid, command: 'python3', kind: 'Workload' }],
      },
    ],
  });
});

test('a host with no GPU says so, with or without nvidia-smi', async () => {
  const { host, flags } = simulatedHost(0);
  for (const args of [flags, ['--host-root', host.tree.root, '--nvidia-smi', '/no/nvidia-smi']]) {
    const { exitCode, stdout } = await gpuwarden(['check', ...args]);
    expect(exitCode).toBe(3);
    expect(stdout).toContain('No NVIDIA GPU was found on this host');
  }
});

test('an Xid from earlier in the boot is found, unless user space wrote it', async () => {
  const { host, flags, uuids } = simulatedHost(2);
  host.logXid(uuids[0], 48);
  host.logKernel(host.xidLine(uuids[1], 48), { priority: 12 });
  expect(healths(await check(flags))).toEqual(['Faulty', 'Healthy']);
  expect(healths(await check([...flags, '--accept-injected-xids']))).toEqual(['Faulty', 'Faulty']);
});

test('an old Xid about an earlier GPU at the same address is not held against this one', async () => {
  const { host, flags, uuids } = simulatedHost(1);
  host.logKernel('NVRM: GPU at PCI:0000:3b:00: GPU-00000000-1111-2222-3333-444444444444');
  host.logXid(uuids[0], 79);
  expect(await check(flags)).toMatchObject({ exitCode: 0, gpus: [{ findings: [] }] });
});

test.each([false, true])(
  'one GPU off the bus is the only one blamed (old driver: %s)',
  async (oldDriver) => {
    const { host, flags, uuids } = simulatedHost(3);
    host.tree.behaviour = { oldDriver };
    host.dropOffBus(uuids[1]);
    const verdict = await check(flags);
    expect([verdict.exitCode, healths(verdict)]).toEqual([1, ['Healthy', 'Lost', 'Healthy']]);
  },
);

test('sysfs alone shows a loss when nvidia-smi is missing', async () => {
  const { host, uuids } = simulatedHost(3);
  host.dropOffBus(uuids[0]);
  rmSync(host.tree.path(`sys/bus/pci/devices/${host.gpu(uuids[1]).pciAddress}`), {
    recursive: true,
  });
  const { gpus } = await check(['--host-root', host.tree.root, '--nvidia-smi', '/no/nvidia-smi']);
  expect(gpus.map(reasonsOf)).toEqual([['FellOffBus'], ['GpuMissing'], ['ProbeFailed']]);
});

test('a GPU that nvidia-smi leaves out is faulty, unless it is draining or passed through', async () => {
  const { host, flags, uuids } = simulatedHost(4);
  host.setReading(uuids[1], 'hidden', 'yes');
  host.setReading(uuids[2], 'draining', 'yes');
  host.setReading(uuids[3], 'hidden', 'yes');
  const link = host.tree.path(`sys/bus/pci/devices/${host.gpu(uuids[3]).pciAddress}/driver`);
  rmSync(link);
  symlinkSync('../../drivers/vfio-pci', link);
  expect((await check(flags)).gpus.map(reasonsOf)).toEqual([
    [],
    ['NotVisible'],
    ['Draining'],
    ['DriverNotBound'],
  ]);
});

test.each([
  [255, 'Failed to initialize NVML: Unknown Error'],
  [18, 'Failed to initialize NVML: Driver/library version mismatch'],
  [0, 'something, new'],
])(
  'nvidia-smi exiting with %i and "%s" makes GPUs unknown, not faulty',
  async (exitCode, output) => {
    const { host, flags } = simulatedHost(2);
    host.tree.behaviour = { failure: { exitCode, output } };
    const verdict = await check(flags);
    expect([verdict.exitCode, healths(verdict)]).toEqual([3, ['Unknown', 'Unknown']]);
    expect(verdict.gpus[0].findings[0].message).toContain(output);
  },
);

test('a hung nvidia-smi does not keep the command from giving the other checks', async () => {
  const { host, flags, uuids } = simulatedHost(2);
  host.tree.behaviour = { hang: 'killable' };
  host.logXid(uuids[0], 119);
  const verdict = await check([...flags, '--probe-timeout', '2s']);
  expect(verdict.gpus.map(reasonsOf)).toEqual([['FatalXid', 'ProbeHung'], ['ProbeHung']]);
});

test('an old driver is asked only for fields it knows, and for remapping separately', async () => {
  const { host, flags, uuids } = simulatedHost(2);
  host.tree.behaviour = { oldDriver: true };
  host.setReading(uuids[1], 'remapped_rows.pending', '1');
  expect((await check(flags)).gpus.map(reasonsOf)).toEqual([[], ['RemapPending']]);
});

test('Xid 63 follows the pending flag, and stands where there is none', async () => {
  const { host, flags, uuids } = simulatedHost(2);
  for (const uuid of uuids) host.logXid(uuid, 63);
  host.setReading(uuids[1], 'remapped_rows.pending', '[N/A]');
  expect((await check(flags)).gpus.map(reasonsOf)).toEqual([[], ['RemapPending']]);
});

test('a sandbox that hides sysfs, procfs and the kernel log still gets readings, and is told', async () => {
  const { host, flags, uuids } = simulatedHost(1);
  for (const path of ['sys', 'proc/driver', 'dev/kmsg'])
    rmSync(host.tree.path(path), { recursive: true });
  const verdict = await check(flags);
  expect(verdict).toMatchObject({ exitCode: 0, gpus: [{ uuid: uuids[0], health: 'Healthy' }] });
  expect(reasonsOf(verdict)).toEqual(['SysfsUnreadable', 'KernelLogUnreadable']);
});

test('ids of all ones are a loss, except on a virtual function', async () => {
  const { host, flags, uuids } = simulatedHost(2);
  const [physical, virtual] = uuids.map(
    (uuid) => `sys/bus/pci/devices/${host.gpu(uuid).pciAddress}`,
  );
  for (const folder of [physical, virtual])
    host.tree.write(`${folder}/config`, Buffer.alloc(64).fill(0xff, 0, 4));
  symlinkSync('.', host.tree.path(`${virtual}/physfn`));
  expect(healths(await check(flags))).toEqual(['Lost', 'Healthy']);
});
