import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { GpuListing } from '../../vendors/nvidia/smi/gpu-listing.ts';
import { podUidOf } from '../../adapters/host/holder-scan.ts';
import { RdmaListing } from '../../adapters/host/rdma-listing.ts';
import { readPciBus } from '../../adapters/host/pci-bus.ts';
import { loadedModules, readUptimeMs } from '../../adapters/host/procfs.ts';
import { parseInformation } from '../../vendors/nvidia/host/procfs.ts';
import { readGpu } from '../../vendors/nvidia/readings/topics.ts';
import { lostAddressIn } from '../../vendors/nvidia/smi/messages.ts';
import { BASIC_FIELDS, listedFields, SmiQuery } from '../../vendors/nvidia/smi/query.ts';
import { fieldKey, SmiRow } from '../../vendors/nvidia/smi/row.ts';
import { parseSlurmNode } from '../../adapters/slurm/scontrol.ts';
import { GPU_CHECKS } from '../../checks/all-checks.ts';
import { evaluateOnce } from '../../checks/evaluate.ts';
import { canonicalUuid, uuidOfSerial } from '../../model/gpu-uuid.ts';
import { canonicalPciAddress } from '../../model/pci-address.ts';
import { scratchFolder } from '../support/cli.ts';
import { addressOf, nvlinkStatus, uuidOf } from '../support/made-up-reports.ts';
import { TOPICS } from '../support/smi-fields.ts';
import { anyText, damaged, pciAddress, smudged, uuid, word } from './arbitraries.ts';
import { forAll, staysQuick } from './for-all.ts';

const lineEnd = fc.constantFrom('\n', '\r\n');

function scratchHost() {
  const root = scratchFolder();
  const write = (path, content) => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  };
  return { root, write };
}

function queryAnswering(output) {
  const run = async ([what]) => ({
    outcome: 'exited',
    exitCode: 0,
    output: /^(--query-gpu|nvlink|-L)/.test(what) ? output : '',
  });
  return new SmiQuery({ run }, {}, BASIC_FIELDS);
}

const readingsOf = (row) => row && readGpu(row, TOPICS).readings;
const rowOf = (cells) => BASIC_FIELDS.map((field) => cells[field] ?? '0').join(', ');
const information = (name, minor) =>
  `Model: \t\t NVIDIA L4\nGPU UUID: \t ${name}\nDevice Minor: \t ${minor}\n`;
const slurmNode = (states, reason) =>
  `NodeName=gpu-7\n   State=${states.join('+')} Weight=1\n   Reason=${reason} [root@2026-02-23T16:24:18]\n`;

test("every tool's spelling of an address or a UUID gives the same one", () =>
  forAll(pciAddress, uuid, (address, name) => {
    const spellings = [address, `0000${address.toUpperCase()}`, ` PCI:${address.slice(0, -2)}\n`];
    expect(spellings.map(canonicalPciAddress)).toEqual([address, address, address]);
    expect([canonicalUuid(name.toUpperCase()), uuidOfSerial(name.slice(4))]).toEqual([name, name]);
  }));

test('a damaged address or UUID gives nothing, or a well-formed one', () =>
  forAll(damaged([addressOf(0), uuidOf(0)]), (text) => {
    expect(canonicalPciAddress(text) ?? '').toMatch(/^([\da-f]{4,8}(:[\da-f]{2}){2}\.[0-7])?$/);
    expect(canonicalUuid(text) ?? '').toMatch(/^(GPU-[\da-f-]{36})?$/);
  }));

test("nvidia-smi's rows are bound to their addresses, and a lost GPU to its own", () => {
  const gpu = fc.record({ address: pciAddress, uuid, heat: fc.nat(120), isLost: fc.boolean() });
  const gpus = fc.uniqueArray(gpu, { selector: ({ address }) => address });
  return forAll(gpus, lineEnd, async (given, end) => {
    const lines = given.map(({ address, uuid, heat, isLost }) =>
      isLost
        ? `Unable to determine the device handle for GPU0: ${address}: Unknown Error`
        : rowOf({ uuid, 'pci.bus_id': `0000${address.toUpperCase()}`, 'temperature.gpu': heat }),
    );
    const answers = await queryAnswering(lines.join(end)).read(given.map(({ address }) => address));
    for (const { address, uuid, heat, isLost } of given) {
      const { kind, row } = answers.get(address);
      expect([kind, row?.uuid, readingsOf(row)?.temperature.coreCelsius]).toEqual(
        isLost ? ['lost', undefined, undefined] : ['row', uuid, heat],
      );
    }
  });
});

