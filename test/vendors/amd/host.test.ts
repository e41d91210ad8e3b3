// The agent's checks on a simulated AMD host, within this process, one reading at a time.
import { closeSync, openSync } from 'node:fs';
import { execaSync } from 'execa';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { checkHost } from '../../../agent/host/check-host.ts';
import { HostChecks } from '../../../agent/host/host-checks.ts';
import { vendorOfHost } from '../../../cli/host-vendor.ts';
import {
  link,
  folderOf,
  RAS_BLOCKS,
  remove,
  sensorsOf,
  writeIntegratedGraphics,
} from '../../../lab/hardware/amd-sysfs.ts';
import { healthOf } from '../../../model/finding.ts';
import { AGENT_SETTINGS } from '../../../model/settings/definitions.ts';
import { resolveSettings } from '../../../model/settings/resolve.ts';
import { reasonsOf } from '../../support/cli.ts';
import { simulatedAmdHost, simulatedHost } from '../../support/host.ts';

const POD = '0b5c3f3e-6d3c-4a53-9c1e-2f6f0d1c7a11';
const settingsFor = (host, more = {}) => ({
  ...resolveSettings(AGENT_SETTINGS, {}),
  ...{ hostRoot: host.tree.root, lossGrace: 0, degradedGrace: 0, bootGrace: 0, ...more },
});

/** `restored` is an earlier agent's report. */
async function watch(host, { settings = {}, restored = undefined } = {}) {
  const vendor = await vendorOfHost(host.tree.root, restored?.vendor);
  const start = { isFirstSight: !restored, stored: restored, restored };
  const checks = new HostChecks(vendor, settingsFor(host, settings), start);
  onTestFinished(() => checks.kernelLog.close());
  checks.setNode({ name: 'gpu-1' });
  const read = async ({ log = true } = {}) => {
    await checks.readInventory();
    if (log) await checks.kernelLog.catchUp();
    await checks.readTool();
    return checks.report();
  };
  const reasons = async (options = {}) => (await read(options)).gpus.map(reasonsOf);
  const health = async (options = {}) =>
    (await read(options)).gpus.map(({ findings }) => healthOf(findings));
  return { checks, first: await read(), read, reasons, health };
}

async function watchNew(gpuCount = 2) {
  const { host, uuids } = simulatedAmdHost(gpuCount);
  return { host, uuids, uuid: uuids[0], ...(await watch(host)) };
}

/** Moves the log's own clock on. */
function waitMinutes(host, minutes) {
  host.tree.write('proc/uptime', `${(performance.now() / 1000 + minutes * 60).toFixed(2)} 0.00\n`);
}

