import { finding, gpuCheck } from '../check.ts';

/** Twice what a Gen5 x16 link replays at the worst bit error rate that PCIe allows, 1e-12. */
const REPLAYS_PER_MINUTE = 60;

export const pcieReplays = gpuCheck({
  name: 'pcie-replays',
  group: 'pcie',
  reads: 'The growth of the count of packets that the PCIe link had to send again',
  needs: ['pcieReplays'],
  reasons: ['PcieReplays'],
  // Healthy GPUs have totals in the hundreds.
  counters: ({ pcieReplays }) => ({ replays: pcieReplays.count }),
  evaluate(_, { growth: { replays = 0 }, settings: { errorWindow } }) {
    if (!errorWindow || replays < (REPLAYS_PER_MINUTE * errorWindow) / 60_000) return [];
    const message = `The PCIe link has lately replayed ${REPLAYS_PER_MINUTE} or more packets a minute`;
    return [finding('PcieReplays', message)];
  },
});
