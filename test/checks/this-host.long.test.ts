import { chmodSync, rmSync, symlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { check, gpuwarden, reasonsOf } from '../support/cli.ts';
import { simulatedHost, writeSysfs } from '../support/host.ts';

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
  host.tree.passThrough(host.gpu(uuids[3]).pciAddress);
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

test('one look finds each passive fault on its own GPU', async () => {
  const { host, flags, uuids } = simulatedHost(8, { model: 'NVIDIA H100 80GB HBM3' });
  const readings = [
    ['clocks_throttle_reasons.active', '0x0000000000000004'],
    ['clocks_throttle_reasons.active', '0x0000000000000088'],
    ['temperature.gpu', '90'],
    ['nvlinks', '1101'],
    ['fabric.state', 'Not Started'],
    ['mig.mode.current', 'Enabled'],
    ['inforomCorrupt', 'yes'],
  ];
  for (const [index, reading] of readings.entries()) host.setReading(uuids[index], ...reading);
  writeSysfs(host, uuids[7], 'current_link_width', '8\n');
  const expectations = ['--max-temperature=85', '--expected-pcie-width=16'];
  expect((await check([...flags, ...expectations])).gpus.map(reasonsOf)).toEqual([
    [],
    ['ClockSlowdown'],
    ['HighTemperature'],
    ['NvLinkDown'],
    ['NvLinkFabricDown'],
    ['MigModeMismatch'],
    ['InforomCorrupt'],
    ['PcieLinkNarrow'],
  ]);
});

test('one look finds a silent NVSwitch, a missing GPU, a dead port and a driver mismatch on the node', async () => {
  const { host, flags } = simulatedHost(2);
  const files = { vendor: '0x10de\n', class: '0x068000\n', config: Buffer.alloc(64, 0xff) };
  for (const [name, content] of Object.entries(files))
    host.tree.write(`sys/bus/pci/devices/0000:05:00.0/${name}`, content);
  host.setPort('mlx5_0', { state: '2: INIT' });
  const output = 'Failed to initialize NVML: Driver/library version mismatch';
  host.tree.behaviour = { failure: { exitCode: 18, output } };
  const verdict = await check([...flags, '--expected-gpus=3', '--expected-infiniband-ports=1']);
  expect([verdict.exitCode, healths(verdict), reasonsOf(verdict)]).toEqual([
    1,
    ['Unknown', 'Unknown'],
    ['GpuCountLow', 'NvSwitchLost', 'DriverMismatch', 'InfinibandPortDown'],
  ]);
});

test('a virtual machine with one GPU of a baseboard and a hidden PCIe link is healthy', async () => {
  const { host, flags, uuids } = simulatedHost(1, { model: 'NVIDIA A100-SXM4-80GB' });
  host.setReading(uuids[0], 'nvlinks', '0000');
  writeSysfs(host, uuids[0], 'current_link_width', '63\n');
  expect((await check([...flags, '--expected-pcie-width=16'])).gpus.map(reasonsOf)).toEqual([[]]);
});

test('nvidia-smi blaming every GPU that answers on the bus is blind', async () => {
  const { host, flags, uuids } = simulatedHost(3);
  for (const uuid of uuids) host.setReading(uuid, 'lost', 'yes');
  host.dropOffBus(uuids[0]);
  expect((await check(flags)).gpus.map(reasonsOf)).toEqual([
    ['FellOffBus'],
    ['ProbeFailed'],
    ['ProbeFailed'],
  ]);
  for (const uuid of uuids) host.dropOffBus(uuid);
  expect(healths(await check(flags))).toEqual(['Lost', 'Lost', 'Lost']);
});

test('a GPU that nvidia-smi leaves out is not blamed where its device may not be opened', async () => {
  const { host, flags, uuids } = simulatedHost(2);
  for (const uuid of uuids) host.setReading(uuid, 'hidden', 'yes');
  chmodSync(host.tree.path('dev/nvidia0'), 0);
  // A file mode stands in for a device cgroup, so root has to lose its right to ignore one.
  const through =
    process.getuid() === 0 ? ['setpriv', '--bounding-set=-dac_override,-dac_read_search'] : [];
  expect((await check(flags, { through })).gpus.map(reasonsOf)).toEqual([
    ['ProbeFailed'],
    ['NotVisible'],
  ]);
});

test('MIG mode, NVLinks and PCIe speed are judged against what is expected', async () => {
  const { host, flags, uuids } = simulatedHost(4);
  host.setReading(uuids[0], 'nvlinks', '1110');
  host.setReading(uuids[1], 'nvlinks', '1100');
  for (const field of ['mig.mode.current', 'mig.mode.pending'])
    host.setReading(uuids[2], field, 'Enabled');
  host.setReading(uuids[3], 'pcie.link.gen.current', '3');
  host.setReading(uuids[3], 'utilization.gpu', '100');
  const expectations = [
    '--expected-nvlinks=3',
    '--expected-mig-mode=disabled',
    '--expected-pcie-generation=5',
  ];
  expect((await check([...flags, ...expectations])).gpus.map(reasonsOf)).toEqual([
    [],
    ['NvLinkDown'],
    ['MigModeMismatch'],
    ['PcieLinkSlow'],
  ]);
});
