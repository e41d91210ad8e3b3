import type { KubeReader } from '../../../adapters/kube/client.ts';
import { clock } from '../../../model/clock.ts';
import { healthOf } from '../../../model/finding.ts';
import { isReady, PODS } from '../../../model/resources/core.ts';
import { isPresent, showsGpu, type ReportedGpu } from '../../../model/resources/gpu-node.ts';
import { objectKey } from '../../../model/resources/metadata.ts';
import { msSince } from '../../../model/time.ts';
import type { OrderContext } from '../../node/context.ts';
import { ensureOrder } from '../../node/orders/ensure-order.ts';
import { identify, unnamedNewGpus } from '../machines/identity.ts';
import type { ResourceRun, Step } from '../machines/resource-run.ts';
import { maySwap } from '../swap/faults.ts';
import { startSwap } from '../swap/start-swap.ts';

const STEP = 'WaitForHost';
const MIN_RESCANS = 3;

/** Gets an attached GPU onto its host's bus, and learns its UUID there if need be. */
export async function waitForHost(context: OrderContext, run: ResourceRun): Promise<void> {
  const { device_id: uuid, cdi_device_id: deviceId } = run.status;
  const report = run.view.liveReport(run.node);
  if (uuid && showsGpu(report, uuid))
    return run.proceed('Check', 'the GPU is being checked', { operation: { retryAt: undefined } });

  if (!uuid && report) {
    const identity = identify(run);
    if (identity.state === 'Ambiguous') return run.block(STEP, identity.message);
    if (identity.state === 'Known') {
      const status = { device_id: identity.uuid };
      return run.proceed(STEP, `device ${deviceId} is ${identity.uuid}`, { status });
    }
    // Nothing on the host can be it, so whatever comes now is.
    if (!run.operation.hostBefore && unnamedNewGpus(run).length === 0)
      return run.proceed(STEP, run.operation.message, { operation: { hostBefore: [] } });
  }
  if (await rescan(context, run, STEP)) await explainMissingGpu(context.reader, run);
}

/** Returns whether the agent has done it. `rescanId` tells it from the operation's other rescans. */
export async function rescan(
  context: OrderContext,
  run: ResourceRun,
  step: Step,
  rescanId?: string,
): Promise<boolean> {
  const leaving = run
    .siblings()
    .find(({ status }) => status?.operation?.step === 'DetachFromFabric');
  if (leaving) {
    await run.proceed(
      step,
      `a rescan now would bring back the GPU that ${leaving.metadata.name} is removing`,
    );
    return false;
  }
  const { device_id: uuid = '', cdi_device_id: deviceId } = run.status;
  const request = {
    node: run.node,
    uuid,
    fallbackId: `${run.resource.metadata.uid} ${rescanId ?? deviceId}`,
    owner: 'Attach',
    action: 'Rescan',
    progress: run.operation,
  } as const;
  const order = await ensureOrder(context, request, run.requeueAfter);
  if (order.state !== 'Succeeded') await run.awaitOrder(step, order);
  return order.state === 'Succeeded';
}

async function explainMissingGpu(reader: KubeReader, run: ResourceRun): Promise<void> {
  const { device_id: uuid, cdi_device_id: deviceId } = run.status;
  const [unnamed] = unnamedNewGpus(run);
  // Another GPU would fare no better, so this one is not swapped.
  if (unnamed && isDriverMissing(run, unnamed)) {
    const arrival = `a GPU has arrived at ${unnamed.pciAddress}, but no ${run.view.vendorOf(run.node).name} driver has taken it`;
    return run.fail(STEP, `${arrival}: ${await describeDriverPod(reader, run)}`);
  }

  const message = unnamed
    ? `the driver gives no UUID for the new GPU at ${unnamed.pciAddress}: ${unnamed.findings[0]?.message}`
    : `${run.node} does not show ${uuid ?? `device ${deviceId}`} after a rescan of its PCI bus`;
  const { stepStartedAt, failures = 0 } = run.operation;
  // The time may have gone on waiting for the agent, so the rescans are counted too.
  const isOverdue =
    failures >= MIN_RESCANS && msSince(stepStartedAt, clock.now()) > run.settings.arrivalTimeout;
  return isOverdue && maySwap(run)
    ? startSwap(run, { reason: 'NotArrived', message })
    : run.fail(STEP, message);
}

/** Nothing is known against the GPU, and no other shows that the driver works. */
function isDriverMissing(run: ResourceRun, newGpu: ReportedGpu): boolean {
  const isUnread = ({ findings }: ReportedGpu) => healthOf(findings) === 'Unknown';
  const gpus = run.view.liveReport(run.node)?.gpus ?? [];
  return isUnread(newGpu) && gpus.filter(isPresent).every(isUnread);
}

async function describeDriverPod(reader: KubeReader, run: ResourceRun): Promise<string> {
  const { node } = run;
  const { pods, operator } = run.view.vendorOf(node);
  const scope = { fieldSelector: `spec.nodeName=${node}`, labelSelector: pods.driverSelector };
  const [pod] = await reader.list(PODS, scope);
  if (!pod)
    return `no driver pod (${pods.driverSelector}) is on ${node}; check ${operator.name}, or load the host's driver`;
  const state = isReady(pod)
    ? 'is ready, and may need a restart'
    : `is ${pod.status?.phase} and not ready`;
  return `the driver pod ${objectKey(pod.metadata)} ${state}`;
}