describe('finding GPUs', () => {
  test('each has its id, hive and partitions, and bridges and graphics inside a CPU are left out', async () => {
    const { host, uuids } = simulatedAmdHost(2);
    const graphics = writeIntegratedGraphics(host.tree);
    host.logKernel(`amdgpu ${graphics}: amdgpu: GPU reset(1) failed`);
    host.partition(uuids[1], 'CPX');
    const { first } = await watch(host, { settings: { expectedGpus: 2 } });
    const alike = { hive: host.gpus[0].hive, model: 'AMD Instinct MI300X OAM', findings: [] };
    expect(first).toMatchObject({
      vendor: 'AMD',
      findings: [],
      gpus: [
        { ...alike, uuid: uuids[0], minor: 128, partitions: undefined },
        { ...alike, uuid: uuids[1], minor: 136, partitions: 8 },
      ],
    });
    const short = await watch(host, { settings: { expectedGpus: 3 } });
    expect(reasonsOf(short.first)).toEqual(['GpuCountLow']);
  });

  test('files that are absent or empty, as on a virtual function, are no fault', async () => {
    const { host, uuids } = simulatedAmdHost(1, { hive: undefined });
    const [gpu] = host.gpus;
    for (const file of ['ras', 'hwmon', 'gpu_busy_percent', 'mem_busy_percent', 'product_name'])
      remove(host.tree, `${folderOf(gpu.pciAddress)}/${file}`);
    host.tree.write(`${folderOf(gpu.pciAddress)}/unique_id`, '');
    const { first } = await watch(host);
    expect(first.gpus).toMatchObject([
      { uuid: uuids[0], model: 'AMD Instinct MI300X', findings: [] },
    ]);
  });

  test('a GPU whose reset failed before the first agent came is named by KFD', async () => {
    const { host, uuids } = simulatedAmdHost(1);
    host.hang(uuids[0]);
    host.failReset(uuids[0]);
    const [gpu] = (await watch(host)).first.gpus;
    expect([gpu.uuid, healthOf(gpu.findings)]).toEqual([uuids[0], 'Faulty']);
  });

  test('the vendor follows from the bus, or else from the last report', async () => {
    const vendorOf = async (host, last = undefined) =>
      (await vendorOfHost(host.tree.root, last)).names.vendor;
    const { host: empty } = simulatedHost(0);
    writeIntegratedGraphics(empty.tree);
    expect([await vendorOf(empty), await vendorOf(empty, 'AMD')]).toEqual(['NVIDIA', 'AMD']);

    const { host, uuids } = simulatedHost(1);
    expect(await vendorOf(host, 'AMD')).toBe('NVIDIA');
    host.tree.write('sys/bus/pci/devices/0000:e5:00.0/vendor', '0x1002\n');
    host.tree.write('sys/bus/pci/devices/0000:e5:00.0/class', '0x120000\n');
    const { first } = await watch(host, { settings: { nvidiaSmi: host.nvidiaSmi } });
    expect(first).toMatchObject({
      vendor: undefined,
      gpus: [{ uuid: uuids[0], findings: [] }],
      findings: [{ reason: 'GpusNotWatched', message: expect.stringContaining('0000:e5:00.0') }],
    });
  });

  test("a device plugin's id for a partition leads to its GPU", async () => {
    const { host, uuids, checks } = await watchNew();
    host.partition(uuids[1], 'QPX');
    const { pciAddress, partitions } = host.gpu(uuids[1]);
    const ids = [...partitions.map(({ pluginId }) => pluginId), 'amdgpu_xcp_0'];
    await checks.state.driver.learnDeviceIds(ids);
    expect(ids.map((id) => checks.state.driver.locate(id).pciAddress)).toEqual([
      ...Array(4).fill(pciAddress),
      undefined,
    ]);
  });
});

