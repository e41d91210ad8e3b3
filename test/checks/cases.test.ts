// The inputs are made up after public reports, and the right results are model-labelled.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { judgeRun } from '../../vendors/nvidia/active-checks/judge-run.ts';
import { check, reasonsOf } from '../support/cli.ts';
import { judgeFiles } from '../support/judge.ts';

const folder = join(import.meta.dirname, '../cases');

/** The file, the report that it follows, the exit code, each GPU, and the reasons on the node. */
const CASES = [
  [
    'xid154-pf-flr.log',
    'NVIDIA/open-gpu-kernel-modules#1353',
    1,
    ['3b:00 Faulty Reset ResetRequired', '5e:00 Faulty Reboot RebootRequired'],
    ['NodeRebootRequired'],
  ],
  [
    'recovery-action-6-and-7.csv',
    'NVIDIA/open-gpu-kernel-modules#1353',
    1,
    ['18:00 Faulty Reset ResetRequired', '2a:00 Faulty Reboot RebootRequired'],
    ['NodeRebootRequired'],
  ],
  ['xid175.log', 'NVIDIA/open-gpu-kernel-modules#1230', 1, ['61:00 Faulty Reset FatalXid'], []],
  [
    'ubuntu-var-log-dmesg.log',
    'aikitoria/open-gpu-kernel-modules#9',
    1,
    ['3b:00 Lost Reboot FellOffBus'],
    [],
  ],
  [
    'probe-bar-invalid.log',
    'NVIDIA/gpu-operator#492',
    1,
    ['0b:00 Faulty Reboot BarUnassigned'],
    [],
  ],
  [
    'probe-none-initialized.log',
    'cloud-hypervisor/cloud-hypervisor#4353',
    1,
    ['00:06 Faulty Reboot BarUnassigned'],
    ['DriverNotLoaded'],
  ],
  ['probe-not-called.log', 'mattshma/bigdata#133', 3, [], ['DriverNotLoaded']],
  [
    'aer-fatal-recovery-failed.log',
    'rwth-i6/returnn#1500',
    1,
    ['41:00 Faulty Reboot PcieFatalError'],
    [],
  ],
  [
    'lspci-four-smi-three.txt',
    'NVIDIA/NVSentinel#684',
    1,
    [
      '21:00 Healthy None',
      '41:00 Healthy None',
      'c1:00 Healthy None',
      'a1:00 Faulty Reboot NotVisible',
    ],
    [],
  ],
  [
    'bug-report-gpu-moved.log',
    'NVIDIA/NVSentinel#684',
    0,
    ['5e:00 Healthy None EarlierFault', '86:00 Healthy None'],
    [],
  ],
  ['dcgmi-table-v3-fail.txt', 'IBM/autopilot#68', 1, [], ['ActiveCheckFailed']],
  ['dcgmi-error-46.json', 'aws/aws-k8s-tester#806', 3, [], ['DiagnosticError']],
  ['dcgmi-450-copy-utilization.json', 'NVIDIA/DCGM#272', 3, [], ['DiagnosticError']],
  ['dcgmi-xid45.json', 'NVIDIA/NVSentinel#1358', 3, [], ['DiagnosticError']],
  ['xid74-ignorable-bit.log', 'NVIDIA/NVSentinel#364', 0, ['9b:00 Healthy None XidNotice'], []],
  ['fabricmanager-abort.log', 'leptonai/gpud#1192', 1, [], ['NvSwitchManagerFailed']],
  [
    'fabricmanager-version-mismatch.log',
    'NVIDIA/gpu-operator#544',
    1,
    [],
    ['NvSwitchManagerFailed'],
  ],
  ['fabricmanager-multicast.log', 'NVIDIA/nccl#1043', 1, [], ['NvLinkMulticastFailed']],
  ['journal-multiline.json', 'NVIDIA/NVSentinel#155', 1, ['b1:00 Lost Reboot FellOffBus'], []],
  [
    'loki-query-range.json',
    'no report',
    1,
    ['5e:00 Lost Reboot FellOffBus', '3b:00 Healthy None ApplicationXid'],
    [],
  ],
  [
    'two-xids-one-line.log',
    'no report',
    1,
    ['3b:00 Healthy None ApplicationXid', '5e:00 Lost Reboot FellOffBus'],
    [],
  ],
  [
    'nvlink-all-down.txt',
    'leptonai/gpud#1085',
    1,
    ['Healthy None', 'Faulty Reboot AllNvLinksDown NvLinkDown'],
    [],
  ],
  ['nvlink-rx-detect.log', 'leptonai/gpud#1272', 1, [], ['NvLinkDiscoveryFailed']],
  [
    'xid45-after-149.log',
    'NVIDIA/open-gpu-kernel-modules#1150',
    1,
    ['cb:00 Faulty Reset DrainAndReset'],
    [],
  ],
  ['power-cable.log', 'no report', 1, ['3b:00 Faulty Replace ServiceRequired'], []],
  [
    'needs-open-module.log',
    'awslabs/amazon-eks-ami#2768',
    1,
    ['2f:00 Faulty None WrongKernelModule'],
    [],
  ],
  ['uvm-fatal.log', 'NVIDIA/open-gpu-kernel-modules#1342', 1, [], ['NodeRebootRequired']],
  [
    'reset-required-assertion.log',
    'kubernetes-sigs/dra-driver-nvidia-gpu#982',
    1,
    [],
    ['UnnamedGpuFault'],
  ],
  [
    'fabric-status-unknown-error.csv',
    'aws/eks-node-monitoring-agent#141',
    1,
    ['53:00 Faulty None NvLinkFabricDown', '64:00 Healthy None'],
    [],
  ],
  ['vgpu-unlicensed.txt', 'Azure/AKS#4868', 1, ['00:00 Faulty None VgpuUnlicensed'], []],
  [
    'power-state-inaccessible.log',
    'kata-containers/kata-containers#11708',
    1,
    ['21:00 Lost Reboot WakeFailed'],
    [],
  ],
  ['reports/aer-correctable.log', 'pop-os/pop#3363', 0, [], []],
  [
    'reports/aer-surprise-down-old-kernel.log',
    'wilicc/gpu-burn#1',
    1,
    ['02:00 Faulty Reboot PcieFatalError'],
    [],
  ],
  [
    'reports/assertion-no-colon.log',
    'NVIDIA/open-gpu-kernel-modules#402',
    3,
    [],
    ['UnrecognisedDriverError'],
  ],
  ['reports/clean-load.log', 'NVIDIA/open-gpu-kernel-modules#531', 0, [], []],
  ['reports/fabricmanager-good-start.log', 'NVIDIA/nvtrust#128', 0, [], []],
  ['reports/fabricmanager-nothing-to-do.log', 'NVIDIA/gpu-operator#610', 0, [], ['NvSwitchNotice']],
  [
    'reports/fabricmanager-start-script.log',
    'data-infra/cube-studio#29',
    0,
    [],
    ['NvSwitchNotice'],
  ],
  ['reports/firmware-missing.log', 'NixOS/nixpkgs#454772', 3, [], ['UnrecognisedDriverError']],
  [
    'reports/fsp-boot-failed.log',
    'NVIDIA/nvtrust#77',
    1,
    ['01:00 Faulty Reboot InitFailed'],
    ['UnrecognisedDriverError'],
  ],
  ['reports/gpu-is-lost-check-failed.log', 'openwall/john#5835', 1, [], ['UnnamedGpuFault']],
  [
    'reports/gpu-is-lost-no-xid.log',
    'NVIDIA/open-gpu-kernel-modules#688',
    1,
    [],
    ['UnnamedGpuFault'],
  ],
  [
    'reports/init-failed-out-of-memory.log',
    'NVIDIA/open-gpu-kernel-modules#892',
    1,
    ['01:00 Faulty Reboot InitFailed'],
    ['UnrecognisedDriverError'],
  ],
  ['reports/legacy-gpu-talos.log', 'siderolabs/talos#8764', 3, [], ['DriverNotLoaded']],
  [
    'reports/lspci-and-unknown-error.txt',
    'kata-containers/runtime#2546',
    1,
    ['00:08 Lost Reboot FellOffBus'],
    [],
  ],
  [
    'reports/lspci-idle-downgraded.txt',
    'tinygrad/open-gpu-kernel-modules#6',
    3,
    [],
    ['UnrecognisedInput'],
  ],
  [
    'reports/modeset-no-progress.log',
    'NVIDIA/open-gpu-kernel-modules#1252',
    3,
    [],
    ['UnrecognisedDriverError'],
  ],
  [
    'reports/needs-proprietary-module.log',
    'negativo17/nvidia-driver#158',
    1,
    ['09:00 Faulty None WrongKernelModule'],
    ['DriverNotLoaded'],
  ],
  [
    'reports/not-ready-giving-up.log',
    'bryansteiner/gpu-passthrough-tutorial#39',
    1,
    ['01:00 Lost Reboot WakeFailed'],
    [],
  ],
  ['reports/nouveau-firmware.log', 'NVIDIA/tegra-nouveau-rootfs#10', 0, [], []],
  ['reports/out-of-memory.log', 'NVIDIA/open-gpu-kernel-modules#848', 0, [], []],
  ['reports/smi-table-mig.txt', 'NVIDIA/gpu-operator#1310', 0, ['19:00 Healthy None'], []],
  ['reports/sxid-22013.log', 'NVIDIA/nvtrust#124', 0, [], ['NvSwitchNotice']],
  [
    'reports/unsupported-by-release.log',
    'MrMEEE/bumblebee-Old-and-abbandoned#583',
    1,
    ['01:00 Faulty None WrongKernelModule'],
    ['DriverNotLoaded'],
  ],
  ['reports/vram-full-drm.log', 'NVIDIA/open-gpu-kernel-modules#1078', 0, [], []],
  [
    'reports/wpr2-already-up.log',
    'NVIDIA/open-gpu-kernel-modules#1058',
    1,
    ['01:00 Faulty Reboot InitFailed'],
    ['UnrecognisedDriverError'],
  ],
  [
    'reports/xid149-link-minus-one.log',
    'leptonai/gpud#1174',
    1,
    ['01:00 Faulty Reset FatalXid', '01:00 Healthy None XidNotice'],
    [],
  ],
];

