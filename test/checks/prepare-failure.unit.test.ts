// The errors are made up, after the wording in the source of NVIDIA's DRA driver.
import { describe, expect, test } from 'vitest';
import { blameFor } from '../../vendors/nvidia/kubernetes/prepare-failure.ts';
import { prepareError } from '../../lab/cluster/prepare-error.ts';

const UID = '0b9e3c1a-6f42-4d87-b5a0-2c7d9e4f1a63';
const OURS = 'gpu.nvidia.com';

function blame(error, { name = 'job', namespace = 'team', config = [], drivers = [OURS] } = {}) {
  const results = drivers.map((driver) => ({ driver, request: name }));
  const claim = {
    metadata: { name, namespace },
    status: { allocation: { devices: { results, config } } },
  };
  return blameFor(prepareError(name, error.replaceAll('NAME', name), namespace), [claim]);
}

const ERRORS = [
  ['Device', 'prepare devices failed: error getting device handle: GPU is lost'],
  ['Device', 'error creating MIG device: error getting MIG mode: ERROR_GPU_IS_LOST'],
  ['Device', 'error creating MIG device: GPU requires reset'],
  ['Device', `error getting device handle from UUID GPU-${UID}: Unknown Error`],
  ['Device', 'failed to get device handle from UUID: ERROR_UNKNOWN'],
  ['Device', `error setting timeslice config for requests '[NAME]' in claim '${UID}': GPU is lost`],
  ['Device', `failed to roll back partially prepared claim team/NAME:${UID}: GPU is lost`],
  ['Device', 'unable to prepare claim NAME: GPU is lost'],
  ['Driver', `requested device gpu-0 is already allocated to different claim ${UID}`],
  ['Driver', "error creating GPU instance for '1g.10gb': Insufficient Resources"],
  ['Driver', 'prepare devices failed: requested device is not allocatable: gpu-3'],
  ['Driver', 'prepare devices failed: allocatable not found for device "gpu-3"'],
  ['Driver', 'unable to update checkpoint: write /var/lib/x: read-only file system'],
  ['Driver', 'unable to get device spec: failed to initialize NVML: Unknown Error'],
  ['Driver', 'failed to get device handle from UUID: Not Found'],
  ['Driver', 'failed to get device handle from UUID: Insufficient Permissions'],
  ['Driver', 'unable to create CDI spec file for claim'],
  ['Driver', 'prepare devices failed: Unknown Error'],
  ['Driver', 'something new went wrong with "GPU is lost"'],
  ['Driver', 'something new went wrong with "a \\" GPU is lost"'],
  ['Claim', 'fabric manager: GPU module set [1 3] does not match any FM partition'],
  ['Claim', 'error decoding config parameters: unknown field "GPU is lost"'],
  ['Claim', 'error validating GPU config: unknown sharing strategy: GPU is lost'],
  ['Claim', 'MPS is not yet supported when using featureGates.DynamicMIG=true'],
];

const NAMES = ['job', 'llm-decode-0-gpu-x7k2p', 'checkpoint', 'lock', 'opaque', 'lost', 'gpu'];

describe.each(ERRORS)('the %s is blamed for: %s', (cause, error) => {
  test('whatever the claim, its request and its namespace are called', () => {
    for (const name of NAMES)
      expect([name, blame(error, { name, namespace: name }).cause]).toEqual([name, cause]);
  });
});

test.each([
  ['Claim', 'MPS control daemon is not yet ready'],
  ['Driver', 'error creating GPU instance: Insufficient Resources'],
  ['Driver', 'allocatable not found for device "gpu-3"'],
  ['Device', 'error applying config: GPU is lost'],
])('with a configuration, the %s is blamed for: %s', (cause, error) => {
  expect(blame(error, { config: [{}] }).cause).toBe(cause);
});

test("an error that could be another driver's blames no GPU", () => {
  const drivers = [OURS, 'nic.example.com'];
  expect(blame('cannot open device: no such device', { drivers }).cause).toBe('Claim');
  expect(blame('GPU is lost', { drivers: ['nic.example.com'] })).toBeUndefined();
});

test.each([`team/job:${UID}`, `'team/job:${UID}'`, UID])('the prefix %s is left out', (claim) => {
  const message = `NodePrepareResources failed for claim team/job: error preparing devices for claim ${claim}: GPU is lost`;
  const status = { allocation: { devices: { results: [{ driver: OURS }] } } };
  expect(blameFor(message, [{ metadata: { name: 'job' }, status }]).error).toBe('GPU is lost');
});

test.each([
  ['GPU is lost', []],
  ["error setting timeslice config for requests '[NAME]': GPU is lost", []],
  [`failed to roll back claim team/NAME:${UID}: GPU is lost`, []],
  ['allocatable not found for device "gpu-0"', ['gpu-0']],
  [`failed to validate CDI device node for GPU "GPU-${UID}": GPU is lost`, [`gpu-${UID}`]],
])('a claim or request called gpu-1 names no device in: %s', (error, devices) => {
  expect(blame(error, { name: 'gpu-1' }).devices).toEqual(devices);
});
