import { LIMITS } from '../../model/limits.ts';
import { finding, nodeCheck } from '../check.ts';

export const nvmeControllers = nodeCheck({
  name: 'nvme',
  reads: 'The state of each local NVMe controller in sysfs',
  needs: ['nvmeControllers'],
  reasons: ['DiskFailed'],
  evaluate: ({ nvmeControllers: controllers }) =>
    controllers
      .filter(({ state }) => state === 'dead')
      .slice(0, LIMITS.partsPerReason)
      .map(({ name }) => ({
        ...finding('DiskFailed', `NVMe disk ${name} is dead`, 'state: dead'),
        part: name,
      })),
});
