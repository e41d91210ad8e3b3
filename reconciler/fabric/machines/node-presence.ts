import { clock } from '../../../model/clock.ts';
import {
  MACHINE_OFF_ANNOTATION,
  NODE_PRESENT,
  type ResourceStatus,
} from '../../../model/resources/composability.ts';
import { findCondition, withCondition } from '../../../model/resources/metadata.ts';
import { isoTime } from '../../../model/time.ts';
import { findSilentAgent } from '../../node/orders/obstacles.ts';
import type { ResourceRun } from './resource-run.ts';

/** Set if the resource's Node has gone, or if its name has passed to another machine. */
export function whyNodeIsGone(run: ResourceRun): string | undefined {
  if (!run.view.nodes.get(run.node)) return `the Node ${run.node} does not exist`;
  const { machine } = run.mapping;
  const hasMoved = machine && run.boundMachine && machine !== run.boundMachine;
  return hasMoved ? `the Node ${run.node} is no longer machine ${run.boundMachine}` : undefined;
}

/** Set if no agent reports from the resource's machine. */
export function whyNoAgent(run: ResourceRun): string | undefined {
  return whyNodeIsGone(run) ?? findSilentAgent(run.view, run.node)?.message;
}

/** A kubelet that says NotReady still runs. Kubernetes turns Ready to Unknown once it is silent. */
export function isKubeletAlive(run: ResourceRun): boolean {
  const conditions = run.view.nodes.get(run.node)?.status?.conditions ?? [];
  const isHeard = conditions.some(({ type, status }) => type === 'Ready' && status !== 'Unknown');
  return isHeard && !whyNodeIsGone(run);
}

export function isStatedOff(run: ResourceRun): boolean {
  return run.annotation(MACHINE_OFF_ANNOTATION) === 'true';
}

/** Keeps the time since which the Node is gone, and says whether it has had its chance to return. */
export async function hasNodeLeft(run: ResourceRun): Promise<boolean> {
  const whyGone = whyNodeIsGone(run);
  const known = findCondition(run.status, NODE_PRESENT);
  if (!whyGone) {
    const conditions = run.status.conditions?.filter((condition) => condition !== known);
    if (known) await run.save(withError({ ...run.status, conditions }, undefined));
    return false;
  }

  const since = known ? Date.parse(known.lastTransitionTime) : clock.now();
  const deadline = since + run.settings.nodeGoneGrace;
  if (!known) {
    const message = `${whyGone}; unless it is back by ${isoTime(deadline)}, the GPU is detached`;
    const gone = { type: NODE_PRESENT, status: 'False', reason: 'NodeGone', message } as const;
    const conditions = withCondition(run.status.conditions, gone, since);
    await run.save(withError({ ...run.status, conditions }, message));
    run.announce('Warning', 'NodeGone', message);
  }
  if (clock.now() < deadline) run.requeueAfter(deadline - clock.now());
  return clock.now() >= deadline;
}

/** An operation under way has its own error. */
function withError(status: ResourceStatus, error: string | undefined): ResourceStatus {
  return status.operation ? status : { ...status, error };
}
