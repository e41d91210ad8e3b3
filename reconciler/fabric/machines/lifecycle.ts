import type { KubeClient } from '../../../adapters/kube/client.ts';
import { isKnown } from '../../../model/open-enum.ts';
import { COMPOSABLE_RESOURCES, OPERATION_STEPS } from '../../../model/resources/composability.ts';
import { cancelAttach } from '../attach/attach-on-fabric.ts';
import { attach } from '../attach/attach.ts';
import type { OrderContext } from '../../node/context.ts';
import type { FabricContext } from '../context.ts';
import { detach, startDetach } from '../detach/detach.ts';
import { faultOf } from '../swap/faults.ts';
import { startSwap } from '../swap/start-swap.ts';
import { isInherited, learnUuid, takeOver } from '../takeover/take-over.ts';
import { dropUpstreamRule } from '../takeover/upstream-rule.ts';
import { addFinalizer, hasFinalizer, removeFinalizer } from './finalizer.ts';
import { hasNodeLeft } from './node-presence.ts';
import type { ResourceRun } from './resource-run.ts';

/** Takes the next step for a ComposableResource. */
export async function takeStep(
  context: OrderContext & Pick<FabricContext, 'fabric' | 'reachability' | 'picked'>,
  run: ResourceRun,
): Promise<void> {
  const { client } = context;
  const { view } = run;
  if (!hasFinalizer(run.resource)) {
    if (!run.isDeleted) await addFinalizer(client, view.resources, run.resource);
    return;
  }
  if (isInherited(run.resource)) return takeOver(context, run);

  const { state, operation } = run.status;
  // Another release is in the middle of it, and only that one knows what is safe next.
  const isCallKnown = isKnown(['Attach', 'Detach'], operation?.call?.kind);
  if (!isKnown(OPERATION_STEPS, operation?.step) || !isCallKnown) return;
  if (state === 'Deleting') return finalize(client, run);
  if (state === 'Detaching') return operation ? detach(context, run) : startDetach(run);

  // An attach whose outcome is unknown has to be resolved first, or its device would leak.
  if (operation?.call) return attach(context, run);
  if (await shouldLeave(run)) return leave(context, run);
  const fault = faultOf(run);
  if (fault) return startSwap(run, fault);
  if (state === 'Online') return operation ? learnUuid(run) : undefined;
  if (operation) return attach(context, run);
  return run.start('Attaching', 'AttachOnFabric', 'the attach is starting');
}

async function shouldLeave(run: ResourceRun): Promise<boolean> {
  if (run.isDeleted) return true;
  // One that a person made ahead of its Node has nothing to give back, and can wait.
  const hasStarted = run.status.state !== '' && (run.boundMachine ?? run.request) !== undefined;
  return hasStarted && hasNodeLeft(run);
}

function leave(
  context: Pick<FabricContext, 'fabric' | 'reachability'>,
  run: ResourceRun,
): Promise<void> {
  if (run.status.cdi_device_id) return startDetach(run);
  const hasMachine = (run.boundMachine ?? run.mapping.machine) !== undefined;
  if (run.status.operation?.abandonedCall && hasMachine) return cancelAttach(context, run);
  return run.finish('Deleting', 'no device was attached');
}

async function finalize(client: KubeClient, run: ResourceRun): Promise<void> {
  const { view } = run;
  if (!run.isDeleted) return client.delete(COMPOSABLE_RESOURCES, run.resource.metadata);
  await dropUpstreamRule(client, run);
  return removeFinalizer(client, view.resources, run.resource);
}
