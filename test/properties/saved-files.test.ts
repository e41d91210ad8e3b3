import { writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { reasonsOf, scratchFile } from '../support/cli.ts';
import { judgeFiles } from '../support/judge.ts';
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
import { DCGM_FAIL, DCGM_PASS } from '../support/tool-output.ts';
import { anyText, damaged, smudged, word } from './arbitraries.ts';
import { expectQuick, forAll, staysQuick, stretch } from './for-all.ts';

function judgeOfOneFile() {
  const path = scratchFile('');
  return (content) => {
    writeFileSync(path, content);
    return judgeFiles([path]);
  };
}

// All made up.
const csvRows = (gpus) => [
  ['uuid', 'pci.bus_id', 'remapped_rows.pending', 'remapped_rows.failure', 'power.draw [W]'],
  ...gpus.map(({ pending = 'No', failure = 'No' }, index) => [
    uuidOf(index),
    addressOf(index),
    pending,
    failure,
    '71.5 W',
  ]),
];
const queryCsv = (...gpus) =>
  `${csvRows(gpus)
    .map((row) => row.join(', '))
    .join('\n')}\n`;
const table = (ecc) => `| NVIDIA-SMI 590.48.01   Driver Version: 590.48.01 |
|   0  NVIDIA L4    On |   00000000:3B:00.0 Off |    ${ecc} |
| N/A   41C    P0    49W / 72W |   0MiB / 23034MiB |      0%   Default |
`;
const port = (state) => `/sys/class/infiniband/mlx5_0/ports/1/state:${state}\n`;
const switchLog = (severity) =>
  `[Feb 23 2026 16:24:18] [ERROR] [tid 7] detected NVSwitch ${severity} error 20034 on fid 0 on NVSwitch pci bus id 00000000:05:00.0\n`;

const HEALTHY = [
  queryText({}, {}),
  queryXml({}, {}),
  queryCsv({}, {}),
  table(0),
  nvlinkStatus('NVIDIA H100 80GB HBM3', '1111'),
  port('4: ACTIVE'),
  switchLog('non-fatal'),
  dmesg(xidOn(0, 13), xidOn(1, 31)),
  bugReportParts({ smi: queryText({}) }).join(''),
  DCGM_PASS,
  `gpu_uuid, pid, process_name\n${uuidOf(0)}, 7, /usr/bin/python3\n${queryCsv({})}`,
];
const FAULTY = [
  queryText({ failure: 'Yes' }),
  queryXml({ failure: 'Yes' }),
  queryCsv({ failure: 'Yes' }),
  switchLog('fatal'),
  dmesg(xidOn(0, 79)),
  DCGM_FAIL,
  '3b:00.0 3D controller: NVIDIA Corporation GH100 (rev ff)\n',
  'Unable to determine the device handle for GPU0: 0000:3B:00.0: Unknown Error\n',
];
const ALL = [...HEALTHY, ...FAULTY];

const essence = ({ exitCode, gpus, findings }) => ({
  exitCode,
  node: reasonsOf({ findings }),
  gpus: gpus.map((gpu) => [gpu.uuid, gpu.pciAddress, gpu.health, reasonsOf(gpu)]),
});

const flag = fc.constantFrom('No', 'Yes');
const gpus = fc.array(fc.record({ pending: flag, failure: flag }), { minLength: 1, maxLength: 8 });
const expectedOf = (given) =>
  given.map(({ pending, failure }, index) => {
    const reasons = [pending === 'Yes' && 'RemapPending', failure === 'Yes' && 'RemapFailure'];
    const found = reasons.filter(Boolean);
    return [uuidOf(index), addressOf(index), found.length > 0 ? 'Faulty' : 'Healthy', found];
  });

test('the samples are what they are taken for', async () => {
  const judge = judgeOfOneFile();
  for (const text of ALL)
    expect((await judge(text)).exitCode, text).toBe(FAULTY.includes(text) ? 1 : 0);
});

test("each of nvidia-smi's formats puts each fault on its own GPU, and no other", () => {
  const judge = judgeOfOneFile();
  return forAll(gpus, fc.constantFrom(queryText, queryXml, queryCsv), async (given, format) =>
    expect(essence(await judge(format(...given))).gpus).toEqual(expectedOf(given)),
  );
});

test('CSV means the same in any order of columns, with any delimiter, quoted or not', () => {
  const judge = judgeOfOneFile();
  const order = fc.shuffledSubarray([0, 1, 2, 3, 4], { minLength: 5 });
  const marks = fc.tuple(fc.constantFrom(...',;\t|'), fc.constantFrom('', '"'));
  return forAll(gpus, order, marks, async (given, columns, [delimiter, quote]) => {
    const lines = csvRows(given).map((row) =>
      columns.map((column) => quote + row[column] + quote).join(delimiter),
    );
    expect(essence(await judge(lines.join('\n'))).gpus).toEqual(expectedOf(given));
  });
});

test("a spreadsheet's row of sums is no GPU", async () => {
  const verdict = await judgeOfOneFile()(`${queryCsv({}, {})}Total, , , , 143 W\n`);
  expect(essence(verdict)).toEqual({ exitCode: 0, node: [], gpus: expectedOf([{}, {}]) });
});

test("the table's count of memory errors is a fault unless it is 0", () => {
  const judge = judgeOfOneFile();
  return forAll(fc.nat(3), async (count) => {
    const [gpu] = (await judge(table(count))).gpus;
    expect([gpu.model, reasonsOf(gpu)]).toEqual(['NVIDIA L4', count ? ['UncorrectableEcc'] : []]);
  });
});

test('line ends, indentation, zero bytes and a prompt change no verdict', () => {
  const judge = judgeOfOneFile();
  const ending = fc.constantFrom('\r\n', '\r', '\n\n', ' \n', '\n  ', '\n\0\0\0');
  return forAll(fc.constantFrom(...ALL), ending, word, async (text, end, user) => {
    const pasted = `${user}@gpu-7:~$ cat saved\n${text}`.replaceAll('\n', end);
    expect(essence(await judge(pasted))).toEqual(essence(await judge(text)));
  });
});

test("a healthy node's file shows no fault, however it is cut or smudged", () => {
  const judge = judgeOfOneFile();
  const cut = fc
    .tuple(fc.constantFrom(...HEALTHY), fc.noBias(fc.nat()))
    .map(([text, position]) => text.slice(0, position % text.length));
  return forAll(fc.oneof(cut, smudged(HEALTHY)), async (text) =>
    expect((await judge(text)).exitCode).not.toBe(1),
  );
});

test('arbitrary bytes are neither healthy nor faulty', () => {
  const judge = judgeOfOneFile();
  return forAll(fc.oneof(fc.uint8Array({ size: 'medium' }), anyText), async (content) =>
    expect(essence(await judge(content))).toEqual({
      exitCode: 3,
      node: ['UnrecognisedInput'],
      gpus: [],
    }),
  );
});

test('no damage before it hides a fault in the kernel log', () => {
  const judge = judgeOfOneFile();
  return forAll(damaged(ALL), async (text) => {
    const { gpus: found } = await judge(`${text}\n${dmesg(xidOn(9, 79))}`);
    expect(found.find(({ pciAddress }) => pciAddress === addressOf(9)).health).toBe('Lost');
  });
});

test('long lines take no long time', () => staysQuick(ALL, judgeOfOneFile()));

test.each([
  ["a CSV's header", `uuid, a${stretch('[')}`],
  ["the table's name", `| 0${stretch(' ')}a b c | 0000:3b:00.0 |`],
  ["the table's last word", `| 0 ${stretch('a')} b c | 0000:3b:00.0 |`],
  ['a line of lspci', `3b:00.0 3D controller${stretch(': NVIDIA ').repeat(4)}`],
  ['a wide table of short rows', `uuid${stretch(',a')}\n${stretch('1,2\n')}`],
])('%s takes no long time', (_, text) => expectQuick(judgeOfOneFile(), text));
