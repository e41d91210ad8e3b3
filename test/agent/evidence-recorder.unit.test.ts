import { expect, test } from 'vitest';
import { EvidenceRecorder } from '../../agent/host/evidence-recorder.ts';
import { isoTime } from '../../model/time.ts';

const FAULT = {
  check: 'kernel-log',
  reason: 'FatalXid',
  message: 'Xid 48',
  since: isoTime(10),
} as const;

/** A fault from time 10 to time 20. */
function afterFault(meanwhile = (_: EvidenceRecorder) => {}) {
  const recorder = new EvidenceRecorder(undefined, []);
  recorder.noteFindings([FAULT], 10);
  meanwhile(recorder);
  recorder.noteFindings([], 20);
  return recorder;
}

test('the evidence of a fault that has passed is reported until a later incident begins', () => {
  const recorder = afterFault();
  recorder.dropIfPassedBefore(isoTime(15));
  expect(recorder.evidence).toMatchObject({ kernelLines: [expect.stringContaining('Xid 48')] });
  recorder.dropIfPassedBefore(isoTime(30));
  expect(recorder.evidence).toBeUndefined();
});

test('what a reset has wiped, a bug report, and the evidence of a lasting fault all stay', () => {
  const reset = afterFault((recorder) => recorder.noteChange());
  const reported = afterFault((recorder) => recorder.noteBugReport({ path: '/var/log/report' }));
  const brokenAgain = afterFault();
  brokenAgain.noteFindings([FAULT], 25);
  const restored = new EvidenceRecorder(afterFault().evidence, []);
  for (const recorder of [reset, reported, brokenAgain, restored]) {
    recorder.dropIfPassedBefore(isoTime(30));
    expect(recorder.evidence).toBeDefined();
  }
});
