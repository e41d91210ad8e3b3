// Every input here is made up, in the shapes that the real tools print.
import { describe, expect, test } from 'vitest';
import { LIMITS } from '../../model/limits.ts';
import { gpuwarden, reasonsOf, scratchFile } from '../support/cli.ts';
import { judge } from '../support/judge.ts';
import {
  addressOf,
  bugReportParts,
  dmesg,
  nvlinkStatus,
  queryText,
  uuidOf,
  xidOn,
} from '../support/made-up-reports.ts';

const reasonsByGpu = ({ gpus }) => gpus.map(reasonsOf);
const action = (from, to) =>
  xidOn(0, 154, `GPU recovery action changed from 0x${from} (a) to 0x${to} (b)`);
const LOADING = 'NVRM: loading NVIDIA UNIX x86_64 Kernel Module  590.48.01';

describe('layouts', () => {
  const lines = [
    [action(0, 1), 'ResetRequired'],
    [`nvidia ${addressOf(0)}: AER: can't recover (no error_detected callback)`, 'PcieFatalError'],
    [`nvidia: probe of ${addressOf(0)} failed with error -1`, 'InitFailed'],
  ];
  test.each([
    '[   19.440634] kernel: %',
    '[   19.440634] gpu-7 kernel: [   19.440634] %',
    'gpu-7: [   19.440634] %',
    '10.0.0.7: kern: warning: [2026-05-20T02:46:53.859954762Z]: %',
    '2026-10-03T10:42:07.1Z stdout F [   19.440634] %',
    '2026-10-03T10:42:07Z {host="gpu-7", job="journal"} %',
    '2026-10-03T10:42:07Z gpu-7: %',
    '2026-10-03 10:42:07.123\t%',
    '<4>1 2026-10-03T10:42:07.000001+00:00 gpu-7 kernel - - - %',
    'Oct  3 10:42:07 gpu-7 kern.warn kernel: %',
    'Oct  3 10:42:07 gpu-7 vmunix: %',
    'Oct  3 10:42:07 %',
    '10月 03 10:42:07 gpu-7 kernel: %',
    '[pod/dmesg-x7/main] %',
    '> %',
    'level=warn msg="%" node=gpu-7',
    '"2026-10-03 10:42:07","%",gpu-7',
    '{"log":"%\\n","stream":"stdout"}',
    '{"labels":{"job":"journal"},"line":"%","timestamp":"2026-10-03T10:42:07Z"}',
    '[{"jsonPayload":{"MESSAGE":"%"}}]',
  ])('%s is read', async (layout) => {
    for (const [line, reason] of lines) {
      const before = `${layout.replace('%', LOADING)}\n`;
      expect(reasonsByGpu(await judge(before + layout.replace('%', line))), line).toEqual([
        [reason],
      ]);
    }
  });

  test.each(['#012', '\\x0a', '\\n', ' '])('lines joined by "%s" are told apart', async (joint) => {
    const lines = [
      `NVRM: The NVIDIA GPU ${addressOf(0)}`,
      'NVRM: (PCI ID: 10de:26b9) installed in this system has',
      'NVRM: fallen off the bus and is not responding to commands.',
    ];
    expect(reasonsByGpu(await judge(dmesg(lines.join(joint))))).toEqual([['FellOffBus']]);
  });

  test("the journal's bytes are read, and a process's name is no line of the driver", async () => {
    const MESSAGE = [...Buffer.from(xidOn(0, 79, 'pid=7, name=\u0001, gone'))];
    expect(reasonsByGpu(await judge(JSON.stringify({ MESSAGE })))).toEqual([['FellOffBus']]);
    const named = await judge(dmesg(xidOn(0, 13, 'pid=7, name=NVRM: failed, Ch 00000008')));
    expect([named.exitCode, named.findings]).toEqual([0, []]);
  });

  const nanoseconds = (second) => `17913600${second}000000000`;
  const loki = (entries) => ({
    data: {
      result: [
        { stream: {}, values: entries.map(([second, line]) => [nanoseconds(second), line]) },
      ],
    },
  });
  test("Loki's reply is no all-clear if it is cut short, and an array of entries is whole", async () => {
    const crash = xidOn(0, 43, 'channel 0x00000008');
    const reply = JSON.stringify(
      loki([
        [20, crash],
        [10, action(0, 1)],
      ]),
    );
    const cut = await judge(reply.slice(0, reply.indexOf(nanoseconds(10))));
    expect(cut.exitCode).toBe(3);
    expect(cut.findings[0].message).toMatch(/JSON is cut short/);

    const entry = JSON.stringify({ line: crash });
    expect((await judge(`[\n${entry},\n${entry}\n]`)).exitCode).toBe(0);
  });

  const each = (layout) => (entries) =>
    entries.map(([second, line]) => layout(second, line)).join('\n');
  test.each([
    ["Loki's reply", (entries) => JSON.stringify(loki(entries))],
    ['the same, indented', (entries) => JSON.stringify(loki(entries), undefined, 2)],
    [
      'the same, of journal entries',
      (entries) =>
        JSON.stringify(
          loki(entries.map(([second, MESSAGE]) => [second, JSON.stringify({ MESSAGE })])),
        ),
    ],
    [
      "logcli's jsonl",
      each((second, line) => JSON.stringify({ line, timestamp: `2026-10-03T10:42:${second}Z` })),
    ],
    ['journalctl -r', each((second, line) => `Oct 03 10:42:${second} gpu-7 kernel: ${line}`)],
  ])('%s means the same oldest first and newest first', async (_, render) => {
    const recovered = [
      [10, action(0, 1)],
      [20, action(1, 0)],
    ];
    const failedAgain = [
      [10, action(1, 0)],
      [20, action(0, 1)],
    ];
    for (const [entries, exitCode] of [
      [recovered, 0],
      [failedAgain, 1],
    ]) {
      for (const order of [entries, entries.toReversed()])
        expect((await judge(render(order))).exitCode).toBe(exitCode);
    }
  });

  test('a log that is newest first and too long to be turned round says so', async () => {
    const line = (age) => `${1791360000 - age}.000000 gpu-7 kernel: ${xidOn(0, 13)}\n`;
    const content = Array.from({ length: LIMITS.savedReversedLines + 1 }, (_, age) => line(age));
    expect(await judge(content.join(''))).toMatchObject({
      exitCode: 3,
      findings: [{ message: expect.stringContaining('newest first') }],
    });
  });
});

