import { listSome } from '../../model/text.ts';
import { finding, gpuCheck } from '../check.ts';

export const nvlinks = gpuCheck({
  name: 'nvlinks',
  group: 'nvlink',
  reads: "Which NVLinks are up, against the GPU's own past and its model",
  needs: ['nvlinks'],
  reasons: ['NvLinkDown', 'AllNvLinksDown'],
  mustLast: 'link',
  peaks: ({ nvlinks }) => ({ nvlinks: nvlinks.status?.active.size }),
  evaluate({ nvlinks: { status, shouldAllBeUp, hasLinkedPeer } }, { settings, best }) {
    if (!status) return [];
    const { active, inactive } = status;
    const wanted = settings.expectedNvlinks ?? best.nvlinks ?? 0;
    const wantsAll = shouldAllBeUp && settings.expectedNvlinks === undefined;
    const isAnyDown = inactive.size > 0 || active.size === 0;
    if (active.size >= wanted && !(wantsAll && isAnyDown)) return [];

    if (active.size === 0) {
      // Where no GPU has a link up, as in a virtual machine without NVSwitches, they may be off on purpose.
      const cutOff = 'The GPU has no NVLink up, while others on its baseboard have';
      return [
        ...(hasLinkedPeer ? [finding('AllNvLinksDown', cutOff)] : []),
        finding('NvLinkDown', 'All NVLinks are down'),
      ];
    }
    const total = Math.max(wantsAll ? active.size + inactive.size : 0, wanted);
    const which = inactive.size > 0 ? `; inactive: ${listSome([...inactive].map(String), 18)}` : '';
    return [finding('NvLinkDown', `${active.size} of ${total} NVLinks are up${which}`)];
  },
});
