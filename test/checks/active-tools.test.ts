import { expect, test } from 'vitest';
import { judgeRun } from '../../vendors/nvidia/active-checks/judge-run.ts';
import { check, scratchFile } from '../support/cli.ts';
import {
  DCGM_FAIL,
  DCGM_PASS,
  dcgmReport,
  dcgmWarning,
  fryer,
  ibBandwidth,
  ibLatency,
  nccl,
  nvbandwidth,
} from '../support/tool-output.ts';

const oldDcgm = (category, name, results) =>
  JSON.stringify({
    'DCGM GPU Diagnostic': { test_categories: [{ category, tests: [{ name, results }] }] },
  });
const NO_WORK = `Creating random matrices
Matrices created
GPU #0: Using 72310 MB
GPU #0:      0 Gflops/s (min: 18446744073.71, max: 0.00, dev: 0.00)
         Temperature: 0.00°C (min: 18446744073709551616.00, max: 0.00)
         Throttling HW: false, Thermal SW: false, Thermal HW: false
All GPUs seem healthy
Freeing GPUs...
`;
const panic = (cause) =>
  `thread 'tokio-runtime-worker' panicked at src/main.rs:1:1:\nUnable to burn GPU #0: ${cause}\n`;
const NO_MEMORY = panic('DriverError(CUDA_ERROR_OUT_OF_MEMORY, "out of memory")');
const progress = (gigaflops) =>
  `1 (${gigaflops} Gflops/s) | Temperatures: 40°C | Throttling: None\n`;
const WRONG_VALUE =
  ' Invalid value when checking the pattern at 0x7f3c80000000\n Current offset : 40512 \n';
const assertion = (what) => `ASSERT in expression ${what} in void madeUp()() : memcpy.cpp:165\n`;
const oneTest = (...test) => dcgmReport([test]);