describe('Xid 48', () => {
  test.each([
    [
      [
        [0, 48],
        [1.5, 63],
      ],
      false,
    ],
    [
      [
        [0, 63],
        [0.1, 48],
      ],
      false,
    ],
    [
      [
        [0, 48],
        [0.1, 64],
        [1.5, 48],
        [3, 48],
      ],
      false,
    ],
    [
      [
        [0, 48],
        [60, 63],
      ],
      true,
    ],
    [
      [
        [0, 63],
        [60, 48],
      ],
      true,
    ],
    [
      [
        [0, 48],
        [0.1, 63],
        [60, 48],
      ],
      true,
    ],
    [
      [
        [0, 48],
        [0.1, 63],
        [0.2, 95],
      ],
      true,
    ],
  ])('with lines at %j, the GPU is unusable: %s', async (lines, isFatal) => {
    const content = lines.map(([at, code]) => `[ ${(100 + at).toFixed(6)}] ${xidOn(0, code)}\n`);
    const [gpu] = (await judge(content.join(''))).gpus;
    expect([gpu.health, reasonsOf(gpu).includes('FatalXid')]).toEqual(['Faulty', isFatal]);
  });

  test("is not excused by another GPU's remap", async () => {
    expect(reasonsByGpu(await judge(dmesg(xidOn(0, 48), xidOn(1, 63))))).toEqual([
      ['FatalXid'],
      ['RemapPending'],
    ]);
  });
});

