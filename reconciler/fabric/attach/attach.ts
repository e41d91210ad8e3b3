import { FABRIC_HEALTHY } from '../../../model/resources/composability.ts';
import { isForHardware } from '../../../model/resources/hold.ts';
import { findCondition } from '../../../model/resources/metadata.ts';
import { pluginOn } from '../../cache/plugin-pods.ts';
import type { OrderContext } from '../../node/context.ts';
import type { Obstacle } from '../../node/orders/obstacles.ts';
import { isEnforced } from '../../node/taint/enforcement.ts';
import type { FabricContext } from '../context.ts';
import { fabricHealthOf } from '../machines/device-health.ts';
import { readMachine } from '../machines/fabric-access.ts';
import { awaitPlugin, isOffered, restartPlugin } from '../machines/plugin.ts';
import type { ResourceRun } from '../machines/resource-run.ts';
import { whyUnsupported } from '../machines/unsupported.ts';
import { attachOnFabric, resolveAttach } from './attach-on-fabric.ts';
import { waitForHost } from './wait-for-host.ts';

/** Takes an attach one step further: fabric, host, checks, plugin. */
export async function attach(
  context: OrderContext & Pick<FabricContext, 'fabric' | 'reachability' | 'picked'>,
  run: ResourceRun,
): Promise<void> {
  const { device_id: uuid, cdi_device_id: deviceId } = run.status;
  const { call, step } = run.operation;
  if (call) return resolveAttach(context, run, call);
  if (!deviceId) {
    const refusal = whyUnsupported(run.view, run.resource.spec);
    return refusal ? run.block('AttachOnFabric', refusal) : attachOnFabric(context, run);
  }
  if (uuid && step === 'Check') return check(context, run, uuid);
  if (uuid && step === 'Publish') return publish(context, run, uuid);
  return waitForHost(context, run);
}

/** What keeps the GPU from going into service, and whether that may need a person. */
function findProblem(run: ResourceRun, uuid: string): Omit<Obstacle, 'step'> | undefined {
  const { view } = run;
  const verdict = findCondition(run.status, FABRIC_HEALTHY);
  if (verdict?.reason === 'AddFailed') return { message: verdict.message, isBlocker: true };
  const status = view.gpu(uuid)?.status;
  if (status && status.node !== run.node && !status.retiredAt) {
    return { message: `${status.node} still reports the same GPU`, isBlocker: true };
  }
  const isHeld = status?.holds.some(({ owner }) => owner === 'Attach');
  if (!status || !isHeld || !isEnforced(run, status)) {
    return { message: 'the GPU is being tainted until it has been checked', isBlocker: false };
  }
  const fault = status.holds.find(isForHardware);
  if (fault)
    return { message: `the GPU is held for ${fault.reason}: ${fault.message}`, isBlocker: true };
  if (status.health === 'Healthy' || status.health === 'Degraded') return undefined;

  const findings = status.findings.filter(({ reason }) => reason !== 'ReadingPending');
  const message = `the GPU is ${status.health}: ${(findings.at(-1) ?? status.findings[0])?.message}`;
  return { message, isBlocker: findings.length > 0 };
}

async function check(
  context: Pick<FabricContext, 'fabric' | 'reachability'>,
  run: ResourceRun,
  uuid: string,
): Promise<void> {
  if (!(await hasFabricVerdict(context, run))) return;
  const problem = findProblem(run, uuid);
  if (!problem)
    return run.proceed('Publish', `waiting for ${pluginOn(run, run.node)} to publish the GPU`);
  return run.awaitObstacle('Check', problem);
}

/** A health that cannot be read is no pass. */
async function hasFabricVerdict(
  context: Pick<FabricContext, 'fabric' | 'reachability'>,
  run: ResourceRun,
): Promise<boolean> {
  const isOpen = () =>
    ['Unknown', 'Changing'].includes(findCondition(run.status, FABRIC_HEALTHY)?.reason ?? '');
  if (!isOpen()) return true;
  const machine = await readMachine(context, run, 'Check');
  if (!machine) return false;
  const { conditions, fabricError = '' } = fabricHealthOf(run, run.deviceOn(machine));
  await run.save({ ...run.status, conditions });
  if (isOpen()) await run.fail('Check', fabricError);
  return false;
}

async function publish(
  context: Pick<
    FabricContext,
    'view' | 'settings' | 'reader' | 'client' | 'ages' | 'fabric' | 'reachability'
  >,
  run: ResourceRun,
  uuid: string,
): Promise<void> {
  if (!isOffered(run, uuid)) return awaitPlugin(run, await restartPlugin(context, run));
  // The restart takes a while, in which the GPU may have failed.
  if (findProblem(run, uuid)) return check(context, run, uuid);
  return run.finish('Online', `${uuid} is attached to ${run.node}, checked and published`);
}
