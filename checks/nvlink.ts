import type { NvLinkStatus } from '../vendors/nvidia/smi/gpu-listing.ts';
import type { PciBus } from '../adapters/host/pci-bus.ts';
import type { SmiRow } from '../vendors/nvidia/smi/row.ts';
import { observe, type Observation } from '../model/finding.ts';
import { listSome } from '../model/text.ts';

const ON_BASEBOARD = /SXM|HBM3|\b(H200|G?B[23]00)\b/i;
/** Cards whose links need a bridge, parts with some links disabled, and GPUs that often stand alone. */
const PARTLY_LINKED = /PCIe|NVL\b|[AH]800|GH200/i;
const LINKS_BY_MODEL: [RegExp, number][] = [
  [/V100/, 6],
  [/A100/, 12],
  [/H100|H200?\b|B[23]00/, 18],
];
const IN_PROGRESS = /^fabric\.state: in progress$/i;
const FAILED_READ = /unknown error|permissions|requires reset|is lost/i;

/** Whether every link of this model is wired, so that one that is down is a fault. */
export function isFullyLinked(model: string | undefined): boolean {
  return ON_BASEBOARD.test(model ?? '') && !PARTLY_LINKED.test(model ?? '');
}

/** How many links such a model has. Nothing for any other. */
export function linksOfModel(model = ''): number | undefined {
  if (!isFullyLinked(model)) return undefined;
  return LINKS_BY_MODEL.find(([name]) => name.test(model))?.[1];
}

/**
 * `hasLinkedPeer` says that the GPU is on a baseboard whose other GPUs have links up. Where none
 * has, as in a virtual machine that was given no NVSwitch, they may be off on purpose.
 */
export function checkNvLinks(
  { active, inactive }: NvLinkStatus,
  wanted: { links?: number; all: boolean; hasLinkedPeer?: boolean },
): Observation[] {
  const isAnyDown = inactive.size > 0 || active.size === 0;
  if (active.size >= (wanted.links ?? 0) && !(wanted.all && isAnyDown)) return [];
  const total = wanted.all ? active.size + inactive.size : 0;
  const count = `${active.size} of ${Math.max(total, wanted.links ?? 0)} NVLinks are up`;
  const which = inactive.size > 0 ? `; inactive: ${listSome([...inactive].map(String), 18)}` : '';
  if (active.size > 0) return [observe('nvlink', 'NvLinkDown', count + which)];
  const cutOff = 'The GPU has no NVLink up, while others on its baseboard have';
  return [
    ...(wanted.hasLinkedPeer ? [observe('nvlink', 'AllNvLinksDown', cutOff)] : []),
    observe('nvlink', 'NvLinkDown', 'All NVLinks are down'),
  ];
}

/** With FABRIC_MODE 1 or 2, a GPU joins the fabric only when a partition with it is activated. */
export function isNormalWhenPartitioned({ reason, evidence = '' }: Observation): boolean {
  return reason === 'NvLinkFabricDown' && IN_PROGRESS.test(evidence);
}

/** A read that failed shows neither a fault nor its end. */
export function isFabricUnreadable(row: SmiRow): boolean {
  const fields = ['fabric.state', 'fabric.status', 'fabric.health.summary'];
  return fields.some((field) => FAILED_READ.test(row.text(field) ?? ''));
}

/** Whether the NVSwitch manager has taken the GPU in. Without a fabric, all of this reads N/A. */
export function checkNvLinkFabric(row: SmiRow): Observation[] {
  const says = (field: string, pattern: RegExp) => pattern.test(row.text(field) ?? '');
  const down = (field: string, message: string) => [
    observe('nvlink', 'NvLinkFabricDown', message, `${field}: ${row.text(field)}`),
  ];
  if (says('fabric.state', /^(not started|in progress)$/i))
    return down(
      'fabric.state',
      'The NVSwitch manager has not taken the GPU into the NVLink fabric',
    );

  const status = row.text('fabric.status');
  // One call gives both, so beside a state that was read, "Unknown Error" is the status itself.
  const hasFailed = status && !/success|permissions|requires reset|is lost/i.test(status);
  if (says('fabric.state', /^completed$/i) && hasFailed)
    return down('fabric.status', `The GPU could not join the NVLink fabric: ${status}`);
  if (says('fabric.health.summary', /^unhealthy$/i))
    return down('fabric.health.summary', 'The driver calls the NVLink fabric unhealthy');

  const isLimited =
    says('fabric.health.summary', /^limited/i) || says('fabric.health.bandwidth', /^degraded$/i);
  const message = 'The NVLink fabric has limited capacity';
  return isLimited ? [observe('nvlink', 'NvLinkFabricDegraded', message)] : [];
}

export function checkNvSwitches(nvSwitches: PciBus['nvSwitches']): Observation[] {
  const silent = nvSwitches.filter(({ answers }) => !answers).map(({ pciAddress }) => pciAddress);
  const message = `The PCI configuration space of NVSwitch ${listSome(silent)} reads as all ones`;
  return silent.length > 0 ? [observe('nvlink', 'NvSwitchLost', message)] : [];
}
