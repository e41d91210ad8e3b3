// Every input here is made up, in the shapes that the real tools print.
import { randomBytes } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { check, gpuwarden, reasonsOf, scratchFile } from '../support/cli.ts';
import { judge } from '../support/judge.ts';
import {
  addressOf,
  bugReportParts,
  dmesg,
  nvlinkStatus,
  queryText,
  queryXml,
  uuidOf,
  xidOn,
} from '../support/made-up-reports.ts';

const healths = ({ gpus }) => gpus.map(({ health }) => health);

describe.each([
  ['nvidia-smi -q', queryText],
  ['nvidia-smi -q -x', queryXml],
])('%s', (format, report) => {
  test.each([
    [{}, 'Healthy', []],
    [{ action: 'Reset' }, 'Faulty', ['ResetRequired']],
    [{ parity: '1' }, 'Faulty', ['UncorrectableEcc']],
    [{ threshold: 'Yes' }, 'Faulty', ['SramThresholdExceeded']],
    [{ pending: 'Yes' }, 'Faulty', ['RemapPending']],
    [{ failure: 'Yes' }, 'Faulty', ['RemapFailure']],
    [{ fabric: 'In Progress' }, 'Faulty', ['NvLinkFabricDown']],
    [{ lifetime: 'GPU requires reset' }, 'Faulty', ['ResetRequired']],
    [{ temperature: 'GPU is lost' }, 'Lost', ['FellOffBus']],
    [{ thermal: 'Active' }, 'Degraded', ['ThermalSlowdown']],
    [{ temperature: '87 C' }, 'Degraded', ['HighTemperature']],
    [{ migPending: 'Enabled' }, 'Degraded', ['MigModeMismatch']],
    [{ width: '8x' }, 'Healthy', []],
    [{ pending: 'Insufficient Permissions' }, 'Unknown', ['ReadingIncomplete']],
    [{ action: 'Unknown Error' }, 'Unknown', ['ReadingIncomplete']],
    [{ process: 'GPU is lost' }, 'Healthy', []],
    [{ process: xidOn(0, 79) }, 'Healthy', []],
    [{ process: `Unable to determine the device handle for GPU${addressOf(0)}` }, 'Healthy', []],
  ])('%j is %s, and its neighbours healthy', async (changes, health, reasons) => {
    const verdict = await judge(report({}, changes, {}));
    expect(verdict).toMatchObject({ findings: [], inputs: [{ formats: [format] }] });
    expect(healths(verdict)).toEqual(['Healthy', health, 'Healthy']);
    expect(verdict.gpus[1]).toMatchObject({ uuid: uuidOf(1), pciAddress: addressOf(1) });
    expect(reasonsOf(verdict.gpus[1])).toEqual(reasons);
  });

  const faulty = report({}, { pending: 'Yes' });
  const withPrompts = `root@gpu-7:~# ${format}\n${faulty}root@gpu-7:~# `;
  const windows = `\ufeff${withPrompts.replaceAll('\n', '\r\n')}`;
  const expected = {
    exitCode: 1,
    findings: [],
    gpus: [{ health: 'Healthy' }, { health: 'Faulty' }],
  };

  test.each([
    ['a byte-order mark', `\ufeff${faulty.trimStart()}`],
    ['big-endian UTF-16', Buffer.from(windows, 'utf16le').swap16()],
    ['UTF-16 without a mark', Buffer.from(faulty, 'utf16le')],
    ['its indentation lost', faulty.replace(/^[ \t]+/gm, '').replace(/ +/g, ' ')],
    ['no-break spaces', faulty.replaceAll(' ', '\u00a0')],
    ['a Markdown fence', `Here it is:\n\`\`\`\n${faulty}\`\`\`\nThanks, Ops\n`],
    ['a second sample after it', faulty + report({}, {})],
  ])('is read the same with %s', async (_, content) => {
    expect(await judge(content)).toMatchObject(expected);
  });

  test('the command reads it with prompts, CRLF, UTF-16 and gzip, from standard input', async () => {
    const input = gzipSync(Buffer.from(windows, 'utf16le'));
    expect(await check(['-'], { input })).toMatchObject(expected);
  });

  test('wherever it is cut short, the fault is found or the cut is named', async () => {
    const firstGpu = faulty.search(/GPU 0000|<gpu id/);
    for (let length = firstGpu; length < faulty.length; length += 23) {
      const { exitCode, findings } = await judge(faulty.slice(0, length));
      if (exitCode === 1) continue;
      const said = findings.map(({ message }) => message).join();
      expect(said, `cut at ${length}`).toMatch(/cut short|shows 1 of the 2|nothing in it/);
    }
  });
});

