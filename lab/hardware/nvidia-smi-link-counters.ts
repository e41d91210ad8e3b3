// The simulated `nvidia-smi nvlink -e` and `-gt d`. A counter is set as `Link 3 CRC Errors`.
import type { BoundGpu, HostTree } from './host-tree.ts';

const TRAFFIC = { 'Data Tx': '0', 'Data Rx': '0' };
const ERRORS_TO_HOPPER = { 'Replay Errors': '0', 'Recovery Errors': '0', 'CRC Errors': '0' };
const ERRORS_FROM_BLACKWELL = {
  'Tx packets': '81620044190',
  'Rx packets': '81620044377',
  'Malformed packet Errors': '0',
  'Rx Errors': '0',
  'Tx discards': '0',
  'Link recovery successful events': '0',
  'Link recovery failed events': '0',
  'Total link recovery events': '0',
  'Effective Errors': '0',
  'Effective BER': '15e-255',
  'Symbol Errors': '0',
  'Raw Errors Lane 0': '70211',
  'FEC Errors - 0': '3620044190551',
  'FEC Errors - 1': '40412',
};

/** `links` has a 1 for each link that is up. */
export function linkCounters(
  tree: HostTree,
  gpu: BoundGpu,
  links: string,
  option: string,
): string[] {
  const errors = /B[23]00/.test(gpu.model) ? ERRORS_FROM_BLACKWELL : ERRORS_TO_HOPPER;
  const [counters, unit] = option === '-e' ? [errors, ''] : [TRAFFIC, ' KiB'];
  const linesOn = (link: number) =>
    Object.entries(counters).map(([name, normal]) => {
      const value = tree.state(gpu.pciAddress, `Link ${link} ${name}`) ?? normal;
      return `\t Link ${link}: ${name}: ${value}${unit}`;
    });
  return [...links].flatMap((state, link) => (state === '1' ? [...linesOn(link), ''] : []));
}
