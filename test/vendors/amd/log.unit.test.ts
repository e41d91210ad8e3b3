// Made-up lines, in the words of amdgpu in Linux 6.12.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { POLICY_TABLE } from '../../../model/reasons.ts';
import { AmdgpuMessages } from '../../../vendors/amd/log/driver-messages.ts';
import { LINE_RULES } from '../../../vendors/amd/log/line-rules.ts';
import { anyText } from '../../properties/arbitraries.ts';
import { forAll } from '../../properties/for-all.ts';
import { reasonsOf } from '../../support/cli.ts';
import { judge } from '../../support/judge.ts';

const [A, B] = ['0000:68:00.0', '0000:c1:00.0'];
const on = (address, text) => `amdgpu ${address}: ${text.startsWith('{') ? '' : 'amdgpu: '}${text}`;
const dmesg = (lines, seconds = 100) =>
  lines.map((line) => `[ ${seconds}.000000] ${line}\n`).join('');
const ofA = (...texts) => texts.map((text) => on(A, text));

const NEW_ERROR =
  '{14}socket: 5, die: 1, 1 new uncorrectable hardware errors detected in umc block';
const TOTAL =
  '{14}socket: 5, die: 1, 1 uncorrectable hardware errors detected in total in umc block';
const FATAL = '{14}uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!';
const HANG = 'qcm fence wait loop timeout expired';
const BEGIN = 'GPU reset begin!. Source:  3';
const RESUMING = 'GPU reset succeeded, trying to resume';
const SUCCESS = 'GPU reset(2) succeeded!';

// prettier-ignore
const CASES = [
  [[NEW_ERROR, TOTAL], 'Faulty Reset', ['UncorrectableError']],
  [['2 uncorrectable hardware errors detected in gfx block'], 'Faulty Reset', ['UncorrectableError']],
  [['socket: 4, die: 0 1 uncorrectable hardware errors detected in sdma block'], 'Faulty Reset', ['UncorrectableError']],
  [[TOTAL], 'Faulty Reset', ['UncorrectableError']],
  [[NEW_ERROR, BEGIN, SUCCESS, TOTAL], 'Healthy None', ['ResetByDriver']],
  [[NEW_ERROR, BEGIN, SUCCESS, NEW_ERROR], 'Faulty Reset', ['ResetByDriver', 'UncorrectableError']],
  [[NEW_ERROR, BEGIN, RESUMING], 'Faulty Reset', ['UncorrectableError', 'DriverResetting']],
  [[NEW_ERROR.replace('1 new', '0 new'), TOTAL.replace('1 unc', '0 unc')], undefined, []],
  [[NEW_ERROR.replace('uncorrectable', 'correctable')], 'Healthy None', ['CorrectedError']],
  [[NEW_ERROR.replace('uncorrectable', 'deferred'), '{15}Poison is created'], 'Healthy None', ['CorrectedError']],
  [['{14}poison is consumed by client 12, kick off gpu reset flow'], 'Faulty Reset', ['UncorrectableError']],
  [['GPU reset for GFX RAS poison consumption is issued!'], 'Faulty Reset', ['UncorrectableError']],
  [['{1}[Hardware Error]: Accelerator Check Architecture events logged', '{1}[Hardware Error]: aca entry[00].STATUS=0xdc2040000000011b'], undefined, []],
  [[HANG], 'Unknown None', ['GpuHang']],
  [['ring sdma0 timeout, signaled seq=7, emitted seq=9'], 'Unknown None', ['GpuHang']],
  [['ring gfx_0.0.0 timeout, but soft recovered'], 'Healthy None', ['ResetByDriver']],
  [[HANG, BEGIN, RESUMING, SUCCESS], 'Healthy None', ['ResetByDriver']],
  [[HANG, BEGIN, RESUMING, 'GPU reset(2) failed'], 'Faulty Reboot', ['DriverResetFailed']],
  [[BEGIN, `ASIC reset failed with error, -62 for drm dev, ${A}`], 'Faulty Reboot', ['DriverResetFailed']],
  [[BEGIN, 'GPU reset end with ret = -62'], 'Faulty Reboot', ['DriverResetFailed']],
  [[BEGIN, SUCCESS, 'GPU reset end with ret = 0'], 'Healthy None', ['ResetByDriver']],
  [[HANG, 'GPU recovery disabled.'], 'Faulty Reset', ['DriverResetDisabled']],
  [[BEGIN, 'device lost from bus!'], 'Lost Reboot', ['FellOffBus']],
  [['Fatal error during GPU init'], 'Faulty Reboot', ['InitFailed']],
  [['Saved bad pages 176 reaches threshold value 128', BEGIN, SUCCESS], 'Faulty Replace', ['BadPageLimit', 'ResetByDriver']],
  [['RAS records:176 exceed threshold:128, GPU will not be initialized', 'Fatal error during GPU init'], 'Faulty Replace', ['BadPageLimit']],
  [['RAS records:120 exceeds 90% of threshold:128'], 'Degraded None', ['MemoryWear']],
  [['[gfxhub0] no-retry page fault (src_id:0 ring:24 vmid:3 pasid:32769)', 'VM_L2_PROTECTION_FAULT_STATUS:0x00301031'], 'Healthy None', ['ApplicationFault']],
  [['[mmhub0] page fault (src_id:0 for process device lost from bus! pid 7)'], 'Healthy None', ['ApplicationFault']],
  [[' for process GPU reset(2) failed pid 7'], undefined, []],
  [['WARN: GPU is throttled, expect performance decrease. VR.'], 'Degraded None', ['ThermalSlowdown']],
  [['ERROR: GPU over temperature range(SW CTF) detected!'], 'Faulty None', ['CriticalTemperature']],
  [['Runlist is getting oversubscribed. Expect reduced ROCm performance.', 'MEM ECC is active.'], undefined, []],
];