test('XML on one line is read', async () => {
  const content = queryXml({}, { failure: 'Yes' }).replace(/\s*\n\s*/g, '');
  expect(healths(await judge(content))).toEqual(['Healthy', 'Faulty']);
});

test("an old driver's counts by number of bits are read, and only the volatile ones", async () => {
  const counts = (period, total) =>
    `${period}\nSingle Bit\nTotal : 5\nDouble Bit\nTotal : ${total}\n`;
  const report = (total) =>
    `GPU 0000:3B:00.0\nEcc Errors\n${counts('Volatile', total)}${counts('Aggregate', 9)}`;
  expect([healths(await judge(report(0))), healths(await judge(report(2)))]).toEqual([
    ['Healthy'],
    ['Faulty'],
  ]);
});

test('a report on one GPU of several says so, and one with a lost GPU is whole', async () => {
  const oneOfTwo = queryText({}).replace(/(Attached GPUs +: )1/, '$12');
  expect(await judge(oneOfTwo)).toMatchObject({
    exitCode: 0,
    findings: [{ reason: 'PartialInput' }],
  });
  const loss = `Unable to determine the device handle for GPU${addressOf(1)}: Unknown Error\n`;
  expect(await judge(oneOfTwo + loss)).toMatchObject({
    findings: [],
    gpus: [{ health: 'Healthy' }, { health: 'Lost' }],
  });
});

test.each([
  ['0', ' 30%   38C    P0', 'Healthy'],
  ['Off', ' N/A   38C    P0', 'Healthy'],
  ['2', ' N/A   38C    P0', 'Faulty'],
  ['ERR!', 'ERR!  ERR!  ERR!', 'Unknown'],
])("nvidia-smi's table with ECC %s and sensors %s is %s", async (ecc, sensors, health) => {
  const table = `| NVIDIA-SMI 590.48.01   Driver Version: 590.48.01 |
|   0  NVIDIA L4      On  | 00000000:3B:00.0 Off |    ${ecc} |
|${sensors}    49W / 72W |   0MiB / 23034MiB |      0%   Default |
+------------------------------------------------------------------+
|    0   N/A  N/A   7   C   ${xidOn(0, 79)}   4MiB |
`;
  expect((await judge(table)).gpus).toMatchObject([
    { pciAddress: addressOf(0), model: 'NVIDIA L4', health },
  ]);
});

test.each([
  ['NVIDIA A100-SXM4-80GB', '1111', 'Healthy'],
  ['NVIDIA A100-SXM4-80GB', '1101', 'Degraded'],
  ['NVIDIA H100 80GB HBM3', '0000', 'Degraded'],
  ['NVIDIA A100 80GB PCIe', '1100', 'Healthy'],
  ['NVIDIA H200 NVL', '0000', 'Healthy'],
])('%s with NVLinks %s is %s', async (model, links, health) => {
  expect(healths(await judge(nvlinkStatus(model, links)))).toEqual([health]);
});

