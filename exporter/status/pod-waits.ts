// The pods of a subject that have no node yet: what each waits for, and what to do.
import type { FleetState } from '../../model/fleet-state.ts';
import { WAIT_CAUSES, type WaitCause } from '../../model/on-demand.ts';
import type { Pending } from '../../model/pending-pod.ts';
import type { ComposableResource } from '../../model/resources/composability.ts';
import { MANAGED_BY_LABEL, objectKey } from '../../model/resources/metadata.ts';
import { isOnDemand } from '../../model/resources/pool-offer.ts';
import { listSome } from '../../model/text.ts';
import { age, nodeLink, terms, type Section } from './layout.ts';
import type { ListedPod } from './verdict.ts';

const NEXT_STEPS: Record<WaitCause, string> = {
  Attaching: 'Wait. If no attach is under way on its node, run `gpuwarden doctor`.',
  Rescheduling: 'Wait. The scheduler tries again within seconds.',
  PoolEmpty:
    'Wait for another pod to end, add GPUs to the pool, shrink a request, or undrain a GPU that is repaired.',
  NoRoom: 'Let the pod run on more nodes, bring one of its nodes back, or raise `maxPerNode`.',
  AttachFailed:
    'Run `gpuwarden explain` on the node and fix the error, or let the pod run on other nodes. The attach is tried again.',
  TooManyGpus: 'Ask for fewer GPUs in one pod, or raise `maxPerNode`.',
  ClaimNotSupported: 'Ask for a count of GPUs, or attach them with a ComposabilityRequest.',
  ClaimNotMet:
    "Change the claim, or make the model's `attributes` and `capacity` those of the real GPU.",
  NotTaken:
    'Mend what the scheduler names, such as CPU or memory. If it names only the claim, check that the scheduler has the gate DRADeviceBindingConditions.',
  ObserveMode: 'Set the mode to enforce, or leave `onDemand` out.',
  Paused: 'Run `gpuwarden resume` when the pause has done its job.',
  FabricDown: "Run `gpuwarden doctor` in the controller's pod, where it tries the fabric.",
  CohdiActive:
    "Stop CoHDI's operator, scaler and DRA driver. `gpuwarden doctor` names what is left.",
  GateOff: 'Set the feature gates that `gpuwarden doctor` names.',
  NotOffered: 'Put the model back into `onDemand`, or attach a GPU with a ComposabilityRequest.',
};

export interface ExplainedWait extends Pending {
  pod: string;
  since: string;
  nextStep: string;
}

/** The longest wait first. */
export function waitsAmong(pods: ListedPod[]): ExplainedWait[] {
  return pods
    .flatMap(({ namespace, name, createdAt: since, pending }) => {
      if (!pending?.obstacle && !pending?.schedulerSays) return [];
      const nextStep = pending.obstacle
        ? NEXT_STEPS[pending.obstacle.cause]
        : `Read its Events: \`kubectl -n ${namespace} describe pod ${name}\``;
      return { pod: objectKey({ namespace, name }), since, ...pending, nextStep };
    })
    .sort((a, b) => a.since.localeCompare(b.since));
}

/** What is being attached on demand to the nodes for which these pods have placeholders. */
export function attachesFor(
  waits: ExplainedWait[],
  { requests, resources }: FleetState,
): ComposableResource[] {
  const nodes = new Set(waits.flatMap(({ attachingTo }) => attachingTo ?? []));
  if (nodes.size === 0) return [];
  const own = new Set(requests.filter(isOnDemand).map(({ metadata }) => metadata.name));
  return resources.filter(
    ({ metadata, spec, status }) =>
      nodes.has(spec.target_node) &&
      own.has(metadata.labels?.[MANAGED_BY_LABEL] ?? '') &&
      status?.state === 'Attaching',
  );
}

/** A job can have thousands of pods, so the oldest speaks for all that share its cause. */
export function waitSections(waits: ExplainedWait[], at: string): Section[] {
  return [...new Set(waits.map(({ obstacle }) => obstacle?.cause))].flatMap((cause) => {
    const alike = waits.filter(({ obstacle }) => obstacle?.cause === cause);
    const [oldest] = alike;
    if (!oldest) return [];
    return terms(cause ? `Waiting for a GPU: ${cause}` : 'Waiting for a node', [
      ['Pods', listSome(alike.map(({ pod }) => pod))],
      ['For', age(oldest.since, at)],
      ['Meaning', cause && WAIT_CAUSES[cause]],
      ['Why', oldest.obstacle?.message],
      ['Node', oldest.attachingTo && nodeLink(oldest.attachingTo)],
      ['Scheduler', oldest.schedulerSays],
      ['What to do', oldest.nextStep],
    ]);
  });
}
