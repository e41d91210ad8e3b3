import type { WantedDevices } from '../../../model/resources/composability.ts';
import { isCordonOurs, isReady, type Node } from '../../../model/resources/core.ts';

const SUFFIXES: Record<string, number> = {
  '': 1,
  m: 1e-3,
  ...Object.fromEntries(
    ['k', 'M', 'G', 'T', 'P', 'E'].map((unit, step) => [unit, 1000 ** (step + 1)]),
  ),
  ...Object.fromEntries(
    ['Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'].map((unit, step) => [unit, 1024 ** (step + 1)]),
  ),
};

function quantity(text = '0'): number {
  const [, amount, suffix = ''] = /^([\d.]+(?:[eE][+-]?\d+)?)([A-Za-z]*)$/.exec(text) ?? [];
  return Number(amount) * (SUFFIXES[suffix] ?? NaN);
}

export function meetsOtherSpec(
  { status }: Node,
  { other_spec: minimum = {} }: WantedDevices,
): boolean {
  const capacity = status?.capacity ?? {};
  return (
    Math.round(quantity(capacity.cpu) * 1000) >= (minimum.milli_cpu ?? 0) &&
    quantity(capacity.memory) >= (minimum.memory ?? 0) &&
    quantity(capacity['ephemeral-storage']) >= (minimum.ephemeral_storage ?? 0) &&
    quantity(capacity.pods) >= (minimum.allowed_pod_number ?? 0)
  );
}

/** Whether a node may be chosen for a request that names none. */
export function isEligible(node: Node, wanted: WantedDevices, isSwapping: boolean): boolean {
  // The bad GPU's own hold must not keep its replacement away.
  const isOpen = !node.spec.unschedulable || (isSwapping && isCordonOurs(node));
  return isReady(node) && isOpen && meetsOtherSpec(node, wanted);
}
