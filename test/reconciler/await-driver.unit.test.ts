import { expect, test } from 'vitest';
import { HOUR, isoTime, MINUTE, SECOND } from '../../model/time.ts';
import { awaitDriver } from '../../reconciler/node/repair/await-driver.ts';
import { finding, START } from './policy/made-up-node.ts';

const AT_START = isoTime(START);
const LATE = { now: START + 10 * MINUTE };
const DEADLINE = isoTime(LATE.now);
const REBOOTED = { bootSeenAt: isoTime(START + MINUTE) };
const FAULT = finding('RemapPending');
const failedTest = (lastSeen = AT_START) =>
  finding('ActiveCheckFailed', { check: 'active', activeCheck: 'burn', lastSeen });

function next({ step = 'WaitForDriver', findings = [FAULT], retryAt = DEADLINE, ...facts }) {
  const holds = ['RemapPending', 'ActiveCheckFailed'].map((reason) => ({
    reason,
    remedy: 'Reset',
  }));
  const repair = {
    step,
    message: 'as before',
    startedAt: AT_START,
    stepStartedAt: AT_START,
    retryAt,
  };
  const usual = { now: START + MINUTE, retryDelay: 5 * SECOND, bootSeenAt: isoTime(START - HOUR) };
  return awaitDriver({ findings, holds }, repair, { ...usual, workloads: [], ...facts });
}

test.each([
  ['at first', {}, 'WaitForDriver', 'until 2026-06-01T12:10:00'],
  ['after 10 minutes', LATE, 'Failed', 'the node needs a reboot'],
  [
    'while work runs on it',
    { ...LATE, workloads: ['a/b'] },
    'WaitForDriver',
    'wait for a/b to end',
  ],
  ['during a pause', { ...LATE, whyWithheld: 'paused' }, 'Withheld', 'paused'],
  [
    'while it cannot be read',
    { ...LATE, findings: [FAULT, finding('AgentSilent')] },
    'WaitForDriver',
    'good readings',
  ],
  ['once the fault is over', { ...LATE, findings: [] }, 'WaitForDriver', 'good readings'],
  ['for a failed test', { ...LATE, findings: [failedTest()] }, 'Failed', 'needs a reboot'],
  [
    'for that after a reboot',
    { ...REBOOTED, findings: [failedTest(isoTime(START - 1))] },
    'Retest',
    'has to pass burn',
  ],
  [
    'until the re-test has run',
    { step: 'Retest', findings: [failedTest(isoTime(START - 1))] },
    'Retest',
    'as before',
  ],
  [
    'if the re-test fails',
    { step: 'Retest', findings: [failedTest()] },
    'RetestFailed',
    'after a reboot too',
  ],
  ['for a reading that outlasts a reboot', { ...REBOOTED, ...LATE }, 'Failed', 'needs a reboot'],
])('the repair %s', (_, given, step, message) => {
  expect(next(given).repair).toMatchObject({ step, message: expect.stringContaining(message) });
});

test('the wait ends without any other change in the cluster', () => {
  expect(next({}).remainingMs).toBe(9 * MINUTE);
});

test("the driver's time starts again when work leaves the GPU, but not when a reading fails", () => {
  expect(next({ ...LATE, workloads: ['a/b'] }).repair.retryAt).toBeUndefined();
  expect(next({ ...LATE, retryAt: null })).toMatchObject({
    repair: { step: 'WaitForDriver', retryAt: isoTime(START + 20 * MINUTE) },
    remainingMs: 10 * MINUTE,
  });
  expect(next({ findings: [FAULT, finding('AgentSilent')] }).repair.retryAt).toBe(DEADLINE);
});
