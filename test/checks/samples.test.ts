// Real tool output, which is kept outside the repository. GPUWARDEN_SAMPLES names its folder.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parseInformation } from '../../adapters/host/procfs.ts';
import { BASIC_FIELDS, listedFields } from '../../adapters/host/smi-query.ts';
import { check, reasonsOf } from '../support/cli.ts';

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
    expect(await judge(name)).toMatchObject({
      exitCode: 0,
      gpus: [{ pciAddress, health: 'Healthy', remedy: 'None', findings: [] }],
      findings: [],
    });
  });

  test.each([
    'smi-csv/h100-590/load.compute-apps.csv',
    'smi-csv/h100-590/retired-pages.csv',
    'smi-csv/h100-590/help-query-gpu.txt',
    'smi-text/a10-535-remap-pending.q.txt',
    'smi-xml/simulated-gpu-lost-580.xml',
    'pci/h100x8.lspci-vvv.txt',
  ])('%s is another kind of file, and is not called healthy', async (name) => {
    expect(await judge(name)).toMatchObject({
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
  });

  test("the driver's information file gives UUID, minor and model", () => {
    expect(parseInformation(read('proc/v100.information'))).toEqual({
      uuid: expect.stringMatching(/^GPU-/),
      minor: 0,
      model: 'Tesla V100-SXM2-16GB',
    });
  });
});
