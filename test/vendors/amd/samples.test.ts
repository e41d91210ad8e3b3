// Real output, which is kept outside the repository. GPUWARDEN_SAMPLES names its folder.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { link } from '../../../lab/hardware/amd-sysfs.ts';
import { readPartitions } from '../../../vendors/amd/host/kfd.ts';
import { check, reasonsOf } from '../../support/cli.ts';
import { simulatedHost } from '../../support/host.ts';

const folder =
  process.env.GPUWARDEN_SAMPLES ?? join(import.meta.dirname, '../../../../shared/samples');
const isPresent = existsSync(join(folder, 'amd'));
if (!isPresent)
  console.warn(`Skipping the tests on AMD's real output: ${folder}/amd does not exist.`);

/** Such a sample is a folder, flattened to `path:line`. */
function unpack(tree, name, into) {
  const files = new Map();
  for (const [, path, line] of readFileSync(join(folder, name), 'utf8').matchAll(/^(.+?):(.*)$/gm))
    files.set(path, `${files.get(path) ?? ''}${line}\n`);
  for (const [path, text] of files) tree.write(`${into}/${path}`, text);
}

describe.skipIf(!isPresent)("AMD's real output", () => {
  test('a corrected error is healthy, consumed poison needs a reset, and too many bad pages a new GPU', async () => {
    const { exitCode, gpus } = await check([join(folder, 'amd/ras-lines.dmesg-decode.log')]);
    expect(exitCode).toBe(1);
    expect(gpus).toMatchObject([
      { pciAddress: '0000:c1:00.0', vendor: 'AMD', health: 'Healthy' },
      { pciAddress: '0000:68:00.0', health: 'Faulty', remedy: 'Reset' },
      { pciAddress: '0000:08:00.0', health: 'Faulty', remedy: 'Replace' },
    ]);
  });

  test('a Radeon with no error counts, no hive and no name is healthy', async () => {
    const { host, flags } = simulatedHost(0);
    const device = 'sys/bus/pci/devices/0000:09:00.0';
    unpack(host.tree, 'amd/vega10-pci.sysfs.txt', device);
    link(host.tree, `${device}/driver`, 'sys/bus/pci/drivers/amdgpu');
    const { exitCode, gpus } = await check(flags);
    expect([exitCode, gpus.map(reasonsOf)]).toEqual([0, [[]]]);
    expect(gpus[0].uuid).toBe('GPU-0123456789abcdef');
  });

  test.each([
    ['mi308x8-cpx', 32, '0000:0a:00.0'],
    ['mi210x8-two-hives', 8, '0000:63:00.0'],
  ])('the topology %s has eight GPUs in %i parts', (name, count, first) => {
    const { host } = simulatedHost(0);
    unpack(host.tree, `amd/${name}.kfd.txt`, 'sys/class/kfd/kfd/topology');
    const partitions = readPartitions(host.tree.root);
    const distinct = (key) => new Set(partitions.map((partition) => partition[key])).size;
    expect(['renderMinor', 'pciAddress', 'uniqueId'].map(distinct)).toEqual([count, 8, 8]);
    expect(partitions.find(({ renderMinor }) => renderMinor === 128).pciAddress).toBe(first);
  });
});