test('a contained error is put down to the hardware, and not to the job', async () => {
  const { stdout, exitCode } = await gpuwarden(['check', scratchFile(dmesg(xidOn(0, 94)))]);
  expect(exitCode).toBe(0);
  expect(stdout).toMatch(/hardware memory error that ended one process[^]*it was not at fault/);
});

describe('an error line that no rule understands', () => {
  const unknown = (text) => `NVRM: kfooBar_IMPL: ${text}`;

  test('is quoted once, however often it comes, and is no clean bill of health', async () => {
    const lines = [unknown('step 0x1f failed'), unknown('step 0x20 failed'), unknown('timed out')];
    const verdict = await judge(dmesg(...lines), queryText({}));
    expect(verdict.exitCode).toBe(3);
    expect(verdict.findings.map(({ message }) => message)).toEqual([
      `Not understood: ${lines[0]}`,
      `Not understood: ${lines[2]}`,
    ]);
  });

  test('is quoted only up to the limit', async () => {
    const lines = [...'ghijklmnop'].map((letter) => unknown(`${letter} failed`));
    expect((await judge(dmesg(...lines))).findings).toHaveLength(LIMITS.quotedDriverErrors);
  });

  test("counts in the NVSwitch manager's log too", async () => {
    const line = (level) => `[Oct 07 2026 06:12:40] [${level}] [tid 2214] something new failed`;
    expect([(await judge(line('ERROR'))).exitCode, (await judge(line('INFO'))).exitCode]).toEqual([
      3, 0,
    ]);
  });

  test('is over after a reboot, if the GPU reads well', async () => {
    const report = bugReportParts({ lastBoot: [unknown('failed')], smi: queryText({}) }).join('');
    expect(await judge(report)).toMatchObject({
      exitCode: 0,
      findings: [{ reason: 'EarlierFault' }],
    });
  });

  test.each([
    'NVRM: GPU Board Serial Number: 0000000000000',
    'NVRM: Persistence mode is deprecated and will be removed in a future release.',
    'NVRM: GPU 0000:3b:00.0 is already bound to vfio-pci.',
    'NVRM: nvCheckOkFailedNoLog: Check failed: Out of memory [NV_ERR_NO_MEMORY] (0x00000051)',
    'nvidia: module verification failed: signature and/or required key missing - tainting kernel',
    "nvidia 0001:00:00.0: can't derive routing for PCI INT A",
    'nvidia-modeset: WARNING: GPU:0: Unable to read EDID for display device DP-0',
    'nvidia-nvswitch0: open (major=510)',
    'nvidia-peermem nv_get_p2p_free_callback:127 ERROR detected invalid context',
    'vfio-pci 0000:21:00.0: Unable to change power state from D3cold to D0, device inaccessible',
  ])('is not "%s"', async (line) => {
    expect(await judge(dmesg(line))).toMatchObject({ exitCode: 0, gpus: [], findings: [] });
  });
});

test('a load that fails is ended by one that does not', async () => {
  const failed = [
    'NVRM: The NVIDIA probe routine was not called for 1 device(s).',
    'NVRM: No NVIDIA graphics adapter probed!',
  ];
  expect((await judge(dmesg(LOADING, ...failed))).exitCode).toBe(3);
  expect(await judge(dmesg(...failed, LOADING))).toMatchObject({ exitCode: 0, findings: [] });
});