test.each(CASES)('%j is %s', async (texts, state, reasons) => {
  const { gpus, findings } = await judge(dmesg(ofA(...texts)));
  expect(findings).toEqual([]);
  expect(
    gpus.map((gpu) => [gpu.pciAddress, gpu.vendor, `${gpu.health} ${gpu.remedy}`, reasonsOf(gpu)]),
  ).toEqual(state ? [[A, 'AMD', state, reasons]] : []);
});

test('by default, only a lost GPU loses its pods', () => {
  const reasons = LINE_RULES.flatMap(({ finding }) => finding?.[0] ?? []);
  const evicting = reasons.filter(
    (reason) => !['Observe', 'Taint'].includes(POLICY_TABLE[reason].action),
  );
  expect(evicting).toEqual(['FellOffBus']);
});

test('a fatal error is blamed on the GPU that counts it, and not on the one that logs it', async () => {
  const unnamed = await judge(dmesg([on(B, FATAL)]));
  expect([unnamed.exitCode, reasonsOf(unnamed), unnamed.gpus[0].health]).toEqual([
    1,
    ['FatalGpuError'],
    'Unknown',
  ]);

  const named = await judge(dmesg([on(B, FATAL), on(A, NEW_ERROR)]));
  expect(named).toMatchObject({
    findings: [],
    gpus: [{ health: 'Unknown' }, { pciAddress: A, health: 'Faulty' }],
  });

  const ended = await judge(
    dmesg([on(B, FATAL), on(A, NEW_ERROR), on(B, BEGIN), on(A, SUCCESS), on(B, SUCCESS)]),
  );
  expect(ended).toMatchObject({ exitCode: 0, findings: [] });
});

test.each([
  [399, 3, 'DriverResetting'],
  [400, 1, 'DriverResetFailed'],
])(
  'a reset from second 100, in a log that goes on to second %i, gives %i',
  async (end, exitCode, reason) => {
    const verdict = await judge(dmesg(ofA(BEGIN)) + dmesg(['eth0: link up'], end));
    expect([verdict.exitCode, reasonsOf(verdict.gpus[0])]).toEqual([exitCode, [reason]]);
  },
);

test("an older driver's lines without an address do not pass for health", async () => {
  const hang =
    '[drm:amdgpu_job_timedout [amdgpu]] *ERROR* ring gfx timeout, signaled seq=1, emitted seq=3';
  const failure = '[drm:amdgpu_job_timedout [amdgpu]] *ERROR* GPU Recovery Failed: -62';
  expect(await judge(dmesg([hang]))).toMatchObject({
    exitCode: 3,
    findings: [{ reason: 'GpuHang' }],
  });
  expect(await judge(dmesg([hang, ...ofA(BEGIN, SUCCESS)]))).toMatchObject({
    exitCode: 0,
    findings: [],
  });
  expect(await judge(dmesg([hang, on(A, BEGIN), failure]))).toMatchObject({
    gpus: [{ pciAddress: A, remedy: 'Reboot' }],
  });
  expect(await judge(dmesg([failure]))).toMatchObject({ exitCode: 3, gpus: [] });
});

test.each([
  ['DDR5', 0],
  ['HBM', 1],
])('a failed reset of a device with %s memory gives %i', async (memory, exitCode) => {
  const lines = [
    on(A, 'VRAM: 512M'),
    `[drm] RAM width 128bits ${memory}`,
    on(A, 'GPU reset(1) failed'),
  ];
  expect(await judge(dmesg(lines))).toMatchObject({ exitCode });
});

test("one log can have both vendors' faults, and another program's line is none", async () => {
  const lines = [
    'kernel: NVRM: Xid (PCI:0000:3b:00): 79, pid=7, GPU has fallen off the bus.',
    `kernel: ${on(A, NEW_ERROR)}`,
    `python3[71]: ${on(B, 'device lost from bus!')}`,
  ];
  const { gpus } = await judge(lines.map((line) => `Feb 23 16:24:18 gpu-7 ${line}\n`).join(''));
  expect(gpus.map(({ vendor, health }) => [vendor, health])).toEqual([
    [undefined, 'Lost'],
    ['AMD', 'Faulty'],
  ]);
});

test('an agent, which reads the counts itself, takes no total for a new error', () => {
  expect(new AmdgpuMessages().parseRecord(on(A, TOTAL))).toEqual([]);
});

test('no text after a page fault changes its meaning', () =>
  forAll(
    fc.oneof(anyText, fc.constantFrom(...CASES.flatMap(([texts]) => ofA(...texts)))),
    (text) => {
      const events = new AmdgpuMessages().parseRecord(on(A, `[gfxhub0] retry page fault ${text}`));
      expect(events).toMatchObject([{ pciAddress: A, finding: { reason: 'ApplicationFault' } }]);
    },
  ));
