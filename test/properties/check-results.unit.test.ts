import fc from 'fast-check';
import { expect, test } from 'vitest';
import { judgeRun } from '../../vendors/nvidia/active-checks/judge-run.ts';
import { resultOf } from '../../checks/custom-result.ts';
import { blameFor } from '../../vendors/nvidia/kubernetes/prepare-failure.ts';
import { TOOLS } from '../../model/active-tools.ts';
import {
  DCGM_FAIL,
  DCGM_PASS,
  dcgmReport,
  fryer,
  ibBandwidth,
  ibLatency,
  nccl,
  nvbandwidth,
} from '../support/tool-output.ts';
import { anyText, damaged, misshapen, uuid, word } from './arbitraries.ts';
import { expectQuick, forAll, staysQuick, stretch } from './for-all.ts';

const tool = fc.constantFrom(...TOOLS);
const judge = (name, output, { exitCode = 0, isCut = false, ...bounds } = {}) =>
  judgeRun({ exitCode, output, isCut }, { tool: name, failExitCodes: [1], ...bounds });

const MEASURING = {
  'gpu-fryer': (value) => fryer(value * 1000),
  nvbandwidth: (value) => nvbandwidth(value, 5000),
  'nccl-all-reduce': nccl,
  'ib-write-bw': ibBandwidth,
  'ib-write-lat': ibLatency,
};
const measuring = fc.constantFrom(...Object.keys(MEASURING));
const PASSING = {
  ...Object.fromEntries(Object.entries(MEASURING).map(([name, print]) => [name, print(52)])),
  'dcgmi-diag': DCGM_PASS,
  'cuda-samples': 'Relative difference: 8.5E-07\nTest PASSED\n',
};
const OUTPUTS = [...Object.values(PASSING), DCGM_FAIL, fryer(1, 'too slow')];

test('a measurement passes exactly when it is within its bounds, with either line end', () => {
  const amount = fc.integer({ min: 1, max: 999 });
  const bounds = fc.record({ minimum: amount, maximum: amount });
  return forAll(
    measuring,
    amount,
    bounds,
    fc.constantFrom('\n', '\r\n'),
    (name, value, given, end) => {
      const { result } = judge(name, MEASURING[name](value).replaceAll('\n', end), given);
      expect(result).toBe(value >= given.minimum && value <= given.maximum ? 'pass' : 'fail');
    },
  );
});

test('a measurement that is no number is no pass', () =>
  forAll(measuring, fc.stringMatching(/^\d\.\d*\.[\d.]*$/), (name, garbled) =>
    expect(judge(name, MEASURING[name](garbled), { minimum: 1 }).result).toBe('error'),
  ));

test('dcgmi fails exactly when a hardware test did, whatever is printed around its report', () => {
  const status = fc.constantFrom('Pass', 'Fail', 'Skip', 'Warn');
  const tests = fc.array(fc.tuple(fc.constant('Hardware'), fc.string(), status));
  return forAll(tests, word, (given, noise) => {
    const { result } = judge('dcgmi-diag', `${noise}\n${dcgmReport(given)}\n${noise}`);
    expect(result === 'fail').toBe(given.some(([, , said]) => said === 'Fail'));
  });
});

test('a passing report of dcgmi does not fail for being misshapen', () =>
  forAll(misshapen(JSON.parse(DCGM_PASS)), (report) =>
    expect(judge('dcgmi-diag', JSON.stringify(report)).result).not.toBe('fail'),
  ));

test("arbitrary output is a tool's error, whatever its exit code", () =>
  forAll(tool, anyText, fc.nat(255), (name, output, exitCode) =>
    expect(judge(name, output, { exitCode }).result).toBe('error'),
  ));

test('a log that was cut is no pass, and invents no failure', () =>
  forAll(tool, fc.nat(40), (name, count) => {
    const output = PASSING[name].split('\n').slice(0, count).join('\n');
    expect(judge(name, output, { isCut: true })).toEqual({
      result: 'error',
      message: expect.stringContaining('limit of 16 MiB'),
    });
  }));

test('damaged output gives one short line, and no pass after a crash', () =>
  forAll(tool, damaged(OUTPUTS), fc.constantFrom(0, 139), (name, output, exitCode) => {
    const { result, message } = judge(name, output, { exitCode });
    expect(message).toMatch(/^[^\n]{1,400}$/);
    if (exitCode !== 0) expect(result).not.toBe('pass');
  }));

const judgeAsEveryTool = (output) => TOOLS.map((name) => judge(name, output));

test("a tool's long output takes no long time", async () => {
  await staysQuick(OUTPUTS, judgeAsEveryTool);
  await expectQuick(judgeAsEveryTool, stretch('\n'));
  await expectQuick(judgeAsEveryTool, stretch('SUM a 1\n').repeat(8));
});

const custom = (result, stdout, exitCode = 0) =>
  resultOf({ result, failExitCodes: [1, 3] }, { exitCode, stdout, stderr: '' });

test("a custom check's last line of JSON decides, whatever came before", () => {
  const said = fc.record({
    status: fc.constantFrom('pass', 'fail', 'error'),
    message: fc.string({ unit: 'binary', minLength: 1 }),
    gpus: fc.array(uuid),
  });
  return forAll(anyText, said, fc.constantFrom('', '\n', '\r\n'), (before, result, end) =>
    expect(custom('json', `${before}\n${JSON.stringify(result)}${end}`)).toEqual(result),
  );
});

test("other output is the custom check's own error, unless its exit code decides", () =>
  forAll(fc.oneof(anyText, fc.json()), fc.nat(4), (stdout, exitCode) => {
    expect(custom('json', stdout, exitCode).status).toBe('error');
    const byCode = ['pass', 'fail', 'error', 'fail', 'error'];
    expect(custom('exitCode', stdout, exitCode).status).toBe(byCode[exitCode]);
  }));

const claimNamed = (name) => ({
  metadata: { name },
  status: { allocation: { devices: { results: [{ driver: 'gpu.nvidia.com' }] } } },
});
const failureOf = (claim, error) =>
  `Failed to prepare dynamic resources: NodePrepareResources failed for claim ${claim}: ${error}`;

test('a failure to prepare is blamed on the claim that it names, and on no other', () =>
  forAll(word, word, fc.constantFrom('', 'team-a/'), (name, other, namespace) => {
    const message = failureOf(namespace + name, 'GPU is lost');
    expect(blameFor(message, [claimNamed(other), claimNamed(name)])).toMatchObject({
      cause: 'Device',
      claim: { metadata: { name } },
      isCertain: true,
    });
    expect(blameFor(message, [claimNamed(`${name}-2`)])).toBeUndefined();
  }));

test("neither a claim's own text nor an arbitrary Event blames a device", () =>
  forAll(anyText, (text) => {
    const quoting = failureOf('a', `error decoding config: ${text} GPU is lost`);
    expect(blameFor(quoting, [claimNamed('a')]).cause).toBe('Claim');
    expect(blameFor(text, [claimNamed('a')]).cause).toBe('Driver');
  }));

test('a long Event takes no long time', async () => {
  const read = (message) => blameFor(message, [claimNamed('a')]);
  await staysQuick([failureOf('team/a', 'bad device: unknown error')], read);
  await expectQuick(read, failureOf('a', stretch('bad')));
});
