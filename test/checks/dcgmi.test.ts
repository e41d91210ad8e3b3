import { describe, expect, test } from 'vitest';
import { judgeRun } from '../../vendors/nvidia/active-checks/judge-run.ts';
import { expectQuick, staysQuick, stretch } from '../properties/for-all.ts';
import { check, reasonsOf, scratchFile } from '../support/cli.ts';
import { LAYOUTS, TABLES } from '../support/dcgmi-output.ts';
import { judge } from '../support/judge.ts';

// The runs are made up. Each error has DCGM's id, severity, category and wording.
const TRIAGE = 'Check DCGM and system logs for errors. Reset GPU. Restart DCGM. Rerun diagnostics.';
const CONFIG =
  'Check DCGM and system configuration. This error may be eliminated with an updated configuration.';
const xid = (code) => [
  101,
  4,
  5,
  `Detected XID ${code} for GPU 1 Please consult the documentation for details of this XID.`,
];
const cuda = (detail) => [51, 1, 6, `Error using CUDA API cuCtxCreate ${TRIAGE} '${detail}'.`];
const NARROW = [
  46,
  5,
  13,
  `GPU 1 is running at PCI link width 8X, which is below the minimum allowed link generation of 16 (parameter 'min_pci_width') ${CONFIG}`,
];
const BUSY = [
  38,
  2,
  10,
  'The memory copy utilization for the GPU: 1 is greater than 10%. This may affect the results of the nvbandwidth test.',
];
const SLOW = [
  30,
  4,
  13,
  'Bandwidth of GPU 1 in direction h2d of 2.91 did not exceed minimum required bandwidth of 12.00.',
];
const PERSISTENCE = [29, 5, 8, 'Persistence mode for GPU 1 is disabled.'];
const REMAP = [85, 6, 10, `GPU 1 had memory errors and row remappings are pending ${TRIAGE}`];

const NO_FAULTS = [
  NARROW,
  BUSY,
  ...[13, 31, 43, 45, 94].map(xid),
  cuda('CUDA-capable device(s) is/are busy or unavailable'),
  [51, 1, 6, "Unable to initialize CUDA library: 'system not yet initialized'."],
  [11, 1, 14, 'Cannot reliably read the power usage for GPU 1.'],
  [44, 4, 16, `There was an internal error during the test: 'no such plugin' ${TRIAGE}`],
  [47, 5, 8, 'Test was aborted early due to user signal'],
  [55, 5, 10, 'Skipping test Memory because ECC is not enabled on GPU 1'],
  [56, 4, 8, `Couldn't allocate at least 75.0% of GPU memory on GPU 1 ${TRIAGE}`],
  [65, 4, 8, "API call cudaMalloc failed for GPU 1: 'out of memory'"],
  [
    72,
    5,
    14,
    'Enforced power limit on GPU 1 set to 250.0, which is too low to attempt to achieve target power 400.0',
  ],
];
const FAULTS = [
  SLOW,
  ...[48, 79, 95, 119].map(xid),
  cuda('uncorrectable ECC error encountered'),
  [
    38,
    2,
    1,
    'pcie_replay_counter met or exceeded the threshold of 80 per second: 95 at 3.0 seconds into the test.',
  ],
  [40, 1, 9, 'There were thermal violations totaling 9.5 seconds for GPU 1'],
  [
    45,
    4,
    13,
    `GPU 1 is running at PCI link generation 1, which is below the minimum allowed link generation of 4 (parameter 'min_pci_generation') ${CONFIG}`,
  ],
  [52, 2, 10, 'Found 12 faulty memory elements on GPU 1'],
  [
    58,
    2,
    10,
    'A memory mismatch was detected on GPU 1, but no error was reported by CUDA or NVML.',
  ],
  [
    63,
    4,
    14,
    'Max power of 190.0 did not reach desired power minimum target_power_min_ratio of 300.0 for GPU 1',
  ],
  [81, 2, 5, 'GPU had an uncontained error (XID 95)'],
  [109, 2, 5, 'Detected fatal NvSwitch SXID 20034'],
];

const DEPLOYED = ['Deployment', 'Persistence Mode', 'Pass', 'Pass'];
const pcie = (...results) => [DEPLOYED, ['Integration', 'PCIe', ...results]];
const failing = (...errors) => pcie('Pass', ['Fail', ...errors]);
const deployment = (name, ...errors) => [['Deployment', name, 'Pass', ['Fail', ...errors]]];
const PASSING = [...pcie('Pass', 'Pass'), ['Hardware', 'Diagnostic', 'Pass', 'Skip']];

const SAVED = {
  pass: { exitCode: 0, reasons: [] },
  fail: { exitCode: 1, reasons: ['ActiveCheckFailed'] },
  error: { exitCode: 3, reasons: ['DiagnosticError'] },
};
const asRun = (output, exitCode = 0) => judgeRun({ exitCode, output }, { tool: 'dcgmi-diag' });