describe('errors and resets', () => {
  test('old counts are no fault, and a new uncorrectable error is one until the reset, even with no log', async () => {
    const { host, uuids } = simulatedAmdHost(2);
    host.setReading(uuids[0], 'ras/aca_umc', 'ue: 3\nce: 90000\nde: 50');
    const { first, reasons, read } = await watch(host);
    expect(first.gpus.map(reasonsOf)).toEqual([[], []]);

    host.setReading(uuids[0], 'ras/aca_umc', 'ue: 4\nce: 90000\nde: 50');
    expect(await reasons()).toEqual([['UncorrectableError'], []]);
    const restarted = await watch(host, { restored: await read() });
    expect(await restarted.reasons()).toEqual([['UncorrectableError'], []]);

    host.beginReset(uuids[0]);
    expect(await restarted.health({ log: false })).toEqual(['Faulty', 'Unknown']);
    host.finishReset(uuids[0]);
    expect(await restarted.reasons({ log: false })).toEqual([[], []]);
  });

  test('readings that fail for another cause than a reset do not end the fault', async () => {
    const { host, uuid, reasons } = await watchNew(1);
    host.setReading(uuid, 'ras/gfx_err_count', 'ue: 1\nce: 0');
    await reasons();
    const [folder, sensors] = [folderOf(host.gpu(uuid).pciAddress), sensorsOf(host.gpu(uuid))];
    for (const file of Object.keys(sensors))
      link(host.tree, `${folder}/${file}`, `${folder}/${file}`);
    expect(await reasons()).toEqual([['ProbeFailed', 'UncorrectableError']]);
    for (const [file, value] of Object.entries(sensors))
      host.tree.write(`${folder}/${file}`, `${value}\n`);
    expect(await reasons()).toEqual([['UncorrectableError']]);
  });

  test("a fatal error faults one GPU, leaves its hive Unknown, and ends with the driver's reset", async () => {
    const { host, uuid, uuids, read, health } = await watchNew(3);
    host.uncorrectableError(uuid);
    expect(await health()).toEqual(['Faulty', 'Unknown', 'Unknown']);
    expect(await read()).toMatchObject({ findings: [], gpus: uuids.map((uuid) => ({ uuid })) });
    host.finishReset(uuid);
    expect(await health()).toEqual(['Healthy', 'Healthy', 'Healthy']);
    expect(host.forbiddenReads).toEqual([]);
  });

  test('a GPU that reads as all ones is lost, but not during a reset', async () => {
    const { host, uuid, uuids, health } = await watchNew();
    const config = (byte) =>
      host.tree.write(`${folderOf(host.gpu(uuids[1]).pciAddress)}/config`, Buffer.alloc(64, byte));
    host.hang(uuid);
    config(0xff);
    expect(await health()).toEqual(['Unknown', 'Unknown']);
    config(0x10);
    host.finishReset(uuid);
    expect(await health()).toEqual(['Healthy', 'Healthy']);
    config(0xff);
    expect(await health()).toEqual(['Healthy', 'Lost']);
  });

  test('an agent says from which record on it has missed nothing, also after a restart', async () => {
    const { host, uuid, first, read } = await watchNew(1);
    expect(first.kernelLog.firstSequence).toBe(0);
    host.nextKernelRecord('overwritten before it was read');
    host.beginReset(uuid);
    const restored = await read();
    expect(restored.kernelLog.firstSequence).toBe(restored.kernelLog.sequence);
    host.finishReset(uuid);
    const { first: resumed } = await watch(host, { restored });
    expect(resumed.kernelLog.firstSequence).toBe(restored.kernelLog.sequence);
  });

  test('a reset fails after five minutes, and one that ends late is still believed', async () => {
    const { host, uuid, reasons, health } = await watchNew(1);
    host.beginReset(uuid);
    waitMinutes(host, 4);
    expect(await health()).toEqual(['Unknown']);
    waitMinutes(host, 6);
    expect(await reasons()).toEqual([['DriverResetFailed', 'ProbeFailed']]);
    const once = await checkHost(await vendorOfHost(host.tree.root), settingsFor(host), {
      name: 'gpu-1',
    });
    expect(once.gpus).toMatchObject([{ health: 'Faulty', remedy: 'Reboot' }]);
    host.finishReset(uuid);
    expect(await reasons()).toEqual([['ResetByDriver']]);
  });

  test('good readings outlive a hang and a throttle, but not an error that no reset has followed', async () => {
    const { host, uuids, reasons } = await watchNew(3);
    host.logDriver(uuids[0], 'qcm fence wait loop timeout expired');
    host.logDriver(uuids[1], 'WARN: GPU is throttled, expect performance decrease.');
    host.logDriver(uuids[2], '{3}poison is consumed by client 12, kick off gpu reset flow');
    expect(await reasons()).toEqual([['GpuHang'], ['ThermalSlowdown'], ['UncorrectableError']]);
    waitMinutes(host, 6);
    expect(await reasons()).toEqual([[], [], ['UncorrectableError']]);
    expect((await watch(host)).first.gpus.map(reasonsOf)).toEqual([[], [], ['UncorrectableError']]);
  });
});

describe('a GPU that gives no readings', () => {
  test('is Unknown once its sensors have died, though it still gives its id', async () => {
    const { host, uuid, reasons } = await watchNew();
    const folder = folderOf(host.gpu(uuid).pciAddress);
    for (const file of Object.keys(sensorsOf(host.gpu(uuid))))
      if (file !== 'unique_id') link(host.tree, `${folder}/${file}`, `${folder}/${file}`);
    expect(await reasons()).toEqual([['ProbeFailed'], []]);
  });

  test('is hung after five minutes, though its neighbour answers', async () => {
    const { host, uuids } = simulatedAmdHost(2);
    const { reasons } = await watch(host, { settings: { probeTimeout: 3000 } });
    const file = `${folderOf(host.gpu(uuids[0]).pciAddress)}/gpu_busy_percent`;
    remove(host.tree, file);
    execaSync('mkfifo', [host.tree.path(file)]);
    const writer = openSync(host.tree.path(file), 'r+');
    onTestFinished(() => closeSync(writer));
    expect(await reasons()).toEqual([['ProbeHung'], []]);
    const now = performance.now.bind(performance);
    const clock = vi.spyOn(performance, 'now').mockImplementation(() => now() + 5 * 60_000);
    onTestFinished(() => clock.mockRestore());
    expect(await reasons()).toEqual([['DriverHung'], []]);
  });

  test('is lost if it does not wake, until a reset', async () => {
    const { host, uuid, reasons } = await watchNew(1);
    host.logDriver(uuid, 'amdgpu_device_ip_resume failed (-5).');
    expect(await reasons()).toEqual([['WakeFailed']]);
    host.finishReset(uuid);
    expect(await reasons()).toEqual([['ResetByDriver']]);
  });

  test('keeps no heat while it sleeps, and no error that a reset has ended', async () => {
    const { host, uuids, reasons } = await watchNew();
    host.setReading(uuids[0], 'hwmon/temp2_input', '101000');
    host.setReading(uuids[1], 'ras/gfx_err_count', 'ue: 1\nce: 0');
    expect(await reasons()).toEqual([['HighTemperature'], ['UncorrectableError']]);
    for (const uuid of uuids) host.setReading(uuid, 'power/runtime_status', 'suspended');
    expect(await reasons()).toEqual([[], ['UncorrectableError']]);
    host.finishReset(uuids[1]);
    expect(await reasons()).toEqual([['ResetByDriver'], ['ResetByDriver']]);
  });
});

