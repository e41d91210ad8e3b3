// Which active checks a GPU has to pass at the gate.
import { definitionOf } from '../../model/active-tools.ts';
import type { Acceptance } from '../../model/resources/acceptance.ts';
import { covers, scopeOf, type ActiveCheck } from '../../model/resources/active-check.ts';
import { isLemon, type Node } from '../../model/resources/core.ts';
import type { GpuStatus } from '../../model/resources/gpu.ts';

/** A claim can have no more devices. */
const MOST_GPUS = 32;

export interface Testable extends Pick<GpuStatus, 'uuid' | 'model'> {
  isClaimable: boolean;
}

export interface TestSite {
  activeChecks: ActiveCheck[];
  node: Node | undefined;
  isTraining: boolean;
  /** All of the node's. */
  gpus: Testable[];
}

export function mayGate({ spec }: ActiveCheck): boolean {
  return Boolean(spec.requiredForAcceptance) || Boolean(spec.lemonsOnly) || spec.runAfterRepair;
}

/** Whether one run can have exactly these GPUs. */
export function canRunOn<T>(
  { spec }: ActiveCheck,
  gpus: T[],
  isClaimable: (gpu: T) => boolean,
): boolean {
  const { fewestGpus = 1 } = definitionOf(spec.tool);
  const fits = gpus.length >= fewestGpus && gpus.length <= MOST_GPUS;
  return fits && gpus.every(isClaimable);
}

/** With the checks that they depend on. Some may be suspended. */
export function requiredChecks(
  cause: Acceptance['cause'],
  gpu: Testable,
  { activeChecks, node, isTraining, gpus }: TestSite,
): ActiveCheck[] {
  const possible = activeChecks.filter(
    (check) =>
      covers(check, gpu, node) &&
      canRunOn(check, scopeOf(check.spec) === 'Node' ? gpus : [gpu], (one) => one.isClaimable),
  );
  const isHarder = isTraining && isLemon(node);
  const marked = possible.filter((check) => {
    const { requiredForAcceptance, runAfterRepair } = check.spec;
    if (isHarder) return mayGate(check);
    return Boolean(requiredForAcceptance) || (cause === 'Requested' && runAfterRepair);
  });
  // A person who asks for a check gets one, even where none is marked.
  const takesAll = cause === 'Requested' && marked.every(({ spec }) => spec.suspend);
  const required = new Set(takesAll ? possible : marked);
  for (const { spec } of required) {
    if (spec.suspend) continue;
    for (const other of possible)
      if (spec.dependsOn?.includes(other.metadata.name)) required.add(other);
  }
  return [...required].sort((a, b) => a.metadata.name.localeCompare(b.metadata.name));
}
