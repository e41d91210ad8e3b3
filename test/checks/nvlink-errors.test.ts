// Made-up output of `nvidia-smi nvlink -e`.
import { expect, test } from 'vitest';
import { judge } from '../support/judge.ts';
import { uuidOf } from '../support/made-up-reports.ts';

function listing(model, ...links) {
  const linesOn = (counters, link) =>
    Object.entries(counters)
      .map(([name, value]) => `\t Link ${link}: ${name}: ${value}\n`)
      .join('');
  return `GPU 0: NVIDIA ${model} (UUID: ${uuidOf(0)})\n${links.map(linesOn).join('\n')}\n`;
}
const CLEAN = { 'Replay Errors': 0, 'Recovery Errors': 0, 'CRC Errors': 0 };
const hopper = (counters) => listing('H100 80GB HBM3', CLEAN, { ...CLEAN, ...counters });
const blackwell = (scale, counters) =>
  listing('B200', {
    'Tx packets': 8e10 * scale,
    'Rx Errors': 0,
    'Link recovery failed events': 0,
    'Effective Errors': 0,
    'Effective BER': '15e-255',
    'Raw Errors Lane 0': 7e4 * scale,
    'Raw BER Total': '4e-9',
    'FEC Errors - 0': 3e12 * scale,
    'FEC Errors - 1': 4e4 * scale,
    ...counters,
  });
const EARLIER = 'Errors have been counted since the last reset on NVLink';

test.each([
  ['no errors', [hopper({})], 'Healthy', []],
  [
    'a few resent packets',
    [hopper({}), hopper({ 'CRC Errors': 12, 'Replay Errors': 3 })],
    'Healthy',
    [],
  ],
  ['one total', [hopper({ 'CRC Errors': 90_000 })], 'Healthy', [`${EARLIER} 1 (crc)`]],
  [
    'a total that stands still',
    [hopper({ 'Recovery Errors': 2 }), hopper({ 'Recovery Errors': 2 })],
    'Healthy',
    [`${EARLIER} 1 (recovery)`],
  ],
  ['a reset between two files', [hopper({ 'CRC Errors': 90_000 }), hopper({})], 'Healthy', []],
  [
    'growth between two files',
    [hopper({ 'CRC Errors': 90_000 }), hopper({ 'CRC Errors': 95_000 })],
    'Degraded',
    ['Errors are growing on NVLink 1 (crc)'],
  ],
  [
    'growth within one file',
    [hopper({}) + hopper({ 'Recovery Errors': 1 })],
    'Degraded',
    ['Errors are growing on NVLink 1 (recovery)'],
  ],
  ["Blackwell's huge counters", [blackwell(1), blackwell(9)], 'Healthy', []],
  [
    "Blackwell's real errors",
    [blackwell(1), blackwell(9, { 'Link recovery failed events': 1, 'Effective Errors': 4 })],
    'Degraded',
    ['Errors are growing on NVLink 0 (recovery_failed, symbol)'],
  ],
])('saved NVLink counters with %s', async (_, files, health, messages) => {
  expect(await judge(...files)).toMatchObject({
    exitCode: 0,
    gpus: [{ health, findings: messages.map((message) => ({ message })) }],
  });
});