test.each([
  ['6.8.0-47-generic', ['F', 'F'], []],
  ['6.8.0-47-generic', ['R', 'F'], ['BadPageNotRetired']],
  ['6.12.9', ['F'], ['BadPageNotRetired']],
])(
  "with the kernel's own driver of %s, the bad pages %j give %j",
  async (release, pages, expected) => {
    const { host, uuid, reasons } = await watchNew(1);
    remove(host.tree, 'sys/module/amdgpu/version');
    host.tree.write('proc/sys/kernel/osrelease', `${release}\n`);
    for (const state of pages) host.addBadPage(uuid, state);
    expect(await reasons()).toEqual([expected]);
  },
);

const set = (file, value) => (host, uuid) => host.setReading(uuid, file, value);
const busyAt = (speed, percent) => (host, uuid) => {
  host.setLink(uuid, { current_link_speed: `${speed} GT/s PCIe` });
  host.setReading(uuid, 'gpu_busy_percent', percent);
};
const countInEach = (text) => (host, uuid) => {
  for (const block of RAS_BLOCKS.filter((block) => block !== 'xgmi_wafl'))
    host.setReading(uuid, `ras/${block}_err_count`, text);
};

// prettier-ignore
test.each([
  ['CorrectedErrorsGrowing', countInEach('ue: 0\nce: 199'), countInEach('ue: 0\nce: 200')],
  ['XgmiErrors', set('ras/gfx_err_count', 'ue: 0\nce: 1'), set('ras/xgmi_wafl_err_count', 'ue: 0\nce: 1')],
  ['UncorrectableError', set('ras/umc_err_count', 'ue: 0\nce: 0\nde: 1'), set('ras/xgmi_wafl_err_count', 'ue: 1\nce: 0')],
  ['XgmiHiveLeft', set('xgmi_num_hops', '0'), set('xgmi_hive_info/xgmi_hive_id', '17293822569102707212')],
  ['BadPagePending', (host, uuid) => host.addBadPage(uuid, 'R'), (host, uuid) => host.addBadPage(uuid, 'P')],
  ['BadPageNotRetired', (host, uuid) => host.addBadPage(uuid, 'R'), (host, uuid) => host.addBadPage(uuid, 'F')],
  ['HighTemperature', set('hwmon/temp2_input', '99000'), set('hwmon/temp2_input', '100000')],
  ['HighTemperature', set('hwmon/temp3_input', '104000'), set('hwmon/temp3_input', '105000')],
  ['PcieLinkNarrow', set('current_link_width', '1'), (host, uuid) => host.setLink(uuid, { current_link_width: 8 })],
  ['PcieLinkSlow', busyAt('2.5', '0'), busyAt('16.0', '99')],
])('%s is found on its GPU alone, and not in what looks like it', async (reason, lookAlike, fault) => {
  const { host, uuid, reasons } = await watchNew(3);
  lookAlike(host, uuid);
  expect(await reasons()).toEqual([[], [], []]);
  fault(host, uuid);
  expect(await reasons()).toEqual([[reason], [], []]);
});

test('a holder is who KFD shows on a partition, and not who has the render nodes open', async () => {
  const { host, uuids, checks, read } = await watchNew();
  host.partition(uuids[1], 'QPX');
  const job = host.startProcess(uuids[1], { command: 'python3', podUid: POD }, 2);
  host.startMonitor({ command: 'gpuagent' });
  await checks.holders.scanAll();
  expect((await read()).gpus.map(({ holders }) => holders)).toMatchObject([
    [],
    [{ pid: job.pid, command: 'python3', kind: 'Workload', podUid: POD }],
  ]);
  await job.stop();
  await checks.holders.recheckKnown();
  expect((await read()).gpus[1].holders).toEqual([]);
});
