import { expect, test } from 'vitest';
import { jobOf } from '../../adapters/host/holder-scan.ts';
import { straggler } from '../../checks/gpu/straggler.ts';

const ON = { value: true };
const FAST = {
  clocks: { smHertz: 1980e6 },
  usage: { utilizationRatio: 1 },
  slowdowns: {},
  temperature: { coreCelsius: 60 },
};

function judge({ clocks, ...rest }, previous) {
  const readings = { ...FAST, ...rest, clocks: { smHertz: 1400e6, ...clocks }, jobPeers: [FAST] };
  return straggler.evaluate(readings, { previous });
}
const causeIn = ([{ message }]) => message.split(': ')[1];

test.each([
  [{}, undefined],
  [{ temperature: { coreCelsius: 69 } }, undefined],
  [{ slowdowns: { sw_thermal_slowdown: ON } }, 'heat slows it down'],
  [{ slowdowns: { hw_slowdown: ON, hw_power_brake_slowdown: ON } }, 'the power brake is on'],
  [{ clocks: { isLimitedBySetting: true } }, 'a clock setting limits it'],
  [{ clocks: { isPowerCapped: true } }, 'it is at its power limit'],
  [
    { clocks: { isPowerCapped: true }, temperature: { coreCelsius: 78 } },
    'it is 10 °C or more hotter than they are',
  ],
])('a straggler with %j has the cause: %s', (readings, cause) => {
  expect(causeIn(judge(readings))).toBe(cause);
});

test('a cause is added when one shows, and then stays', () => {
  const capped = judge({ clocks: { isPowerCapped: true } }, judge({}));
  expect(causeIn(capped)).toBe('it is at its power limit');
  expect(judge({}, capped)).toEqual(capped);
});

const POD = '0::/kubepods.slice/kubepods-pod0a1b2c3d_0000_4000_8000_00000000000';
const SLURM = '0::/system.slice/slurmstepd.scope/job_';

test.each([
  [`${POD}1.slice/cri-containerd-aa.scope`, `${POD}1.slice/cri-containerd-bb.scope`, true],
  [`${POD}1.slice/cri-containerd-aa.scope`, `${POD}2.slice/cri-containerd-aa.scope`, false],
  [`${SLURM}41/step_0/user/task_0`, `${SLURM}41/step_batch/user/task_7`, true],
  [`${SLURM}41/step_0/user/task_0`, `${SLURM}42/step_0/user/task_0`, false],
  ['0::/system.slice/docker-aa.scope', '0::/system.slice/docker-bb.scope', false],
])('processes in %s and %s are of one job: %s', (one, other, expected) => {
  expect(jobOf(one) === jobOf(other)).toBe(expected);
});
