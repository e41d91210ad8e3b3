import { finding, gpuCheck } from '../check.ts';

export const hive = gpuCheck({
  name: 'hive',
  reads: "How many GPUs an AMD GPU is joined to by xGMI, against the GPU's own past",
  needs: ['hive'],
  reasons: ['XgmiHiveLeft'],
  mustLast: 'link',
  peaks: ({ hive }) => ({ hivePeers: hive.peers }),
  // A hive that has only shrunk is the fault of the GPU that left it.
  evaluate({ hive: { peers } }, { best: { hivePeers = 0 } }) {
    if (peers > 0 || hivePeers === 0) return [];
    const message = `The GPU was in a hive of ${hivePeers + 1}, and is now joined to no other`;
    return [finding('XgmiHiveLeft', message)];
  },
});
