import { finding, gpuCheck } from '../check.ts';

const BUSY_RATIO = 0.5;

export const pcieSpeed = gpuCheck({
  name: 'pcie-speed',
  group: 'pcie',
  reads: "The PCIe link's generation under load, against the GPU's own past",
  needs: ['pcieSpeed', 'usage'],
  reasons: ['PcieLinkSlow'],
  mustLast: 'link',
  peaks: ({ pcieSpeed }) => ({ pcieGeneration: pcieSpeed.generation }),
  evaluate({ pcieSpeed: { generation = 0 }, usage }, { settings, best }) {
    const wanted = settings.expectedPcieGeneration ?? best.pcieGeneration ?? 0;
    if (generation >= wanted) return [];
    // An idle GPU slows its link down to save power.
    const isBusy = usage.isAwake && (usage.utilizationRatio ?? 0) >= BUSY_RATIO;
    if (!generation || !isBusy) return undefined;
    const message = `Under load the PCIe link runs at generation ${generation}, and should be at ${wanted}`;
    return [finding('PcieLinkSlow', message)];
  },
});