describe('lspci beside nvidia-smi', () => {
  const device = (index, rest = '') =>
    `${addressOf(index).slice(5)} 3D controller: NVIDIA Corporation Device 2330 (rev a1)\n${rest}`;
  const audio =
    '3b:00.1 Audio device: NVIDIA Corporation Device 22ba (rev a1)\n\tKernel driver in use: snd_hda_intel\n';
  test.each([
    [
      'the same GPU, its audio and a switch',
      `${device(0)}${audio}83:00.0 Bridge: NVIDIA Corporation Device 22a3 (rev a1)\n`,
      [[]],
    ],
    ['its virtual functions', device(0) + device(0).replace('00.0', '00.4'), [[]]],
    ['one more, by number', `${device(0)}3c:00.0 0302: 10de:2330 (rev a1)\n`, [[], ['NotVisible']]],
    [
      'one that the driver has',
      device(0) + device(1, '\tKernel driver in use: nvidia\n\tKernel modules: nvidia\n'),
      [[], ['NotVisible']],
    ],
    [
      'one that is passed through',
      device(0) + device(1, '\tKernel driver in use: vfio-pci\n'),
      [[], ['DriverNotBound']],
    ],
    [
      'one with no driver',
      device(0) + device(1, '\tKernel modules: nouveau, nvidia\n'),
      [[], ['DriverNotBound']],
    ],
    [
      'one that does not answer',
      device(0) + device(1, '\t!!! Unknown header type 7f\n'),
      [[], ['FellOffBus']],
    ],
  ])('with %s', async (_, lspci, expected) => {
    expect(reasonsByGpu(await judge(queryText({}), lspci))).toEqual(expected);
  });

  test('blames none for a report that was taken with -i, and all where none is found', async () => {
    const oneOfTwo = queryText({}).replace(/(Attached GPUs +: )1/, '$12');
    expect((await judge(oneOfTwo, device(0) + device(1))).exitCode).toBe(0);
    expect(reasonsByGpu(await judge(`${device(0)}No devices were found\n`))).toEqual([
      ['NotVisible'],
    ]);
  });

  test('counts where nvidia-smi gives no addresses, and finds a switch that does not answer', async () => {
    const silent = '83:00.0 Bridge: NVIDIA Corporation Device 22a3 (rev ff)\n';
    const verdict = await judge(nvlinkStatus('NVIDIA B200', '11'), device(0) + device(1) + silent);
    expect(reasonsOf(verdict)).toEqual(['NvSwitchLost', 'GpuCountLow']);
  });
});

describe('a GPU of an earlier boot', () => {
  const at = (slot, chip, code) => [
    `NVRM: GPU at PCI:${addressOf(slot).slice(0, -2)}: ${uuidOf(chip)}`,
    xidOn(slot, code),
  ];
  const report = (lastBoot) => judge(bugReportParts({ lastBoot, smi: queryText({}, {}) }).join(''));

  test.each([79, 64])('is not listed if another has its slot, after Xid %i', async (code) => {
    const verdict = await report(at(0, 9, code));
    expect([verdict.exitCode, reasonsByGpu(verdict), reasonsOf(verdict)]).toEqual([
      0,
      [[], []],
      ['EarlierFault'],
    ]);
  });

  test('takes a fault that needs a replacement to its new slot', async () => {
    expect((await report(at(0, 1, 64))).gpus).toMatchObject([
      { uuid: uuidOf(0), health: 'Healthy' },
      { uuid: uuidOf(1), pciAddress: addressOf(1), remedy: 'Replace' },
    ]);
  });

  test('is still lost if it is nowhere, and well if its cable has been connected', async () => {
    expect(reasonsByGpu(await report(at(5, 5, 79)))).toContainEqual(['FellOffBus']);
    expect((await report(at(0, 0, 54))).exitCode).toBe(0);
  });
});

test('GPUs without any NVLink up are not cut off from each other', async () => {
  const second = (model, links) => nvlinkStatus(model, links).replace(uuidOf(0), uuidOf(1));
  const both = (model, links) => judge(nvlinkStatus(model, '00') + second(model, links));
  expect((await both('NVIDIA B200', '00')).exitCode).toBe(0);
  expect((await both('NVIDIA A100 80GB PCIe', '11')).exitCode).toBe(0);
  expect((await both('NVIDIA B200', '11')).gpus[0]).toMatchObject({
    health: 'Faulty',
    nvlinks: { active: 0, inactive: 18 },
  });
});

test("the headroom is read under the manual's newer name", async () => {
  const report = queryText({}).replace(
    'GPU Max Operating Temp            : 87 C',
    'GPU Current T.Limit Temp : -1 C',
  );
  expect(reasonsByGpu(await judge(report))).toEqual([['HighTemperature']]);
});
