// The life of one change on the fabric: its intent, the call, and the search for its outcome.
import {
  deviceIds,
  FabricError,
  hasProblem,
  type CallProgress,
  type Fabric,
  type FabricMachine,
  type Receipt,
} from '../../../adapters/fabric/fabric.ts';
import { clock } from '../../../model/clock.ts';
import { messageOf } from '../../../model/errors.ts';
import type { FabricCall, Operation } from '../../../model/resources/composability.ts';
import { sameJson } from '../../../model/same-json.ts';
import { plainLine } from '../../../model/text.ts';
import { isoTime, msSince } from '../../../model/time.ts';
import { retryDelayMs } from '../../node/orders/progress.ts';
import type { FabricContext } from '../context.ts';
import { mayAskFabric, readMachine, adviceForBusy } from './fabric-access.ts';
import type { ResourceRun, Step } from './resource-run.ts';

/** The fabric may go on working for a while after we have stopped listening. */
const OVERRUN_FACTOR = 1.5;
const TRIES_BEFORE_NO_ROOM = 3;

interface Intent extends Pick<FabricCall, 'kind' | 'device'>, Pick<Operation, 'hostBefore'> {
  before: FabricMachine;
}

const stepOf = (kind: FabricCall['kind']): Step =>
  kind === 'Attach' ? 'AttachOnFabric' : 'DetachFromFabric';

/** Stores the intent, then makes the call. Returns its receipt, or nothing if the run has to wait. */
export async function callFabric(
  fabric: Fabric,
  run: ResourceRun,
  { kind, device, before, hostBefore = run.operation.hostBefore }: Intent,
  change: (machine: string) => Promise<Receipt>,
): Promise<Receipt | undefined> {
  const machine = run.machine();
  const call = { kind, device, startedAt: isoTime(clock.now()), devicesBefore: deviceIds(before) };
  // A retry keeps the last error, so that a lasting one does not come and go.
  const error = run.operation.failures ? run.status.error : undefined;
  run.callWithoutEffect = call.startedAt;
  await run.proceed(stepOf(kind), `the fabric manager is asked to ${kind.toLowerCase()} the GPU`, {
    operation: { call, hostBefore },
    status: { machine, error },
  });
  run.callWithoutEffect = undefined;
  try {
    return await change(machine);
  } catch (failure) {
    const unresolved = await whatIsUnresolved(fabric, run, call, failure);
    if (!unresolved) run.callWithoutEffect = call.startedAt;
    await recordFailure(run, kind, failure, unresolved);
    return undefined;
  }
}

/** For a call that is known to have had no effect. The next pass makes a new one. */
export function dropCall(run: ResourceRun): Promise<void> {
  return run.save({ ...run.status, operation: { ...run.operation, call: undefined } });
}

/** For a receipt that does not settle the matter. The next pass looks for the outcome. */
export function recordAcceptance(run: ResourceRun, { job }: Receipt): Promise<void> {
  const { step, call } = run.operation;
  return run.proceed(step, 'the fabric manager has accepted the call', {
    operation: { call: call && { ...call, accepted: true, job }, refusal: undefined },
  });
}

/** A call can fail and still have moved a device, so a refusal is believed only after a look. */
async function whatIsUnresolved(
  fabric: Fabric,
  run: ResourceRun,
  call: FabricCall,
  failure: unknown,
): Promise<FabricCall | undefined> {
  const outcome = failure instanceof FabricError ? failure.outcome : 'Unclear';
  const unresolved = { ...call, error: plainLine(messageOf(failure)) };
  if (outcome === 'Unclear') return unresolved;
  if (outcome === 'NotSent' || hasProblem(failure, 'Busy')) return undefined;
  return (await isMachineUnchanged(fabric, run, call))
    ? undefined
    : { ...unresolved, answered: true };
}

export async function isMachineUnchanged(
  fabric: Fabric,
  run: ResourceRun,
  call: FabricCall,
): Promise<boolean> {
  const after = await fabric.readMachine(run.machine()).catch(() => undefined);
  return after !== undefined && !after.busyWith && sameJson(deviceIds(after), call.devicesBefore);
}

/** The fabric has called the attach done, but named no GPU for it. Each repeat could use one up. */
export function claimedSuccess({ accepted, error }: FabricCall): boolean {
  return accepted === true && error !== undefined;
}

export function describeEmptySuccess({ startedAt }: FabricCall): string {
  return (
    `the fabric manager reported success for the call at ${startedAt}, but shows no new GPU; ` +
    'the call is not repeated, so check the fabric, and delete this resource to ask again'
  );
}