test('output that is no CSV is a failure of the probe, and blames no GPU', () =>
  forAll(anyText, async (output) => {
    const answers = await queryAnswering(output).read([addressOf(0)]);
    expect([...answers.values()].map(({ kind }) => kind)).toEqual(['failed']);
  }));

test('a smudged row shows no fault', () =>
  forAll(smudged([rowOf({ uuid: uuidOf(0), 'pci.bus_id': addressOf(0) })]), async (output) => {
    const { kind, row } = (await queryAnswering(output).read([addressOf(0)])).get(addressOf(0));
    expect(['row', 'failed']).toContain(kind);
    for (const { reason } of evaluateOnce(GPU_CHECKS, readingsOf(row) ?? {}, {}))
      expect(reason).toBe('ReadingIncomplete');
  }));

test('a field is the same with a unit or without, and so is its number', () => {
  const unit = fc.constantFrom('W', 'MiB', '%', 'C');
  return forAll(fc.constantFrom(...BASIC_FIELDS), unit, fc.nat(), (field, suffix, hundredths) => {
    const header = `${field.toUpperCase()} [${suffix}]`;
    expect(fieldKey(header)).toBe(fieldKey(field));
    const row = new SmiRow([header], [` ${hundredths / 100} ${suffix}`]);
    expect(row.number(field)).toBe(hundredths / 100);
  });
});

test("the help's fields are found, and no word of their descriptions", () =>
  forAll(fc.array(fc.tuple(word, word, word)), lineEnd, (entries, end) => {
    const lines = entries.flatMap(([name, alias, other]) => [
      `"${name}" or "${alias}"`,
      `See "${other}".`,
    ]);
    expect(listedFields(lines.join(end))).toEqual(new Set(entries.flatMap(([a, b]) => [a, b])));
  }));

test('NVLinks and MIG devices are read back', () =>
  forAll(fc.stringMatching(/^1[01]{0,17}$/), fc.array(uuid), lineEnd, async (links, migs, end) => {
    const having = (state) => new Set([...links].flatMap((is, link) => (is === state ? link : [])));
    const status = nvlinkStatus('NVIDIA H100', links).replaceAll('\n', end);
    const [{ nvlinks }] = await queryAnswering(status).readNvLinks();
    expect(nvlinks).toEqual({ active: having('1'), inactive: having('0') });

    const devices = migs.map((id, place) => `  MIG 1g.10gb  Device  ${place}: (UUID: MIG-${id})`);
    const listing = [status.split(end)[0], ...devices].join(end);
    const [{ migUuids = [] }] = await queryAnswering(listing).listWithMigDevices();
    expect(migUuids).toEqual(migs.map((id) => `MIG-${id}`));
  }));

test("the driver's information is read back, and its minor can be stored", () =>
  forAll(uuid, fc.oneof(fc.nat(247), fc.bigInt(10n ** 16n, 10n ** 30n)), (name, minor) =>
    expect(parseInformation(information(name, minor))).toEqual({
      uuid: name,
      model: 'NVIDIA L4',
      minor: minor < 248 ? minor : undefined,
    }),
  ));

test('uptime and modules are read back', () => {
  const { root, write } = scratchHost();
  return forAll(fc.nat(), fc.array(word), async (seconds, modules) => {
    write('proc/uptime', `${seconds}.50 7.00\n`);
    write('proc/modules', modules.map((name) => `${name} 4096 1 other, Live 0x0\n`).join(''));
    expect(await readUptimeMs(root)).toBe(seconds * 1000 + 500);
    expect(await loadedModules(root)).toEqual(modules);
  });
});

