import { expect, test } from 'vitest';
import { classifyHolder } from '../../vendors/nvidia/holders.ts';
import { isoTime, MINUTE, SECOND } from '../../model/time.ts';
import {
  afterBlockedTry,
  awaitDaemons,
  daemonsInTheWay,
} from '../../reconciler/node/repair/blocked-reset.ts';
import { NVIDIA_PROFILE } from '../../vendors/nvidia/profile.ts';

const NOW = Date.parse('2026-01-01T00:00:00Z');
const RETRY_DELAY = 5 * SECOND;
const LONG_AGO = isoTime(NOW - 600 * MINUTE);
const REPAIR = { step: 'WaitForHolders', startedAt: LONG_AGO, stepStartedAt: LONG_AGO };

const HOLDERS = {
  switchManager: { command: 'nv-fabricmanage', unit: 'nvidia-fabricmanager.service' },
  xorg: { command: 'Xorg' },
  mps: { command: 'nvidia-cuda-mps', podUid: 'daemon-set' },
  pausableUnit: { command: 'nv-hostengine', unit: 'dcgm.service' },
  otherUnit: { command: 'nv-hostengine', unit: 'site-monitoring.service' },
  exporter: { command: 'dcgm-exporter', podUid: 'daemon-set' },
  bareExporter: { command: 'dcgm-exporter', podUid: 'bare' },
  smi: { command: 'nvidia-smi' },
  job: { command: 'python3', podUid: 'job' },
  slurmJob: { command: 'python3', unit: 'slurmd.service' },
};

test.each([
  [['switchManager'], ['switchManager']],
  [['xorg', 'exporter', 'pausableUnit'], ['xorg']],
  [
    ['otherUnit', 'mps', 'bareExporter'],
    ['otherUnit', 'mps', 'bareExporter'],
  ],
  [['exporter', 'pausableUnit'], []],
  [['smi'], []],
  [['slurmJob'], []],
  [['switchManager', 'smi'], []],
  [['mps', 'job'], []],
])('of %j, a reboot can be asked for because of %j', (names, expected) => {
  const holders = names.map((name, pid) =>
    classifyHolder({ pid, ...HOLDERS[name] }, ['dcgm.service']),
  );
  const daemons = daemonsInTheWay(holders, ({ podUid }) => podUid === 'daemon-set', NVIDIA_PROFILE);
  expect(daemons.map(({ pid }) => names[pid])).toEqual(expected);
});

test('daemons get five minutes of their own, however long a workload was waited for', () => {
  const at = (repair, ms) => awaitDaemons(repair, 'Xorg', RETRY_DELAY, NOW + ms).repair;
  const waiting = at(REPAIR, 0);
  expect(waiting.message).toContain(`At ${isoTime(NOW + 5 * MINUTE)} a reboot`);
  expect(at(waiting, 5 * MINUTE - 1)).toEqual(waiting);
  expect(at(waiting, 5 * MINUTE)).toMatchObject({ step: 'Failed', isBlocked: true });
});

test('a GPU that stays in use gets four tries in five minutes, and other refusals use up none', () => {
  let repair = { ...REPAIR, failures: 30 };
  const waits = [];
  while ((repair = afterBlockedTry(repair, 'in use', RETRY_DELAY, NOW)).step !== 'Failed')
    waits.push((Date.parse(repair.retryAt) - NOW) / SECOND);
  expect([waits, repair.isBlocked]).toEqual([[20, 80, 200], true]);
});
