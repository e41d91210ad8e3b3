import { listSome } from '../../model/text.ts';
import { finding, nodeCheck } from '../check.ts';

export const nvswitches = nodeCheck({
  name: 'nvswitches',
  group: 'nvlink',
  reads: 'Whether each NVSwitch answers on the PCI bus',
  needs: ['switches'],
  reasons: ['NvSwitchLost'],
  mustLast: 'link',
  evaluate({ switches }) {
    const silent = switches.filter(({ answers }) => !answers).map(({ pciAddress }) => pciAddress);
    const message = `The PCI configuration space of NVSwitch ${listSome(silent)} reads as all ones`;
    return silent.length > 0 ? [finding('NvSwitchLost', message)] : [];
  },
});