async function asFile(output) {
  const verdict = await judge(output);
  expect(verdict.gpus).toEqual([]);
  return { exitCode: verdict.exitCode, reasons: reasonsOf(verdict) };
}

async function expectBoth(output, result) {
  expect(asRun(output, result === 'pass' ? 0 : 226).result, output).toBe(result);
  expect(await asFile(output), output).toEqual(SAVED[result]);
}

test.each([
  ['a run that passes', PASSING, 'pass'],
  ['a warning', pcie('Pass', ['Warn', SLOW]), 'pass'],
  ['nothing but skipped tests', [['Hardware', 'memory', 'Skip', 'Skip']], 'error'],
  ['a failure with no message', failing(), 'fail'],
  ...NO_FAULTS.map((error) => [error[3], failing(error), 'error']),
  ...FAULTS.map((error) => [error[3], failing(error), 'fail']),
  ['a fault after errors that are none', failing(NARROW, BUSY, xid(45), SLOW), 'fail'],
  ["a fault beside another GPU's configuration", pcie(['Fail', NARROW], ['Fail', SLOW]), 'fail'],
  [
    "configuration beside another GPU's warning",
    pcie(['Fail', [46, 5, 13, NARROW[3].replace('GPU 1', 'GPU 0')]], ['Warn', SLOW]),
    'error',
  ],
  [
    'a fault in a later test',
    [...failing(NARROW), ['Stress', 'memtest', ['Fail'], 'Pass']],
    'fail',
  ],
  ['persistence mode', deployment('Persistence Mode', PERSISTENCE), 'error'],
  ['persistence mode in the software test', deployment('software', PERSISTENCE), 'error'],
  ['a pending remapping in the software test', deployment('software', PERSISTENCE, REMAP), 'fail'],
  ['a corrupt infoROM', deployment('Inforom'), 'fail'],
  [
    'remappings that could not be read',
    deployment('Page Retirement/Row Remap', [
      27,
      1,
      16,
      'Could not query field row_remap_pending for GPU 1',
    ]),
    'error',
  ],
])('%s has one verdict in every layout, saved or as an active check', async (_, run, result) => {
  for (const print of Object.values(LAYOUTS)) await expectBoth(print(run), result);
});

test.each(Object.entries(LAYOUTS))('the %s names the fault, and only that', (_, print) => {
  const { message } = asRun(
    print([...deployment('software', PERSISTENCE), ...failing(NARROW, SLOW)]),
  );
  expect(message.replace('(GPU 1 ', '(')).toBe(`PCIe on DCGM's GPU 1 (${SLOW[3]})`);
  expect(asRun(print(failing(NARROW))).message).toMatch(/^Configuration, not hardware: PCIe/);
  expect(asRun(print(failing(BUSY))).message).toMatch(/^A test could not run: PCIe/);
  expect(asRun(print(failing(xid(45)))).message).toMatch(/needs no repair: .*XID 45/);
});

test.each(['table of DCGM 2', 'JSON of DCGM 2'])(
  'the %s has several errors in one message',
  async (layout) => {
    const joined = (...errors) => [
      0,
      0,
      0,
      errors.map(([, , , text]) => `GPU 1${text}`).join(', '),
    ];
    await expectBoth(LAYOUTS[layout](failing(joined(NARROW, SLOW))), 'fail');
    await expectBoth(LAYOUTS[layout](failing(joined(xid(45), SLOW, NARROW))), 'fail');
    await expectBoth(LAYOUTS[layout](failing(joined(...NO_FAULTS))), 'error');
  },
);

describe('JSON', () => {
  const print = LAYOUTS['JSON of DCGM 4'];
  const withTest = (fields) =>
    JSON.stringify({
      'DCGM Diagnostic': {
        test_categories: [{ category: 'Hardware', tests: [{ name: 'pcie', ...fields }] }],
      },
    });

  test('an error of a later DCGM goes by its severity, and one without that by its id', async () => {
    await expectBoth(print(failing([140, 5, 13, 'Made up'])), 'error');
    await expectBoth(print(failing([140, 2, 13, 'Made up'])), 'fail');
    await expectBoth(print(failing([46, undefined, undefined, 'Made up'])), 'error');
    await expectBoth(print(failing([91, 4, 7, 'The EUD did not start'])), 'error');
    await expectBoth(print(failing([95, 2, 7, 'The EUD found a fault'])), 'fail');
  });

  test("a summary's warning explains its results, and a gap in a list is no flaw", async () => {
    const summary = (error) => ({ status: 'Fail', warnings: [null, { warning: error[3] }] });
    const results = [null, { status: 'Fail' }];
    await expectBoth(withTest({ results, test_summary: summary(BUSY) }), 'error');
    await expectBoth(
      withTest({ results: [{ status: 'Pass' }], test_summary: summary(SLOW) }),
      'fail',
    );
  });

  test('any of several iterations fails the run', async () => {
    const iterations = (...runs) =>
      JSON.stringify({ iterations: runs.map((run) => JSON.parse(print(run))) }, null, 1);
    await expectBoth(iterations(PASSING, PASSING), 'pass');
    await expectBoth(iterations(PASSING, failing(SLOW)), 'fail');
  });
});

