// What amdgpu's lines mean, by their words after the GPU's address. The first rule that fits counts.
import type { Reason } from '../../../model/reasons.ts';

export interface LineRule {
  pattern: RegExp;
  finding?: [reason: Reason, message: string];
  /** The findings that the line shows to be over. */
  ends?: Reason[];
  /** The GPU has been started afresh. */
  isReset?: boolean;
  /** One GPU logs it, and it holds for all of its hive. */
  isOfHive?: boolean;
  /** It says that some GPU has a fatal error, which need not be the one that logs it. */
  isFatal?: boolean;
  /** It repeats old errors. */
  isTotal?: boolean;
}

const UNDER_WAY: Reason[] = ['GpuHang', 'DriverResetting'];
const RESET = {
  ends: [
    ...UNDER_WAY,
    'UncorrectableError',
    'DriverResetDisabled',
    'DriverResetFailed',
    'FellOffBus',
    'WakeFailed',
  ],
  isReset: true,
} satisfies Partial<LineRule>;

/** The driver also prints counts of 0. */
const counted = (kind: string, before = 'in') =>
  new RegExp(
    String.raw`^(?:socket: \d+,? die: \d+,? )?[1-9]\d* (?:new )?${kind} hardware errors detected ${before} \w+ block`,
  );

export const LINE_RULES: LineRule[] = [
  {
    pattern: /^\[(?:gfx|mm)hub\d*\] (?:(?:no-)?retry )?page fault/,
    finding: ['ApplicationFault', 'An application had a page fault on the GPU'],
  },
  {
    pattern: counted('uncorrectable'),
    finding: ['UncorrectableError', 'The GPU has had an uncorrectable error'],
  },
  {
    pattern: counted('uncorrectable', 'in total in'),
    finding: [
      'UncorrectableError',
      'The GPU has had an uncorrectable error, and the log shows no reset',
    ],
    isTotal: true,
  },
  {
    pattern:
      /^(?:poison is consumed by|GPU reset for \w+ RAS poison consumption|RAS poison consumption, fall back to gpu reset)/,
    finding: ['UncorrectableError', 'A job has read data that an uncorrectable error had damaged'],
  },
  {
    pattern: /^uncorrectable hardware error ?\(ERREVENT_ATHUB_INTERRUPT\)/,
    finding: [
      'DriverResetting',
      'The driver resets the hive, after a fatal error in one of its GPUs',
    ],
    isOfHive: true,
    isFatal: true,
  },
  {
    pattern: counted('correctable', '(?:in total )?in'),
    finding: ['CorrectedError', 'The GPU has corrected an error'],
  },
  {
    pattern: new RegExp(`^Poison is created|${counted('deferred').source}`),
    finding: ['CorrectedError', 'The GPU has marked bad data in its memory'],
  },
  {
    pattern: /^(?:ring \S+ timeout, but soft recovered|Ring \S+ reset succe)/,
    finding: ['ResetByDriver', 'The driver has ended a hang without a reset of the whole GPU'],
    ends: ['GpuHang'],
  },
  {
    pattern:
      /^(?:ring \S+ timeout|qcm fence wait loop timeout|The cp might be in an unrecoverable|MES might be in unrecoverable)/,
    finding: ['GpuHang', 'A queue of the GPU hangs'],
  },
  {
    pattern:
      /^SMU: (?:I'm not done with your previous command|No response|.{0,80}response:0xFFFFFFFF)/,
    finding: ['GpuHang', "The GPU's firmware does not answer"],
  },
  {
    pattern: /^GPU reset begin!/,
    finding: ['DriverResetting', 'The driver has begun a reset'],
    isOfHive: true,
  },
  {
    pattern: /^(?:GPU reset\(\d+\) succeeded|PCIe error recovery succeeded)/,
    finding: ['ResetByDriver', 'The driver has reset the GPU'],
    ...RESET,
  },
  { pattern: /^Initialized amdgpu /, ...RESET, ends: [...RESET.ends, 'InitFailed'] },
  {
    pattern:
      /^(?:GPU reset\(\d+\) failed|ASIC reset failed|GPU reset end with ret = -|GPU Recovery Failed|PCIe error recovery failed)/,
    finding: ['DriverResetFailed', "The driver's reset of the GPU has failed"],
    ends: UNDER_WAY,
  },
  {
    pattern: /^GPU recovery disabled/,
    finding: [
      'DriverResetDisabled',
      "The GPU needs a reset, and the driver's recovery is turned off",
    ],
    ends: UNDER_WAY,
  },
  {
    pattern: /^device lost from bus/,
    finding: ['FellOffBus', 'The GPU has fallen off the bus'],
    ends: UNDER_WAY,
  },
  {
    pattern: /^(?:Unable to|can't) change power state from \w+ to D0.{1,20}inaccessible/,
    finding: ['WakeFailed', 'The GPU did not wake: its PCI configuration space cannot be read'],
  },
  {
    pattern: /^amdgpu_device_ip_resume failed/,
    finding: ['WakeFailed', 'The driver could not bring the GPU back from sleep'],
  },
  {
    pattern: /^(?:Fatal error during GPU init|probe (?:of \S+|with driver amdgpu) failed)/,
    finding: ['InitFailed', 'The driver could not initialise the GPU'],
  },
  {
    pattern: /^RAS records: ?\d+ exceeds 90% of threshold/,
    finding: ['MemoryWear', "The GPU's bad pages have passed 90 % of the driver's threshold"],
  },
  {
    pattern:
      /^(?:Saved bad pages \d+ reaches threshold|RAS records: ?\d+ exceed (?:error )?threshold|This GPU is in BAD status)/,
    finding: ['BadPageLimit', "The GPU's bad pages have reached the driver's threshold"],
  },
  {
    pattern: /^WARN: GPU (?:is throttled|thermal throttling temperature reached)/,
    finding: ['ThermalSlowdown', 'The GPU is throttled'],
  },
  {
    pattern: /^ERROR: GPU (?:over temperature range|HW Critical Temperature Fault)/,
    finding: ['CriticalTemperature', 'The GPU has passed its critical temperature'],
  },
  {
    pattern: /^(?:AER: )?PCIe Bus Error: severity=Uncorrect/,
    finding: ['PcieErrors', 'The PCIe link had an uncorrectable error'],
  },
];
