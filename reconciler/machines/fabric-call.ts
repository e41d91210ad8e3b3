import { FabricError, type FabricMachine } from '../../adapters/fabric/fabric.ts';
import { messageOf } from '../../model/errors.ts';
import type { FabricCall, Operation } from '../../model/resources/composability.ts';
import { isoTime, msSince } from '../../model/time.ts';
import { isBackingOff } from '../orders/progress.ts';
import type { ResourceRun } from './resource-run.ts';

type Step = Operation['step'];

/** The fabric may go on working for a while after we have stopped listening. */
const OVERRUN_FACTOR = 1.5;

/** The machine as the fabric has it now. If that cannot be had, the run says why and waits. */
export async function readMachine(
  run: ResourceRun,
  step: Step,
): Promise<FabricMachine | undefined> {
  const { fabric, reachability } = run.context;
  if (!reachability.isUp) {
    if (reachability.isUp === false) await run.block(step, reachability.problem);
    return undefined;
  }
  if (isBackingOff(run.operation, run.revisit)) return undefined;
  try {
    return await fabric.readMachine(run.machine());
  } catch (error) {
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

/** Stores the intent, then makes the call. Returns its reply, or nothing if the run has to wait. */
export async function callFabric<T>(
  run: ResourceRun,
  kind: FabricCall['kind'],
  before: FabricMachine,
  change: (machine: string) => Promise<T>,
): Promise<{ reply: T } | undefined> {
  const step = kind === 'Attach' ? 'AttachOnFabric' : 'DetachFromFabric';
  if (before.busy) {
    run.revisit(run.context.settings.retryDelay);
    await run.proceed(step, 'the fabric is busy with another change to this machine');
    return undefined;
  }

  const machine = run.machine();
  const call = {
    kind,
    startedAt: isoTime(Date.now()),
    devicesBefore: before.gpus.map(({ id }) => id),
  };
  await run.proceed(step, `the fabric manager is asked to ${kind.toLowerCase()} the GPU`, {
    operation: { call },
    status: { machine },
  });
  try {
    return { reply: await change(machine) };
  } catch (error) {
    const outcome = error instanceof FabricError ? error.outcome : 'Unclear';
    const unresolved =
      outcome === 'NotSent' ? undefined : { ...call, answered: outcome === 'Answered' };
    await run.fail(step, messageOf(error), { operation: { call: unresolved } });
    return undefined;
  }
}

/** For a call that has left no trace on the machine: gives it up once it cannot still be running. */
export async function giveUpOnCall(
  run: ResourceRun,
  call: FabricCall,
  machine: FabricMachine,
): Promise<void> {
  const { retryDelay, fabricCallTimeout } = run.context.settings;
  const patienceMs = fabricCallTimeout * OVERRUN_FACTOR;
  const { step } = run.operation;
  if (machine.busy || (!call.answered && msSince(call.startedAt, Date.now()) < patienceMs)) {
    run.revisit(retryDelay);
    const until = machine.busy
      ? 'the machine is no longer busy'
      : isoTime(Date.parse(call.startedAt) + patienceMs);
    return run.block(
      step,
      `the call of ${call.startedAt} may still take effect, and is not repeated until ${until}`,
    );
  }
  await run.save({ ...run.status, operation: { ...run.operation, call: undefined } });
}
