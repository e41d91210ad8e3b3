// Each check on made-up readings: a fault, and the healthy thing that looks like it.
import { expect, test } from 'vitest';
import { GPU_CHECKS, GPU_TOPICS_CHECKED, NODE_CHECKS } from '../../checks/all-checks.ts';
import { topicsFor } from '../../vendors/nvidia/readings/topics.ts';

const CHECKS = [...GPU_CHECKS, ...NODE_CHECKS];
const said = (value) => ({ value, field: 'field', text: String(value) });
const links = (active, inactive, rest = {}) => ({
  nvlinks: { status: { active: new Set(active), inactive: new Set(inactive) }, ...rest },
});
const speed = (generation, utilizationRatio) => ({
  pcieSpeed: { generation },
  usage: { isAwake: true, utilizationRatio },
});
const rdma = (rest) => ({ rdma: { infinibandPorts: [], rocePorts: [], adapters: [], ...rest } });
const port = (rest) => rdma({ infinibandPorts: [{ name: 'ib/1', state: 'DOWN', ...rest }] });
const roce = (rest, adapter = {}, knownAdapters = []) =>
  rdma({
    rocePorts: [{ name: 'eth/1', isActive: true, gigabits: 400, linkLosses: 0, ...rest }],
    adapters: [{ name: 'eth', answers: true, link: { width: 8 }, maxLink: {}, ...adapter }],
    knownAdapters,
  });
const sensors = (...causes) => ({
  readErrors: { ofSensors: causes.map((hasCause) => ({ field: 'fan', hasCause })) },
});
const upgrade = (now) => ({
  driverUpgrade: { underWay: { step: { activity: '' }, since: '1970-01-01T00:00:00Z' }, now },
});
const atWork = (megahertz, usage = {}) => ({
  clocks: { smHertz: megahertz * 1e6 },
  usage: { utilizationRatio: 1, powerLimitWatts: 700, ...usage },
  ...{ slowdowns: {}, temperature: {} },
});
const among = (own, ...jobPeers) => ({ ...own, jobPeers });
const SLOW_BEFORE = { previous: [{ reason: 'Straggler', message: 'Slow' }] };
const WATCHING = { settings: { errorWindow: 600_000 } };
const UNCLEAR = undefined;

