// Real tool output, which is kept outside the repository. GPUWARDEN_SAMPLES names its folder.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { dcgmMetrics } from '../../exporter/dcgm-metrics.ts';
import { NO_READINGS } from '../../model/snapshots.ts';
import { judgeRun } from '../../vendors/nvidia/active-checks/judge-run.ts';
import { parseInformation } from '../../vendors/nvidia/host/procfs.ts';
import { BASIC_FIELDS, listedFields } from '../../vendors/nvidia/smi/query.ts';
import { readGpu } from '../../vendors/nvidia/readings/topics.ts';
import { QueryText } from '../../vendors/nvidia/saved/query-text.ts';
import { QueryXml } from '../../vendors/nvidia/saved/query-xml.ts';
import { SmiRow } from '../../vendors/nvidia/smi/row.ts';
import { check, reasonsOf } from '../support/cli.ts';
import { simulatedHost } from '../support/host.ts';
import { judgeFiles } from '../support/judge.ts';
import { OPTIONAL_FIELDS, TOPICS } from '../support/smi-fields.ts';
import { DCGM_FAIL, DCGM_PASS } from '../support/tool-output.ts';

const folder =
  process.env.GPUWARDEN_SAMPLES ?? join(import.meta.dirname, '../../../shared/samples');
const isPresent = existsSync(folder);
if (!isPresent) console.warn(`Skipping the tests on real tool output: ${folder} does not exist.`);

const judge = (name) => check([join(folder, name)]);
const read = (name) => readFileSync(join(folder, name), 'utf8');

