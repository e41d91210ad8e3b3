import { quote } from '../../model/readings.ts';
import { finding, gpuCheck } from '../check.ts';

export const licence = gpuCheck({
  name: 'licence',
  reads: "A vGPU's licence. Other GPUs need none",
  needs: ['licence'],
  reasons: ['VgpuUnlicensed'],
  mustLast: 'state',
  evaluate({ licence: { isLicensed } }) {
    if (!isLicensed || isLicensed.value) return [];
    const message = 'The vGPU has no licence, and the driver slows it down';
    return [finding('VgpuUnlicensed', message, quote(isLicensed))];
  },
});
