// The trace here is made up. It goes through the same checks and decisions as the real one.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { replay } from '../../bench/replay/replay.ts';

const fault = (node, cause, startDay, minutes) => {
  const [kind, description] = cause.split(/: (.*)/);
  const endDay = startDay + minutes / 1440;
  return { node, startDay, endDay, level: 'Hardware Failure', class: kind, description };
};

const DOUBLE_BIT = 'GPU: GPU DBE(Double Bit ECC) > Threshold';
const FAN = 'Fan: Speed Critical (Sensor)';
const FAULTS = [
  // So few nodes have a budget of one, so the second fan waits for the first one's repair.
  fault('a', FAN, 1, 600),
  fault('b', FAN, 1.1, 1440),
  fault('c', 'GPU: GPU Lost', 3, 1440),
  fault('c', 'Parameter Plane Cable: Link Down', 5, 120),
  fault('d', 'GPU: nvidia-smi Timeout', 6, 120),
  fault('d', 'Motherboard: Motherboard Failed', 7, 120),
  fault('d', 'Software Tool: Kubelet Date Absent', 8, 120),
  fault('d', 'Riser Card: RiserCard Fault', 9, 120),
  fault('e', 'NIC: NIC Lost', 8, 0.5),
  fault('e', 'GPU: Silent Data Corruption', 9, 120),
  fault('e', 'Unknown Error: Unknown Error', 10, 120),
  // Each ends with only a reboot, and after the third the GPU waits for a person.
  ...[11, 12, 13].map((day) => fault('f', DOUBLE_BIT, day, 12)),
  fault('a', 'Unknown Error: Unknown Error', 15, 12),
];

let printed = '';
let figures;
const row = (name) =>
  printed
    .split('\n')
    .map((line) => line.split('|').map((cell) => cell.trim()))
    .find(([, first]) => first === name)
    .slice(2, -1);

beforeAll(async () => {
  figures = await replay(FAULTS, (text) => (printed += text), { nodes: 7, days: 16 });
});

test.each([
  [FAN, ['2', '2', '0 / 2', '0 / 1', 'FanFailed']],
  ['GPU: GPU Lost', ['1', '1', '1 / 1', '0 / 0', 'FellOffBus']],
  ['Parameter Plane Cable: Link Down', ['1', '1', '0 / 1', '0 / 0', 'RocePortDown']],
  ['GPU: nvidia-smi Timeout', ['1', '1', '1 / 1', '0 / 0', expect.stringContaining('DriverHung')]],
  ['Motherboard: Motherboard Failed', ['1', '1', '0 / 0', '0 / 0', 'AgentSilent']],
  ['Software Tool: Kubelet Date Absent', ['1', '1', '0 / 0', '0 / 0', 'KubeletSilent']],
  ['Riser Card: RiserCard Fault', ['1', '1', '0 / 1', '0 / 0', 'BoardFault']],
  // It is over before its grace time.
  ['NIC: NIC Lost', ['1', '0', '0 / 0', '0 / 0', '']],
  ['GPU: Silent Data Corruption', ['1', '0', '0 / 0', '0 / 0', '']],
  [DOUBLE_BIT, ['3', '3', '3 / 3', '0 / 0', expect.stringContaining('RemapPending')]],
])('%s', (cause, expected) => {
  expect(row(cause)).toEqual(expected);
});

test('misses stay in the denominator, and faults without a cause are only counted', () => {
  expect(printed).toContain('2 have no named cause');
  expect(printed).toContain('model-labelled');
  expect(figures.map(({ value }) => value)).toEqual([1100 / 13, 900 / 13, 1]);
});

test('nothing harmless takes a node out, and a hold that outlasts its repair is shown', () => {
  expect(row('Healthy nodes taken out')).toEqual(['0', '0']);
  expect(row('Healthy nodes kept out for another cause')).toEqual(['1', '1']);
  expect(printed).toContain('f: kept out for 2 days by RepeatOffender');
  // Seven GPUs, for the lost GPU's day and those two.
  expect(row('GPU-days stranded').map(Math.round)).toEqual([0, 21]);
});

test('without the trace, it says how to get it', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'gpuwarden-no-samples-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const { exitCode, stderr } = await execa('tsx', ['bench/main.ts', 'replay'], {
    ...{ preferLocal: true, reject: false },
    env: { GPUWARDEN_SAMPLES: folder },
  });
  expect(exitCode).toBe(1);
  expect(stderr).toContain(`The fault trace is not at ${folder}/trace/fault_trace.json`);
  expect(stderr).toContain('github.com/stepfun-ai/InfiniteHBD-Trace');
});
