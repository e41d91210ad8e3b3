import { hasProblem, type FabricMachine } from '../../../adapters/fabric/fabric.ts';
import { messageOf } from '../../../model/errors.ts';
import { STALE_COUNT_ANNOTATION } from '../../../model/resources/composability.ts';
import { isBackingOff } from '../../node/orders/progress.ts';
import type { FabricContext } from '../context.ts';
import type { FabricReachability } from '../fabric-reachability.ts';
import { whyNoAgent, isKubeletAlive, isStatedOff } from './node-presence.ts';
import type { ResourceRun, Step } from './resource-run.ts';

/** Whether the fabric may be asked now. If it is down, the run says so. */
export async function mayAskFabric(
  reachability: FabricReachability,
  run: ResourceRun,
  step: Step,
): Promise<boolean> {
  const { isUp, problem } = reachability;
  if (isUp === false) await run.block(step, problem);
  return isUp === true && !isBackingOff(run.operation, run.requeueAfter);
}

/** The machine as the fabric has it now. If that cannot be had, the run says why and waits. */
export async function readMachine(
  context: Pick<FabricContext, 'fabric' | 'reachability'>,
  run: ResourceRun,
  step: Step,
): Promise<FabricMachine | undefined> {
  if (!(await mayAskFabric(context.reachability, run, step))) return undefined;
  try {
    const machine = await context.fabric.readMachine(run.machine());
    // The annotation counts only for the numbers that it names, so a real resize still blocks.
    const stale = run.annotation(STALE_COUNT_ANNOTATION);
    return stale && stale === machine.countMismatch ? { ...machine, busyWith: undefined } : machine;
  } catch (error) {
    // A machine that was dismantled with its node has given everything back.
    const isDead = whyNoAgent(run) && (isStatedOff(run) || !isKubeletAlive(run));
    if (hasProblem(error, 'NoSuchMachine') && isDead) return { gpus: [] };
    await run.fail(step, messageOf(error));
    return undefined;
  }
}

/** One change at a time: only then does a difference in the machine's devices show whose it is. */
export async function isMachineLocked(run: ResourceRun, step: Step): Promise<boolean> {
  const other = run.siblings().find(({ status }) => status?.operation?.call);
  if (other)
    await run.proceed(step, `the outcome of ${other.metadata.name}'s fabric call is not known yet`);
  return other !== undefined;
}

/** Whether a change that is not ours is under way. The run then waits for it. */
export async function isMachineBusy(
  run: ResourceRun,
  step: Step,
  machine: FabricMachine,
): Promise<boolean> {
  if (machine.busyWith) await run.fail(step, describeBusy(machine));
  return machine.busyWith !== undefined;
}

export function describeBusy(machine: FabricMachine): string {
  return `the machine is busy with ${machine.busyWith}${adviceForBusy(machine)}`;
}

/** The end of a message on a busy machine. */
export function adviceForBusy({ countMismatch }: FabricMachine): string {
  return countMismatch
    ? `; if no resize is under way and the list is complete, annotate this resource with ${STALE_COUNT_ANNOTATION}=${countMismatch}`
    : '';
}
