import { finding, nodeCheck } from '../check.ts';

export const gpuCount = nodeCheck({
  name: 'gpu-count',
  group: 'visibility',
  reads: 'How many GPUs the node has, against `--expected-gpus`',
  needs: ['gpuCount'],
  reasons: ['GpuCountLow'],
  evaluate({ gpuCount: { known, isFinal } }, { settings: { expectedGpus = 0 }, previous = [] }) {
    const wasLow = previous.length > 0;
    if (known >= expectedGpus || !(isFinal || wasLow)) return [];
    const message = `The node should have ${expectedGpus} GPUs, and shows ${known}`;
    return [finding('GpuCountLow', message)];
  },
});
