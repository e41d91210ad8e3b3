import { finding, gpuCheck } from '../check.ts';

export const pcieErrors = gpuCheck({
  name: 'pcie-errors',
  group: 'pcie',
  reads: 'The growth of the AER counters in sysfs',
  needs: ['pcieErrors'],
  reasons: ['PcieErrors'],
  counters: ({ pcieErrors: { correctable, uncorrectable } }) => ({ correctable, uncorrectable }),
  evaluate(_, { growth: { correctable = 0, uncorrectable = 0 }, settings }) {
    if (uncorrectable > 0)
      return [finding('PcieErrors', 'The PCIe link has had an uncorrectable error lately')];
    const limit = settings.pcieErrorLimit ?? Infinity;
    if (correctable < limit) return [];
    const message = `The PCIe link has had ${limit} or more correctable errors lately`;
    return [finding('PcieErrors', message)];
  },
});