/** The file, the report that it follows, the tool and its exit code. */
const TOOL_FAILURES = [
  ['gpu-fryer-zero-gflops.txt', 'huggingface/gpu-fryer#10', 'gpu-fryer', 0],
  ['nvbandwidth-pattern-mismatch.txt', 'NVIDIA/nvbandwidth#34', 'nvbandwidth', 1],
];

const summary = (gpu) =>
  [gpu.pciAddress?.slice(5, 10), gpu.health, gpu.remedy, ...reasonsOf(gpu)]
    .filter(Boolean)
    .join(' ');

test.each(CASES)('%s (%s) gives exit code %i', async (name, _, exitCode, gpus, ofNode) => {
  const verdict = await judgeFiles([join(folder, name)]);
  expect([verdict.exitCode, verdict.gpus.map(summary), [...new Set(reasonsOf(verdict))]]).toEqual([
    exitCode,
    gpus,
    ofNode,
  ]);
});

test.each(TOOL_FAILURES)('%s (%s) is a failure of %s', (name, _, tool, exitCode) => {
  const output = readFileSync(join(folder, name), 'utf8');
  expect(judgeRun({ exitCode, output }, { tool }).result).toBe('fail');
});

test('every file has a right result', () => {
  const files = readdirSync(folder, { recursive: true }).filter((name) =>
    /\.(?!md)\w+$/.test(name),
  );
  expect(files.sort()).toEqual([...CASES, ...TOOL_FAILURES].map(([name]) => name).sort());
});

test.each([
  ['power-cable.log', /power cable/, /power cables/],
  ['needs-open-module.log', /needs NVIDIA's open kernel modules/, /open kernel modules/],
  ['reports/needs-proprietary-module.log', /needs NVIDIA's proprietary/, /proprietary/],
  ['probe-bar-invalid.log', /BAR.*gave it up$/, /Above 4G/],
  ['xid45-after-149.log', /^Xid 149/, /gpu-reset/],
])('for %s, the message and the next step name the cause', async (name, message, nextStep) => {
  const { gpus } = await check([join(folder, name)]);
  expect(gpus[0].findings).toMatchObject([
    { message: expect.stringMatching(message), nextStep: expect.stringMatching(nextStep) },
  ]);
});