test.each([
  [
    'Failed to initialize NVML: Driver/library version mismatch',
    3,
    ['DriverMismatch', 'ProbeFailed'],
  ],
  ['Failed to initialize NVML: Unknown Error', 3, ['ProbeFailed']],
  [
    `Unable to determine the device handle for GPU0: ${addressOf(0)}: Insufficient Permissions`,
    3,
    ['ProbeFailed'],
  ],
  [
    '[Dec 19 2024 19:17:49] [ERROR] [tid 7] detected NVSwitch fatal error 20034 on fid 0 on NVSwitch pci bus id 00000000:86:00.0 physical id 3 port 33',
    1,
    ['NvSwitchFatal'],
  ],
])('"%s" blames no GPU', async (line, exitCode, reasons) => {
  const verdict = await judge(line);
  expect([verdict.exitCode, verdict.gpus, reasonsOf(verdict)]).toEqual([exitCode, [], reasons]);
});

test('files are joined whatever their order, also where only a third links two', async () => {
  const files = [dmesg(xidOn(0, 48)), nvlinkStatus('NVIDIA B200', '1101'), queryXml({}, {})];
  for (const order of ['012', '021', '102', '120', '201', '210']) {
    const { gpus } = await judge(...[...order].map((place) => files[place]));
    expect(gpus.map((gpu) => [gpu.pciAddress, reasonsOf(gpu)])).toEqual([
      [addressOf(0), ['FatalXid', 'NvLinkDown']],
      [addressOf(1), []],
    ]);
  }
});

test('expectations apply to files', async () => {
  const ports = 'mlx5_0/ports/1/state:4: ACTIVE\nmlx5_1/ports/1/state:1: DOWN\n';
  const files = [scratchFile(queryText({ width: '8x' }, {})), scratchFile(ports)];
  expect(await check(files)).toMatchObject({ exitCode: 0, findings: [] });
  const expectations = [
    '--expected-gpus=4',
    '--expected-pcie-width=16',
    '--expected-infiniband-ports=2',
  ];
  const verdict = await check([...files, ...expectations]);
  expect([verdict.exitCode, verdict.gpus.map(reasonsOf), reasonsOf(verdict)]).toEqual([
    1,
    [['PcieLinkNarrow'], []],
    ['GpuCountLow', 'InfinibandPortDown'],
  ]);
});

describe('a bug report', () => {
  const packed = (contents) =>
    Buffer.concat(bugReportParts(contents).map((part) => gzipSync(part)));

  test('is read through all its gzip members, and a line in three of its logs counts once', async () => {
    const report = packed({ thisBoot: [xidOn(1, 48), xidOn(1, 48)], smi: queryText({}, {}) });
    expect(await check([scratchFile(report, 'nvidia-bug-report.log.gz')])).toMatchObject({
      exitCode: 1,
      findings: [],
      gpus: [
        { uuid: uuidOf(1), health: 'Faulty', remedy: 'Reset', xidCounts: { 48: 2 } },
        { uuid: uuidOf(0), health: 'Healthy' },
      ],
    });
  });

  test('shows a fault of an earlier boot as over, but only if the GPU reads well and needs no repair', async () => {
    const lastBoot = [xidOn(0, 79), xidOn(1, 64), xidOn(2, 79)];
    const { gpus } = await judge(packed({ lastBoot, smi: queryText({}, {}) }));
    expect(gpus.map(reasonsOf)).toEqual([['EarlierFault'], ['RemapFailure'], ['FellOffBus']]);
  });

  test('does not hold a failed first start against a GPU that then answers', async () => {
    const thisBoot = [`NVRM: GPU ${addressOf(0)}: RmInitAdapter failed! (0x62:0x40:1860)`];
    expect(await judge(packed({ thisBoot, smi: queryText({}) }))).toMatchObject({ exitCode: 0 });
  });

  test("takes a GPU's silence in lspci for a loss", async () => {
    const smi = '3b:00.0 3D controller [0302]: NVIDIA Corporation Device [10de:2330] (rev ff)\n';
    expect(healths(await judge(packed({ smi })))).toEqual(['Lost']);
  });

  test('that is cut short or damaged says so, and what came before still counts', async () => {
    const smi = queryText({});
    const unfinished = bugReportParts({ smi }).slice(0, -2).join('');
    expect(await judge(unfinished)).toMatchObject({
      exitCode: 3,
      findings: [{ message: expect.stringContaining('bug report is cut short') }],
    });

    const whole = packed({ thisBoot: [xidOn(0, 48)], smi });
    expect(await check([scratchFile(whole.subarray(0, -120))])).toMatchObject({
      exitCode: 1,
      findings: [{ message: expect.stringContaining('gzip data is cut short') }],
    });
    const tail = gzipSync(randomBytes(9000).toString('hex'));
    const damaged = Buffer.concat([whole, tail.fill(7, tail.length - 8, tail.length - 4)]);
    expect(await judge(damaged)).toMatchObject({
      exitCode: 1,
      findings: [{ message: expect.stringContaining('gzip data is damaged') }],
    });
    expect(await judge(Buffer.concat([whole, Buffer.alloc(20_000)]))).toMatchObject({
      exitCode: 1,
      findings: [],
    });
  });
});