test("sysfs gives a GPU's counts, and only all ones mean that it is silent", () => {
  const { root, write } = scratchHost();
  const put = (file, content) => write(`sys/bus/pci/devices/${addressOf(0)}/${file}`, content);
  put('vendor', '0x10de\n');
  put('class', '0x030200\n');
  const config = fc.array(fc.constantFrom(0xff, 0xff, 0xde, 0), { minLength: 4, maxLength: 4 });
  return forAll(config, fc.nat(255), fc.nat(), word, async (bytes, width, count, noise) => {
    put('config', Buffer.from(bytes));
    put('current_link_width', `${width}\n`);
    put('aer_dev_correctable', `RxErr 5\nTOTAL_ERR_COR ${count}\n`);
    put('aer_dev_fatal', noise);
    expect((await readPciBus(root, '0x10de')).gpus).toEqual([
      {
        pciAddress: addressOf(0),
        answers: bytes.some((byte) => byte !== 0xff),
        linkWidth: width > 32 ? 0 : width,
        errors: { correctable: count },
      },
    ]);
  });
});

test('InfiniBand ports are read back from lines in any order', () => {
  const order = fc.shuffledSubarray([0, 1, 2], { minLength: 3 });
  return forAll(word, fc.boolean(), fc.nat(1600), order, (device, isActive, gigabits, places) => {
    const files = [
      `state:${isActive ? '4: ACTIVE' : '1: DOWN'}`,
      `rate:${gigabits} Gb/sec (4X NDR)`,
      'counters/link_downed:3',
    ];
    const listing = new RdmaListing();
    for (const place of places)
      listing.read(`/sys/class/infiniband/${device}/ports/1/${files[place]}`);
    expect(listing.reading().infinibandPorts).toMatchObject([
      { name: `${device}/1`, isActive, gigabits, linkLosses: 3 },
    ]);
  });
});

test("a pod's UID is found under either cgroup driver, and none outside a pod", () =>
  forAll(fc.uuid(), word, (uid, name) => {
    const slice = `kubepods-burstable-pod${uid.replaceAll('-', '_')}.slice`;
    expect(podUidOf(`0::/kubepods.slice/${slice}/${name}.scope\n`)).toBe(uid);
    expect(podUidOf(`4:memory:/kubepods/burstable/pod${uid}/${name}\n`)).toBe(uid);
    expect(podUidOf(`0::/system.slice/${name}.service\n`)).toBeUndefined();
  }));

test("scontrol's state and reason are read back, whatever the reason says", () => {
  const states = fc.subarray(['IDLE', 'DRAIN', 'NOT_RESPONDING'], { minLength: 1 });
  const reason = fc.oneof(fc.string(), fc.constant('was State=DOWN [once]'));
  return forAll(states, reason, (given, text) =>
    expect(parseSlurmNode(slurmNode(given, text))).toEqual({ states: given, reason: text }),
  );
});

// Made up.
const OUTPUTS = [
  nvlinkStatus('NVIDIA H100', '10'),
  rowOf({ uuid: uuidOf(0), 'pci.bus_id': addressOf(0) }),
  `Unable to determine the device handle for GPU0: ${addressOf(0)}: Unknown Error`,
  information(uuidOf(0), 0),
  slurmNode(['IDLE'], 'none'),
  '/sys/class/infiniband/mlx5_0/ports/1/rate:400 Gb/sec',
  '0::/kubepods/pod11111110-2222-3333-4444-555555555555/a',
];

function readAsEverything(text) {
  const [gpus, ports] = [new GpuListing(), new RdmaListing()];
  for (const line of text.split('\n').filter(Boolean)) {
    gpus.read(line);
    ports.read(line);
    lostAddressIn(line);
  }
  readingsOf(new SmiRow(BASIC_FIELDS, text.split(',')));
  const { minor } = parseInformation(text);
  return {
    minor,
    ports: ports.reading().infinibandPorts,
    node: parseSlurmNode(text),
    pod: podUidOf(text),
  };
}

test('damaged output gives no number that could not be stored', () =>
  forAll(damaged(OUTPUTS), (text) => {
    const { minor, ports } = readAsEverything(text);
    const numbers = [minor, ...ports.map(({ gigabits }) => gigabits)];
    expect(numbers.filter((value) => !Number.isSafeInteger(value ?? 0))).toEqual([]);
  }));

test('long output takes no long time', () => staysQuick(OUTPUTS, readAsEverything));