test.each([
  [undefined, 0, 'fine', {}, 'pass'],
  [undefined, 1, 'bad', {}, 'fail'],
  [undefined, 127, 'sh: not found', {}, 'error'],
  [undefined, 1, '', { failExitCodes: [3] }, 'error'],

  ['dcgmi-diag', 0, `Started host engine version 4.4.2\n${DCGM_PASS}\n`, {}, 'pass'],
  ['dcgmi-diag', 226, DCGM_FAIL, {}, 'fail'],
  ['dcgmi-diag', 226, DCGM_PASS, {}, 'error'],
  ['dcgmi-diag', 0, DCGM_PASS.slice(0, -20), {}, 'error'],
  [
    'dcgmi-diag',
    226,
    oneTest('Deployment', 'software', 'Fail', dcgmWarning('Persistence', 3)),
    {},
    'error',
  ],
  [
    'dcgmi-diag',
    205,
    oneTest('Deployment', 'software', 'Fail', dcgmWarning('Row remap', 10)),
    {},
    'fail',
  ],
  ['dcgmi-diag', 226, oneTest('Hardware', 'memory', 'Fail', dcgmWarning('cuInit', 6)), {}, 'error'],
  ['dcgmi-diag', 0, oneTest('Hardware', 'memory', 'Skip'), {}, 'error'],
  ['dcgmi-diag', 0, oneTest('Hardware', 'memory', 'Warn'), {}, 'pass'],
  ['dcgmi-diag', 217, dcgmReport([], { runtime_error: 'already running' }), {}, 'error'],
  ['dcgmi-diag', 235, 'Error: unable to establish a connection', {}, 'error'],
  [
    'dcgmi-diag',
    226,
    oldDcgm('Integration', 'PCIe', [
      { status: 'PASS' },
      { gpu_ids: '1', status: 'FAIL', warnings: 'slow' },
    ]),
    {},
    'fail',
  ],
  [
    'dcgmi-diag',
    226,
    oldDcgm('Deployment', 'Page Retirement/Row Remap', [{ status: 'Fail', warnings: ['pending'] }]),
    {},
    'fail',
  ],

  ['gpu-fryer', 0, fryer(730000), {}, 'pass'],
  ['gpu-fryer', 0, fryer(500000), { minimum: 650 }, 'fail'],
  ['gpu-fryer', 1, fryer(730000, 'GPU is throttled.'), {}, 'fail'],
  ['gpu-fryer', 1, 'Error: No GPUs detected', {}, 'error'],
  ['gpu-fryer', 0, fryer('     0'), { minimum: 650 }, 'fail'],
  ['gpu-fryer', 0, NO_WORK, {}, 'fail'],
  ['gpu-fryer', 0, NO_WORK.replaceAll('\n', '\r\n'), {}, 'fail'],
  ['gpu-fryer', 0, progress(0) + NO_WORK, {}, 'fail'],
  ['gpu-fryer', 0, `${progress(730000)}GPU #1: 730000 Gflops/s\n${NO_WORK}`, {}, 'fail'],
  ['gpu-fryer', 1, fryer(0, 'GPU reports 0 FLOPS'), {}, 'fail'],
  ['gpu-fryer', 0, panic('DriverError(CUDA_ERROR_LAUNCH_FAILED)') + NO_WORK, {}, 'fail'],
  ['gpu-fryer', 0, panic('DriverError(CUDA_ERROR_ECC_UNCORRECTABLE)') + NO_WORK, {}, 'fail'],
  ['gpu-fryer', 1, `${NO_MEMORY}${fryer(0, 'slow')}\n  - GPU 1 - throttled`, {}, 'fail'],
  ['gpu-fryer', 0, progress(0) + fryer(730000), {}, 'pass'],
  ['gpu-fryer', 0, progress(730000) + NO_WORK, {}, 'error'],
  ['gpu-fryer', 0, NO_MEMORY + NO_WORK, { minimum: 650 }, 'error'],
  ['gpu-fryer', 1, NO_MEMORY + fryer(0, 'GPU reports 0 FLOPS'), {}, 'error'],
  ['gpu-fryer', 0, panic('Unable to dynamically load "cublasLt"') + NO_WORK, {}, 'error'],
  ['gpu-fryer', 0, `GPU #1:    NaN Gflops/s\n${fryer(730000)}`, {}, 'error'],
  ['gpu-fryer', 1, 'Error: DriverError(CUDA_ERROR_ECC_UNCORRECTABLE)', {}, 'fail'],

  ['cuda-samples', 0, 'Test PASSED\nDone', {}, 'pass'],
  ['cuda-samples', 0, 'Result = PASS', {}, 'pass'],
  ['cuda-samples', 1, 'Result verification failed at element 7!', {}, 'fail'],
  ['cuda-samples', 1, 'cudaGetDeviceCount returned 35\nResult = FAIL', {}, 'error'],
  [
    'cuda-samples',
    1,
    'Failed to copy (error code uncorrectable ECC error encountered)!',
    {},
    'fail',
  ],
  ['cuda-samples', 0, '  Relative difference: 8.580068E-07 ', {}, 'pass'],
  ['cuda-samples', 1, '  Relative difference: 2.0E-03 ', {}, 'fail'],
  ['cuda-samples', 0, '', {}, 'error'],

  ['nvbandwidth', 0, nvbandwidth(55.1, 54.2), { minimum: 50 }, 'pass'],
  ['nvbandwidth', 0, nvbandwidth(55.1, 12.2), { minimum: 50 }, 'fail'],
  ['nvbandwidth', 1, nvbandwidth(55.1, 54.2), {}, 'error'],
  ['nvbandwidth', 1, WRONG_VALUE + assertion('h_errorFlag == 0'), {}, 'fail'],
  ['nvbandwidth', 1, assertion('h_errorFlag == 0'), {}, 'fail'],
  ['nvbandwidth', 134, ' Invalid value when checking the pattern at <0x7f3c80000000>', {}, 'fail'],
  ['nvbandwidth', 0, nvbandwidth(55.1, 54.2) + WRONG_VALUE, { minimum: 50 }, 'fail'],
  ['nvbandwidth', 1, '[CUDA_ERROR_ECC_UNCORRECTABLE] in expression cuCtxSynchronize()', {}, 'fail'],
  ['nvbandwidth', 1, assertion('deviceCount > 0'), {}, 'error'],
  ['nvbandwidth', 1, '[CUDA_ERROR_INVALID_VALUE] invalid argument in expression f()', {}, 'error'],
  ['nvbandwidth', 1, '[CUDA_ERROR_OUT_OF_MEMORY] out of memory in expression f()', {}, 'error'],
  ['nvbandwidth', 1, '[CUDA_ERROR_NO_DEVICE] in expression cuInit(0)', {}, 'error'],

  ['nccl-all-reduce', 0, nccl(450.4), { minimum: 400 }, 'pass'],
  ['nccl-all-reduce', 0, nccl(20.6), { minimum: 400 }, 'fail'],
  ['nccl-all-reduce', 1, nccl(450.4, 3), {}, 'fail'],
  ['nccl-all-reduce', 1, nccl('20.6 FAILED'), {}, 'fail'],
  ['nccl-all-reduce', 2, "Test NCCL failure 'unhandled system error'", {}, 'error'],

  ['ib-write-bw', 0, ibBandwidth(390), { minimum: 350 }, 'pass'],
  ['ib-write-bw', 0, ibBandwidth(390) + ibBandwidth(95), { minimum: 350 }, 'fail'],
  ['ib-write-bw', 0, ibBandwidth(11000, 'MB/sec'), { minimum: 350 }, 'fail'],
  ['ib-write-bw', 1, ' Completion with error at client', {}, 'fail'],
  ['ib-write-bw', 1, 'IB device mlx5_0 not found', {}, 'error'],
  ['ib-write-lat', 0, ibLatency(1.1), { maximum: 2 }, 'pass'],
  ['ib-write-lat', 0, ibLatency(1.1) + ibLatency(6), { maximum: 2 }, 'fail'],
  ['ib-write-lat', 0, ibBandwidth(390), { maximum: 2 }, 'error'],
])('%s, case %#, with exit code %i', (tool, exitCode, output, limits, result) => {
  expect(judgeRun({ exitCode, output }, { tool, failExitCodes: [1], ...limits })).toMatchObject({
    result,
  });
});

test('check reads a saved dcgmi diag, and what follows it in the file', async () => {
  const xid = '[ 9.1] NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.';
  expect(await check([scratchFile(`$ dcgmi diag -r 2 -j\n${DCGM_FAIL}\n${xid}\n`)])).toMatchObject({
    exitCode: 1,
    gpus: [{ health: 'Lost' }],
    findings: [
      {
        reason: 'ActiveCheckFailed',
        message: expect.stringContaining("memory on DCGM's GPU 0 (A {made-up}"),
      },
    ],
  });
  expect(await check([scratchFile(DCGM_PASS.slice(0, 200))])).toMatchObject({
    exitCode: 3,
    findings: [{ reason: 'UnrecognisedInput' }],
  });
});