test('a log with invalid bytes and the zero bytes of a crash is still text', async () => {
  const log = Buffer.from(`${dmesg('caf\xe9')}\0\0\0\0${dmesg(xidOn(0, 79))}`, 'latin1');
  expect(await judge(log)).toMatchObject({ exitCode: 1, findings: [] });
});

test('a reboot in a log ends no fault by itself, and does with a good reading', async () => {
  const journal = `Feb 23 16:24:18 gpu-7 kernel: ${xidOn(0, 79)}\n-- Boot 0123abcd --\n`;
  expect(healths(await judge(journal))).toEqual(['Lost']);
  expect(healths(await judge(journal, queryText({})))).toEqual(['Healthy']);
  expect(healths(await judge(journal + dmesg(xidOn(0, 79)), queryText({})))).toEqual(['Lost']);
});

const withReadableLine = (start) =>
  Buffer.concat([start, Buffer.from(`\n${dmesg('usb 1-1: new')}`)]);

test.each([
  ['unpack an archive', withReadableLine(Buffer.from('504b0304140008000000a17b', 'hex'))],
  ['unpack an archive', withReadableLine(Buffer.from('fd377a585a000004e6d6b446020021', 'hex'))],
  ['journalctl -k --file', withReadableLine(Buffer.from('LPKSHHRH\0\0\0\0\xf8\0\x01', 'latin1'))],
  ['nothing in it is a kernel log', Buffer.from('504b030414000000', 'hex')],
  ['save it as UTF-8', Buffer.from(dmesg(xidOn(0, 79).replaceAll(' ', '\u00a0')), 'utf16le')],
  ['names no GPU', 'gpu_uuid, pid, process_name\n'],
  [
    'more than 1024 GPUs',
    Array.from(
      { length: 1030 },
      (_, domain) => `NVRM: Xid (PCI:${1000 + domain}:00:00): 13, a\n`,
    ).join(''),
  ],
])('a file that cannot be judged is answered with "%s"', async (cause, content) => {
  expect(await judge(content)).toMatchObject({
    exitCode: 3,
    findings: [{ reason: 'UnrecognisedInput', message: expect.stringContaining(cause) }],
  });
});

test('the text explains each verdict, gives the one next step that matters, and says what it has not seen', async () => {
  const file = scratchFile(
    dmesg(xidOn(0, 63), xidOn(0, 48), xidOn(1, 48), xidOn(1, 64), xidOn(2, 31)),
  );
  const [reset, replace, healthy, inputs] = (await gpuwarden(['check', file])).stdout.split('\n\n');
  expect(reset).toMatch(
    /Xid 48 is a double-bit memory error[^]*Remedy: Reset\n {2}Next: Stop what runs[^\n]*$/,
  );
  expect(replace).toMatch(/Remedy: Replace\n {2}Next: [^\n]*vendor\.$/);
  expect(healthy).toMatch(/Healthy[^]*Next: Look at the job/);
  expect(inputs).toMatch(/kernel log\nNot looked at: .*nvidia-smi -q/);
});