export function recordFailure(
  run: ResourceRun,
  kind: FabricCall['kind'],
  failure: unknown,
  call?: FabricCall,
): Promise<void> {
  const { retryDelay, fabricCallTimeout } = run.settings;
  const message = messageOf(failure);
  // To queue behind another machine's job is no failure, at first.
  const isQueueing = msSince(run.operation.stepStartedAt, clock.now()) < fabricCallTimeout;
  if (hasProblem(failure, 'Busy') && isQueueing) {
    const retryAt = isoTime(clock.now() + retryDelayMs(1, retryDelay));
    return run.proceed(stepOf(kind), message, { operation: { call, retryAt } });
  }
  const refusal = kind === 'Attach' ? refusalOf(failure, run.operation) : undefined;
  const preface =
    refusal === 'PoolEmpty' ? `the pool has no free ${run.resource.spec.model}: ` : '';
  return run.fail(stepOf(kind), preface + message, { operation: { call, refusal } });
}

/** No fabric has a public code for a full machine, so any other refusal that lasts is taken for one. */
function refusalOf(failure: unknown, { failures = 0, refusal }: Operation): Operation['refusal'] {
  if (!(failure instanceof FabricError) || failure.problem === 'Busy') return undefined;
  if (failure.problem === 'PoolEmpty' || failure.problem === 'NoRoom') return failure.problem;
  const hasLasted = failures + 1 >= TRIES_BEFORE_NO_ROOM && refusal !== 'PoolEmpty';
  return failure.outcome === 'Answered' && hasLasted ? 'NoRoom' : undefined;
}

/**
 * Returns the call's effect once the machine shows it. Until then the run waits, or gives the call
 * up.
 */
export async function awaitEffect<T>(
  context: Pick<FabricContext, 'fabric' | 'reachability'>,
  run: ResourceRun,
  call: FabricCall,
  effectOn: (machine: FabricMachine) => T | undefined,
): Promise<T | undefined> {
  const step = stepOf(call.kind);
  if (!(await mayAskFabric(context.reachability, run, step))) return undefined;
  // In this order, a job that has ended is never seen with the machine as it was before.
  const progress = await progressOf(context.fabric, run, call);
  const machine = await readMachine(context, run, step);
  if (!machine) return undefined;

  const effect = progress?.state === 'Running' ? undefined : effectOn(machine);
  if (effect) return effect;
  if (progress?.state === 'Running') await awaitCall(run, call, progress.message);
  else if (progress?.state === 'Stuck') await run.fail(step, progress.message);
  else if (machine.busyWith)
    await awaitCall(
      run,
      call,
      `the machine is busy with ${machine.busyWith}`,
      adviceForBusy(machine),
    );
  else if (progress)
    await recordFailure(run, call.kind, new FabricError('Answered', progress.message));
  else await giveUpInTime(run, call);
  return undefined;
}

async function progressOf(
  fabric: Fabric,
  run: ResourceRun,
  call: FabricCall,
): Promise<CallProgress | undefined> {
  try {
    return await fabric.progressOf?.(run.machine(), call);
  } catch (error) {
    if (hasProblem(error, 'NoSuchMachine')) return undefined;
    return { state: 'Stuck', message: messageOf(error) };
  }
}

/** Work in progress becomes an error once it has taken longer than a call may. */
function awaitCall(
  run: ResourceRun,
  call: FabricCall,
  message: string,
  advice = '',
): Promise<void> {
  const { retryDelay, fabricCallTimeout } = run.settings;
  const step = stepOf(call.kind);
  if (msSince(call.startedAt, clock.now()) > fabricCallTimeout)
    return run.fail(step, `${message}, long after the call at ${call.startedAt}${advice}`);
  run.requeueAfter(retryDelay);
  return run.proceed(step, message);
}

/** For a call that has left no trace: gives it up once it cannot still be running. */
function giveUpInTime(run: ResourceRun, call: FabricCall): Promise<void> {
  const { retryDelay, fabricCallTimeout } = run.settings;
  const step = stepOf(call.kind);
  const deadline = Date.parse(call.startedAt) + fabricCallTimeout * OVERRUN_FACTOR;
  const unseen = `the machine does not show the result of the call at ${call.startedAt}`;
  if (call.answered) return dropCall(run);
  if (clock.now() >= deadline) {
    const abandonedCall = call.kind === 'Attach' ? call : undefined;
    const message = claimedSuccess(call)
      ? describeEmptySuccess(call)
      : `${unseen}, so it is repeated`;
    return run.fail(step, message, {
      operation: { call: undefined, abandonedCall },
    });
  }
  run.requeueAfter(retryDelay);
  if (claimedSuccess(call)) return run.block(step, `${call.error}, and ${unseen} yet`);
  const message = `${unseen} yet; it may still take effect, and is not repeated until ${isoTime(deadline)}`;
  if (call.accepted) return run.proceed(step, message);
  return run.block(step, call.error ? `${call.error}; ${message}` : message);
}