// prettier-ignore
const CASES = [
  ['recovery-action', { recovery: { action: said('Reset') } }, {}, ['ResetRequired']],
  ['recovery-action', { recovery: { action: said('Other') } }, {}, ['UnknownRecoveryAction']],
  ['recovery-action', { recovery: { action: said('None'), resetRequired: said(false) } }, {}, []],
  ['memory', { memory: { remapPending: said(true) } }, {}, ['RemapPending']],
  ['memory', { memory: { uncorrected: said(1) } }, {}, ['UncorrectableEcc']],
  ['memory', { memory: { retiredPages: 60 } }, {}, ['MemoryWear']],
  ['memory', { memory: { retiredPages: 59, corrected: 9000, remappedRows: { uncorrectable: 3 } } }, {}, []],
  ['error-counts', { errorCounts: { uncorrected: 1, hasNewUncorrected: true } }, {}, ['UncorrectableError']],
  ['error-counts', { errorCounts: { uncorrected: 7, hasNewUncorrected: false } }, { growth: { corrected: 999, deferred: 9 } }, []],
  ['error-counts', { errorCounts: { hasNewUncorrected: false } }, { growth: { corrected: 1000 } }, ['CorrectedErrorsGrowing']],
  ['error-counts', { errorCounts: { hasNewUncorrected: false } }, { growth: { deferred: 10, correctedOnLinks: 1 } }, ['CorrectedErrorsGrowing', 'XgmiErrors']],
  ['bad-pages', { badPages: { retired: 0, pending: 1, failed: 1 } }, {}, ['BadPageNotRetired', 'BadPagePending']],
  ['bad-pages', { badPages: { retired: 90, pending: 0, failed: 0 } }, {}, []],
  ['hive', { hive: { peers: 0 } }, { best: { hivePeers: 7 } }, ['XgmiHiveLeft']],
  ['hive', { hive: { peers: 6 } }, { best: { hivePeers: 7 } }, []],
  ['hive', { hive: { peers: 0 } }, { best: { hivePeers: 0 } }, []],
  ['inforom', { inforom: { isCorrupt: true } }, {}, ['InforomCorrupt']],
  ['inforom', { inforom: { isCorrupt: false } }, {}, []],
  ['readability', sensors(true, true, true), {}, ['ReadingIncomplete']],
  ['readability', sensors(false), {}, ['SensorUnreadable']],
  ['readability', sensors(true), {}, []],
  ['slowdown', { slowdowns: { hw_slowdown: said(true), hw_thermal_slowdown: said(true) } }, {}, ['ThermalSlowdown']],
  ['slowdown', { slowdowns: { hw_power_brake_slowdown: said(true) } }, {}, ['ClockSlowdown']],
  ['slowdown', { slowdowns: { hw_slowdown: said(false) } }, {}, []],
  ['temperature', { temperature: { memoryCelsius: 95, memoryLimitCelsius: 95 } }, {}, ['HighTemperature']],
  ['temperature', { temperature: { coreCelsius: 86, headroomCelsius: 1 } }, {}, []],
  ['nvlink-fabric', { switchFabric: { state: said('InProgress') } }, {}, ['NvLinkFabricDown']],
  ['nvlink-fabric', { switchFabric: { state: said('InProgress'), isPartitioned: true } }, {}, []],
  ['nvlink-fabric', { switchFabric: { isUnreadable: true } }, {}, UNCLEAR],
  ['mig', { mig: { isEnabled: false, isEnabledAfterReset: true } }, {}, ['MigModeMismatch']],
  ['mig', { mig: {} }, { settings: { expectedMigMode: 'enabled' } }, []],
  ['licence', { licence: { isLicensed: said(false) } }, {}, ['VgpuUnlicensed']],
  ['licence', { licence: {} }, {}, []],
  ['pcie-width', { pcieWidth: { lanes: 8 } }, { best: { pcieWidth: 16 } }, ['PcieLinkNarrow']],
  ['pcie-width', { pcieWidth: { lanes: 8 } }, { best: { pcieWidth: 8 } }, []],
  ['pcie-speed', speed(1, 0.9), { best: { pcieGeneration: 5 } }, ['PcieLinkSlow']],
  ['pcie-speed', speed(5, 0.9), { best: { pcieGeneration: 5 } }, []],
  ['pcie-speed', speed(1, 0), { best: { pcieGeneration: 5 } }, UNCLEAR],
  ['nvlinks', links([0], [1]), { best: { nvlinks: 2 } }, ['NvLinkDown']],
  ['nvlinks', links([], [0], { shouldAllBeUp: true, hasLinkedPeer: true }), {}, ['AllNvLinksDown', 'NvLinkDown']],
  ['nvlinks', links([], [0, 1]), {}, []],
  ['pcie-errors', {}, { growth: { uncorrectable: 1 } }, ['PcieErrors']],
  ['pcie-errors', {}, { growth: { correctable: 99 }, settings: { pcieErrorLimit: 100 } }, []],
  ['pcie-replays', {}, { growth: { replays: 600 }, settings: { errorWindow: 600_000 } }, ['PcieReplays']],
  ['pcie-replays', {}, { growth: { replays: 310 }, settings: { errorWindow: 600_000 } }, []],
  ['pcie-replays', { pcieReplays: { count: 90_000 } }, {}, []],
  ['nvlink-errors', { nvlinkErrors: {} }, { ...WATCHING, growth: { '3 recovery': 1 } }, ['NvLinkErrors']],
  ['nvlink-errors', { nvlinkErrors: {} }, { ...WATCHING, growth: { '3 crc': 1000 } }, ['NvLinkErrors']],
  ['nvlink-errors', { nvlinkErrors: {} }, { ...WATCHING, growth: { '3 crc': 999, '4 crc': 999, '3 replay': 999 } }, []],
  ['nvlink-errors', { nvlinkErrors: { 3: { crc: 9e6, recovery: 2 } } }, WATCHING, []],
  ['straggler', among(atWork(1782), atWork(1980)), {}, ['Straggler']],
  ['straggler', among(atWork(1500), atWork(1500), atWork(1980), atWork(1965)), {}, ['Straggler']],
  ['straggler', among(atWork(1800), atWork(1980), atWork(1965)), {}, []],
  ['straggler', among(atWork(1700), atWork(1710), atWork(1980)), {}, []],
  ['straggler', among(atWork(1800), atWork(1980)), SLOW_BEFORE, ['Straggler']],
  ['straggler', among(atWork(1830), atWork(1980)), SLOW_BEFORE, []],
  ['straggler', among(atWork(1200, { powerLimitWatts: 400 }), atWork(1980)), {}, []],
  ['straggler', among(atWork(1200)), SLOW_BEFORE, []],
  ['straggler', among(atWork(345, { utilizationRatio: 0 }), atWork(1980)), {}, UNCLEAR],
  ['straggler', among(atWork(1600), atWork(1980, { utilizationRatio: 0.1 })), {}, UNCLEAR],
  ['gpu-count', { gpuCount: { known: 7, isFinal: true } }, { settings: { expectedGpus: 8 } }, ['GpuCountLow']],
  ['gpu-count', { gpuCount: { known: 7, isFinal: false } }, { settings: { expectedGpus: 8 } }, []],
  ['driver-upgrade', upgrade(10), { settings: { driverUpgradeTimeout: 10 } }, ['DriverUpgradeOverrun', 'DriverUpgrade']],
  ['driver-upgrade', upgrade(9), { settings: { driverUpgradeTimeout: 10 } }, ['DriverUpgrade']],
  ['driver-upgrade', { driverUpgrade: {} }, {}, []],
  ['driver-mismatch', { driverVersions: { mismatch: 'version mismatch' } }, {}, ['DriverMismatch']],
  ['driver-mismatch', { driverVersions: { isAnyGpuRead: true } }, {}, []],
  ['driver-mismatch', { driverVersions: { isAnyGpuRead: false } }, {}, UNCLEAR],
  ['ipmi', { bmcSensors: [{ name: 'PS1', part: 'supply', state: 'failed' }] }, {}, ['PowerSupplyFailed']],
  ['ipmi', { bmcSensors: [{ name: 'FAN1', part: 'fan', state: 'warning' }] }, {}, []],
  ['hwmon', { hwmonSensors: [{ name: 'fan1', part: 'fan', state: 'failed' }] }, {}, ['FanFailed']],
  ['hwmon', { hwmonSensors: [{ name: 'fan1', part: 'fan', state: 'ok' }] }, {}, []],
  ['nvswitches', { switches: [{ pciAddress: '0000:05:00.0', answers: false }] }, {}, ['NvSwitchLost']],
  ['nvswitches', { switches: [] }, {}, []],
  ['memory-errors', { dimms: [{ label: 'A1', corrected: 0, uncorrected: 1 }] }, {}, ['UncorrectedMemoryError']],
  ['memory-errors', { dimms: [{ label: 'A1', corrected: 9000 }] }, { growth: { A1: 100 }, settings: { errorWindow: 1 } }, ['CorrectedMemoryErrors']],
  ['memory-errors', { dimms: [{ label: 'A1', corrected: 9000 }] }, { growth: { A1: 99 }, settings: { errorWindow: 1 } }, []],
  ['nvme', { nvmeControllers: [{ name: 'nvme0', state: 'dead' }] }, {}, ['DiskFailed']],
  ['nvme', { nvmeControllers: [{ name: 'nvme0', state: 'resetting' }] }, {}, []],
  ['raid', { raidArrays: [{ name: 'md0', missingDisks: 1, failedDisks: [] }] }, {}, ['RaidDegraded']],
  ['raid', { raidArrays: [{ name: 'md0', missingDisks: 0, failedDisks: ['sdc'] }] }, {}, []],
  ['infiniband-ports', port({}), { best: { 'ib/1': 400 } }, ['InfinibandPortDown']],
  ['infiniband-ports', port({ isActive: true, gigabits: 200 }), { best: { 'ib/1': 400 } }, ['InfinibandPortSlow']],
  ['infiniband-ports', port({}), {}, []],
  ['infiniband-flaps', port({}), { growth: { 'ib/1': 3 } }, ['InfinibandPortFlapping']],
  ['infiniband-flaps', port({}), { growth: { 'ib/1': 2 } }, []],
  ['roce-ports', roce({ isActive: false }), { best: { 'eth/1': 400 } }, ['RocePortDown']],
  ['roce-ports', roce({ isActive: false }), {}, []],
  ['roce-flaps', roce({}), { growth: { 'eth/1': 3 }, best: { 'eth/1': 400 } }, ['RocePortFlapping']],
  ['roce-flaps', roce({}), { growth: { 'eth/1': 2 }, best: { 'eth/1': 400 } }, []],
  ['roce-gids', roce({ hasGid: false }), { best: { 'eth/1 GID': 1 } }, ['RoceGidMissing']],
  ['roce-gids', roce({ hasGid: false }), {}, []],
  ['network-adapters', roce({}, { answers: false }), {}, ['NetworkAdapterLost']],
  ['network-adapters', roce({}), {}, []],
  ['network-errors', roce({}), { growth: { 'eth/1 0 symbol_error': 100 } }, ['NetworkPortErrors']],
  ['network-errors', roce({}), { growth: { 'eth/1 0 symbol_error': 99 } }, []],
  ['network-pcie', roce({}, {}, [{ pcieWidth: 16 }]), {}, ['NetworkPcieNarrow']],
  ['network-pcie', roce({}, {}, [{ pcieWidth: 8 }]), {}, []],
  ['network-pcie-errors', roce({}), { growth: { 'eth uncorrectable': 1 } }, ['NetworkPcieErrors']],
  ['network-pcie-errors', roce({}), { growth: { 'eth correctable': 99 }, settings: { pcieErrorLimit: 100 } }, []],
];

