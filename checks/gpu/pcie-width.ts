import { finding, gpuCheck } from '../check.ts';

export const pcieWidth = gpuCheck({
  name: 'pcie-width',
  group: 'pcie',
  reads: "The PCIe link's lanes, against the GPU's own past",
  needs: ['pcieWidth'],
  reasons: ['PcieLinkNarrow'],
  mustLast: 'link',
  // The card's own maximum is no measure: healthy machines are wired with fewer lanes.
  peaks: ({ pcieWidth }) => ({ pcieWidth: pcieWidth.lanes }),
  evaluate({ pcieWidth: { lanes } }, { settings, best }) {
    if (lanes === undefined) return undefined;
    const wanted = settings.expectedPcieWidth ?? best.pcieWidth ?? 0;
    if (lanes >= wanted) return [];
    const state = lanes === 0 ? 'is down' : `runs at x${lanes}`;
    return [finding('PcieLinkNarrow', `The PCIe link ${state}, and should be at x${wanted}`)];
  },
});