describe.each(Object.entries(TABLES))('the %s', (_, print) => {
  const RUNS = [
    [PASSING, 'pass'],
    [failing(NARROW), 'error'],
    [failing(xid(45)), 'error'],
    [failing(SLOW), 'fail'],
  ];

  test.each([
    ['prompts', (text) => `me@gpu-7:~$ dcgmi diag -r 2\n${text}me@gpu-7:~$ echo $?\n`],
    ['indentation and CRLF', (text) => text.replaceAll('\n', '\r\n    ')],
    ['empty lines', (text) => text.replaceAll('\n', '\n\n')],
    ['spaces that a web page has run together', (text) => text.replace(/ +/g, ' ')],
    [
      'a passing iteration before it',
      (text) => `${print(PASSING)}\nRunning iteration 2 of 2...\n${text}`,
    ],
  ])('means the same with %s', async (_, paste) => {
    for (const [run, result] of RUNS) await expectBoth(paste(print(run)), result);
  });

  test('means the same wherever a message is wrapped', () => {
    for (let shift = 0; shift < 45; shift++) {
      const shifted = ([id, severity, category, text]) => [
        id,
        severity,
        category,
        `${'x'.repeat(shift)} ${text}`,
      ];
      expect(asRun(print(failing(...[NARROW, BUSY, xid(45)].map(shifted)))).result).toBe('error');
      expect(asRun(print(failing(shifted(xid(119))))).result).toBe('fail');
    }
  });

  test('is no pass and no fault when a run without a fault is cut anywhere', async () => {
    for (const run of [PASSING, failing(NARROW, xid(45)), failing(BUSY)]) {
      const text = print(run).trimEnd();
      for (let length = 0; length < text.length; length++)
        expect(asRun(text.slice(0, length)).result, text.slice(0, length)).toBe('error');
      const lines = text.split('\n');
      for (let count = 1; count < lines.length; count++)
        expect((await asFile(`${lines.slice(0, count).join('\n')}\n$ `)).exitCode).toBe(3);
    }
  });

  test('keeps its fault when its start or its end is missing', async () => {
    const text = print(failing(SLOW));
    const fromSection = (whole) => whole.slice(whole.indexOf('+-----  Integration'));
    for (const part of [fromSection(text), text.slice(0, -20)]) {
      expect(asRun(part).result).toBe('fail');
      expect(await asFile(part)).toEqual({
        exitCode: 1,
        reasons: ['ActiveCheckFailed', 'UnrecognisedInput'],
      });
    }
    expect((await asFile(fromSection(print(PASSING)))).exitCode).toBe(3);
  });

  test('gives no GPU when only its rows are left', async () => {
    const rows = print(PASSING).replace(/^(.*(---|===|Result).*)\n/gm, '');
    expect(await asFile(rows)).toEqual({ exitCode: 3, reasons: ['UnrecognisedInput'] });
  });

  test('takes no long time for long lines', async () => {
    const text = print(failing(NARROW, xid(45)));
    await staysQuick([text], asRun);
    const open = text.slice(0, text.lastIndexOf('+-'.padEnd(28, '-')));
    for (const piece of [
      '| | GPU1: Fail |\n| Warning | a. |\n',
      '| | API call |\n',
      '| a | Fail |\n',
    ])
      await expectQuick(asRun, open + stretch(piece).repeat(4));
  });
});

test("check reads nvidia-smi's table after one of dcgmi, whole or cut", async () => {
  const smi = `| NVIDIA-SMI 590.48.01   Driver Version: 590.48.01 |
|   0  NVIDIA L4    On |   00000000:3B:00.0 Off |    0 |
| N/A   41C    P0    49W / 72W |   0MiB / 23034MiB |      0%   Default |
`;
  const table = TABLES['table of DCGM 3']([...failing(SLOW), ['Hardware', 'GPU Memory', 'Pass']]);
  for (const first of [table, table.slice(0, -79)])
    expect(await check([scratchFile(first + smi)])).toMatchObject({
      exitCode: 1,
      gpus: [{ pciAddress: '0000:3b:00.0' }],
      inputs: [{ formats: ['dcgmi diag', "nvidia-smi's table"] }],
    });
});