test.each(CASES)('%s on %j with %j finds %j', (name, readings, context, expected) => {
  const check = CHECKS.find((check) => check.name === name);
  const found = check.evaluate(readings, { settings: {}, growth: {}, best: {}, ...context });
  expect(found?.map(({ reason }) => reason)).toEqual(expected);
  expect(check.reasons).toEqual(expect.arrayContaining(expected ?? []));
});

test.each(CHECKS.map(({ name }) => name))('%s has a faulty case and a healthy one', (name) => {
  const outcomes = CASES.flatMap(([of, , , found]) =>
    of === name && found ? [found.length > 0] : [],
  );
  expect(new Set(outcomes)).toEqual(new Set([true, false]));
});

test('no two checks have one name', () => {
  expect(new Set(CHECKS.map(({ name }) => name)).size).toBe(CHECKS.length);
});

test('every reading that a check needs has a source', () => {
  const ofOtherSources = ['nvlinks', 'nvlinkErrors', 'pcieErrors', 'jobPeers'];
  const ofAmd = ['errorCounts', 'badPages', 'hive'];
  const ofTool = topicsFor(GPU_TOPICS_CHECKED).map(([name]) => name);
  expect([...ofTool, ...ofAmd, ...ofOtherSources].sort()).toEqual(GPU_TOPICS_CHECKED.toSorted());
});
