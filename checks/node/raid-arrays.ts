import { LIMITS } from '../../model/limits.ts';
import { listSome } from '../../model/text.ts';
import { finding, nodeCheck } from '../check.ts';

export const raidArrays = nodeCheck({
  name: 'raid',
  reads: '`/proc/mdstat`: the disks of each software RAID array',
  needs: ['raidArrays'],
  reasons: ['RaidFailed', 'RaidDegraded'],
  evaluate: ({ raidArrays: arrays }) =>
    arrays
      .filter(({ isBroken, missingDisks }) => isBroken || missingDisks > 0)
      .toSorted((a, b) => Number(b.isBroken) - Number(a.isBroken))
      .slice(0, LIMITS.partsPerReason)
      .map(({ name, isBroken, missingDisks, failedDisks, summary }) => {
        const failed = failedDisks.length > 0 ? ` (failed: ${listSome(failedDisks)})` : '';
        const state = isBroken ? 'has failed' : `lacks ${missingDisks} of its disks`;
        const message = `RAID array ${name} ${state}${failed}`;
        return {
          ...finding(isBroken ? 'RaidFailed' : 'RaidDegraded', message, summary),
          part: name,
        };
      }),
});
