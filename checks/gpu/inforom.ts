import { finding, gpuCheck } from '../check.ts';

export const inforom = gpuCheck({
  name: 'inforom',
  reads: "The infoROM's checksum, and the driver's warning about it",
  needs: ['inforom'],
  reasons: ['InforomCorrupt'],
  evaluate: ({ inforom }) =>
    inforom.isCorrupt ? [finding('InforomCorrupt', "The GPU's infoROM is corrupt")] : [],
});
