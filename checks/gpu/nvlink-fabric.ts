import { quote, type Quoted } from '../../model/readings.ts';
import { finding, gpuCheck } from '../check.ts';

const down = (message: string, evidence: Quoted<unknown>) => [
  finding('NvLinkFabricDown', message, quote(evidence)),
];

export const nvlinkFabric = gpuCheck({
  name: 'nvlink-fabric',
  group: 'nvlink',
  reads: 'Whether the NVSwitch manager has taken the GPU into the NVLink fabric',
  needs: ['switchFabric'],
  reasons: ['NvLinkFabricDown', 'NvLinkFabricDegraded'],
  mustLast: 'link',
  isUnknownMeanwhile: true,
  evaluate({ switchFabric }) {
    const { state, joinFailed, isUnhealthy, isLimited, isUnreadable, isPartitioned } = switchFabric;
    if (state?.value === 'InProgress' && isPartitioned) return isUnreadable ? undefined : [];
    if (state && state.value !== 'Completed')
      return down('The NVSwitch manager has not taken the GPU into the NVLink fabric', state);
    if (joinFailed?.value)
      return down(`The GPU could not join the NVLink fabric: ${joinFailed.text}`, joinFailed);
    if (isUnhealthy?.value)
      return down('The driver calls the NVLink fabric unhealthy', isUnhealthy);

    if (isUnreadable) return undefined;
    const message = 'The NVLink fabric has limited capacity';
    return isLimited ? [finding('NvLinkFabricDegraded', message)] : [];
  },
});