describe.skipIf(!isPresent)('real tool output', () => {
  test('a raw kernel log without a fault is clean', async () => {
    expect(await judge('kernel/no-xid.kmsg')).toMatchObject({
      exitCode: 0,
      gpus: [],
      findings: [],
    });
  });

  test('five Xid 119 need a reset, and no process is blamed', async () => {
    const { exitCode, gpus } = await judge('kernel/xid119.dmesg-ctime.log');
    expect(exitCode).toBe(1);
    expect(gpus).toMatchObject([
      {
        pciAddress: '0000:9b:00.0',
        uuid: expect.stringMatching(/^GPU-/),
        health: 'Faulty',
        remedy: 'Reset',
        xidCounts: { 119: 5 },
      },
    ]);
    expect(reasonsOf(gpus[0])).toEqual(['FatalXid']);
    expect(gpus[0].findings[0].message).not.toMatch(/pid=|name=/);
  });

  test('hundreds of Xid 13 and 43 leave the GPU healthy', async () => {
    expect(await judge('kernel/xid13-43.dmesg-decode.log')).toMatchObject({
      exitCode: 0,
      gpus: [
        {
          pciAddress: '0000:38:00.0',
          uuid: null,
          health: 'Healthy',
          remedy: 'None',
          xidCounts: { 13: 629, 43: 7 },
        },
      ],
    });
  });

  test('Xid 48, 63 and 94 are one GPU that needs a reset', async () => {
    expect(await judge('kernel/xid48-63-94.dmesg-iso.log')).toMatchObject({
      exitCode: 1,
      gpus: [
        {
          pciAddress: '0000:19:00.0',
          health: 'Faulty',
          remedy: 'Reset',
          xidCounts: { 48: 1, 63: 1, 94: 9 },
        },
      ],
      findings: [],
    });
  });

  test('Xid 79 is a lost GPU, and the switches that follow are not GPUs', async () => {
    expect(await judge('kernel/xid79-sxid20034.dmesg.log')).toMatchObject({
      exitCode: 1,
      gpus: [{ pciAddress: '0000:91:00.0', health: 'Lost' }],
      findings: [{ reason: 'NvSwitchFatal' }],
    });
  });

  const machines = {
    'h100-590': '0000:00:09.0',
    'h100-mig-590': expect.any(String),
    'l40s-595': '0000:01:00.0',
    'rtx2080s-595': '0000:0c:00.0',
  };
  const tables = Object.entries(machines).flatMap(([machine, address]) =>
    ['idle', 'load'].map((state) => [`smi-csv/${machine}/${state}.query-gpu.csv`, address]),
  );
  test.each(tables)('%s is one healthy GPU', async (name, pciAddress) => {
    expect(await judgeFiles([join(folder, name)])).toMatchObject({
      exitCode: 0,
      gpus: [{ pciAddress, health: 'Healthy', remedy: 'None', findings: [] }],
      findings: [],
    });
  });

  test("the same values are healthy as a live host's readings", async () => {
    const { host, flags, uuids } = simulatedHost(tables.length);
    for (const [index, [name]] of tables.entries()) {
      const [fields, cells] = read(name)
        .split('\n')
        .map((line) => line.split(', '));
      const row = new SmiRow(fields, cells);
      for (const field of [...BASIC_FIELDS.slice(2), ...OPTIONAL_FIELDS])
        host.setReading(uuids[index], field, row.text(field) ?? '[N/A]');
    }
    expect(await check(flags)).toMatchObject({
      exitCode: 0,
      gpus: tables.map(() => ({ findings: [] })),
    });
  });

  const healthyReports = {
    'smi-text/rtx4090x8-535.q.txt': ['01', '23', '41', '61', '81', 'a1', 'c1', 'e1'],
    'smi-xml/a100-570.xml': ['06'],
    'smi-xml/a100-mig-535.xml': ['01'],
    'smi-xml/a10g-515.xml': ['00'],
    'smi-xml/b200x8-580.xml': ['8f', '90', '96', '97', 'c4', 'c5', 'cb', 'cc'],
    'smi-xml/gb200x4-580.xml': ['29', '3f', '9c', 'b2'],
    'smi-xml/h100x8-580.xml': ['53', '64', '75', '86', '97', 'a8', 'b9', 'ca'],
    'smi-xml/l40s-595.xml': ['30'],
  };
  test.each(Object.entries(healthyReports))('%s is healthy on buses %j', async (name, buses) => {
    const gpus = buses.map((bus) => ({
      pciAddress: expect.stringContaining(`:${bus}:`),
      uuid: expect.stringMatching(/^GPU-/),
      health: 'Healthy',
      findings: [],
    }));
    expect(await judgeFiles([join(folder, name)])).toMatchObject({
      exitCode: 0,
      gpus,
      findings: [],
    });
  });

  test.each([
    [
      'h100-590',
      { nvlinks: { active: 18, inactive: 0 }, holders: [{}, {}, { command: 'gpu_burn' }] },
    ],
    ['h100-mig-590', { holders: expect.any(Array) }],
    ['l40s-595', { model: 'NVIDIA L40S' }],
    ['rtx2080s-595', { nvlinks: { active: 0, inactive: 0 } }],
  ])(
    'the files of %s are one healthy GPU, and none of them alone is a fault',
    async (machine, details) => {
      const paths = readdirSync(join(folder, 'smi-csv', machine))
        .filter((name) => !name.startsWith('help'))
        .map((name) => join(folder, 'smi-csv', machine, name));
      expect(await check(paths)).toMatchObject({
        exitCode: 0,
        findings: [],
        gpus: [{ health: 'Healthy', findings: [], ...details }],
      });
      for (const path of paths) {
        const showsHealth = /query-gpu|\.q\.|nvlink/.test(path);
        expect((await judgeFiles([path])).exitCode, path).toBe(showsHealth ? 0 : 3);
      }
    },
  );

  test('a pending remap needs a reset, though Reset Required says No', async () => {
    expect(await judge('smi-text/a10-535-remap-pending.q.txt')).toMatchObject({
      exitCode: 1,
      gpus: [
        { pciAddress: '0000:07:00.0', remedy: 'Reset', findings: [{ reason: 'RemapPending' }] },
      ],
    });
  });

  test('the PCIe replays of healthy H100s are read from the text and the XML', () => {
    const replaysIn = (Reader, name) => {
      const counts = [];
      const addRow = (row) => counts.push(readGpu(row, TOPICS).readings.pcieReplays.count);
      const reader = new Reader({ addRow });
      for (const line of read(name).split('\n')) reader.read(line.trim());
      reader.end();
      return counts.sort();
    };
    expect(replaysIn(QueryText, 'smi-csv/h100-590/load.q.txt')).toEqual([9]);
    expect(replaysIn(QueryXml, 'smi-xml/h100x8-580.xml')).toEqual([
      106, 144, 145, 150, 158, 162, 172, 174,
    ]);
  });

  test("a busy H100's row gives dcgm-exporter's metrics in their own units", () => {
    const [fields, cells] = read('smi-csv/h100-590/load.query-gpu.csv')
      .split('\n')
      .map((line) => line.split(', '));
    const { readings, ...gpu } = readGpu(new SmiRow(fields, cells), TOPICS);
    const snapshot = { ...NO_READINGS, gpus: [{ ...gpu, readings, findings: [] }] };
    const values = dcgmMetrics('n1').map(({ name, samples }) => [name, samples(snapshot)[0].value]);
    expect(Object.fromEntries(values)).toMatchObject({
      ...{ SM_CLOCK: 1980, MEM_CLOCK: 2619, POWER_USAGE: 631.95, GPU_UTIL: 100, MEM_COPY_UTIL: 11 },
      ...{ FB_USED: 19818, FB_FREE: 61263, FB_RESERVED: 479, ENC_UTIL: 0, ROW_REMAP_FAILURE: 0 },
    });
    expect(readings).toMatchObject({
      usage: { powerLimitWatts: 700 },
      slowdownSeconds: { sw_power_cap: 0 },
    });
  });

  test('one lost GPU in XML does not hide the fault of the other', async () => {
    const { gpus } = await judge('smi-xml/simulated-gpu-lost-580.xml');
    expect(gpus.map((gpu) => [gpu.pciAddress, gpu.health, reasonsOf(gpu)])).toEqual([
      ['0000:0a:00.0', 'Faulty', ['RemapFailure', 'UncorrectableEcc']],
      ['0000:0b:00.0', 'Lost', ['FellOffBus']],
    ]);
  });

  test('ERR! for the fan is one unreadable sensor', async () => {
    expect(await judge('smi-text/geforce-525-fan-err.table.txt')).toMatchObject({
      exitCode: 0,
      gpus: [
        {
          pciAddress: '0000:01:00.0',
          health: 'Healthy',
          findings: [{ reason: 'SensorUnreadable' }],
        },
      ],
    });
  });

  test('eight A100 have 12 NVLinks each, and non-fatal switch errors blame no GPU', async () => {
    const names = ['a100x8-all-up.txt', 'fabricmanager-12028.log'];
    expect(await check(names.map((name) => join(folder, 'nvlink', name)))).toMatchObject({
      exitCode: 0,
      gpus: Array(8).fill({
        health: 'Healthy',
        findings: [],
        nvlinks: { active: 12, inactive: 0 },
      }),
      findings: [{ reason: 'NvSwitchNotice', message: expect.stringContaining('12028') }],
    });
  });

  test('eight InfiniBand ports are active, as a file and as sysfs, whatever link_downed says', async () => {
    const name = 'infiniband/h100-node.sysfs.txt';
    const { host, flags } = simulatedHost(1);
    for (const [, path, value] of read(name).matchAll(/^([^:]+):(.*)$/gm))
      host.tree.write(`sys/class/infiniband/${path}`, `${value}\n`);
    for (const args of [[join(folder, name)], flags]) {
      const verdict = await check([...args, '--expected-infiniband-ports=8']);
      expect(verdict).toMatchObject({
        exitCode: 0,
        findings: [],
        infinibandPorts: Array(8).fill({ isActive: true, gigabits: 400 }),
      });
      expect(verdict.infinibandPorts).toContainEqual(
        expect.objectContaining({ name: 'mlx5_1/1', linkLosses: 255 }),
      );
    }
  });

  test.each([
    ['diag-old-pass.json', 0, { result: 'pass' }, { exitCode: 0, findings: [] }],
    [
      'diag-old-fail.json',
      226,
      { result: 'error', message: 'Configuration, not hardware: Persistence Mode' },
      { exitCode: 3, findings: [{ reason: 'DiagnosticError' }] },
    ],
  ])(
    'dcgmi/%s, as an active check and as a saved file',
    async (name, exitCode, outcome, verdict) => {
      const path = join(folder, 'dcgmi', name);
      const output = readFileSync(path, 'utf8');
      expect(judgeRun({ exitCode, output }, { tool: 'dcgmi-diag' })).toMatchObject(outcome);
      expect(await judgeFiles([path])).toMatchObject(verdict);
    },
  );

  test("the made-up DCGM 4 reports fit DCGM's own schema", () => {
    const text = readFileSync(join(folder, 'dcgmi/diag-v4.schema.json'), 'utf8');
    const schema = z.fromJSONSchema({ ...JSON.parse(text), $schema: undefined });
    for (const report of [DCGM_PASS, DCGM_FAIL])
      expect(schema.safeParse(JSON.parse(report)).error).toBeUndefined();
    expect(schema.safeParse({}).success).toBe(false);
  });

  test.each([
    'smi-csv/h100-590/help-query-gpu.txt',
    'smi-csv/help-query-gpu-2021.txt',
    'pci/h100x8.lspci-vvv.txt',
    'dcgmi/diag-v4.schema.json',
  ])('%s is another kind of file, and is not called healthy', async (name) => {
    expect(await judgeFiles([join(folder, name)])).toMatchObject({
      exitCode: 3,
      gpus: [],
      findings: [{ reason: 'UnrecognisedInput' }],
    });
  });

  test('fields are discovered from the help of an old and a new driver', () => {
    const current = listedFields(read('smi-csv/h100-590/help-query-gpu.txt'));
    const old = listedFields(read('smi-csv/help-query-gpu-2021.txt'));
    for (const field of ['gpu_recovery_action', 'remapped_rows.pending']) {
      expect([current.has(field), old.has(field)]).toEqual([true, false]);
    }
    expect(BASIC_FIELDS.filter((field) => !old.has(field) || !current.has(field))).toEqual([]);
    expect(OPTIONAL_FIELDS.filter((field) => !current.has(field))).toEqual([
      'reset_status.reset_required',
      'reset_status.drain_and_reset_recommended',
      // Later drivers have this for `driver_version`.
      'kmd_version',
    ]);
  });

  test("the driver's information file gives UUID, minor and model", () => {
    expect(parseInformation(read('proc/v100.information'))).toEqual({
      uuid: expect.stringMatching(/^GPU-/),
      minor: 0,
      model: 'Tesla V100-SXM2-16GB',
    });
  });
});
