// A hold has its Event on the Gpu. These Events are for those who look only at a Node or at their pod.
import { ownersOf } from '../../adapters/kube/owners.ts';
import { evicts } from '../../model/health.ts';
import { NODES, PODS } from '../../model/resources/core.ts';
import { holdsInForce, type GpuStatus } from '../../model/resources/gpu.ts';
import { isAutomatic, isForProfile, type Hold } from '../../model/resources/hold.ts';
import { isForAcceptance } from '../policy/acceptance.ts';
import type { Context } from './context.ts';

export function announceHolds(
  context: Pick<Context, 'view' | 'client' | 'events'>,
  before: GpuStatus | undefined,
  after: GpuStatus,
): void {
  const { view, events } = context;
  const node = view.nodes.get(after.node);
  const known = holdsInForce(before);
  const holds = holdsInForce(after);
  const started = holds.filter(
    (hold) => isAutomatic(hold) && !known.some(({ reason }) => reason === hold.reason),
  );
  // A node's own finding has its Event already, and would get one more for each GPU.
  const own = started.find(
    (hold) =>
      hold.owner === 'Check' &&
      hold.reason !== 'Retesting' &&
      !(isForAcceptance(hold) && known.some(isAutomatic)),
  );
  if (node && own)
    events.record(NODES, node, {
      type: isForAcceptance(own) ? 'Normal' : 'Warning',
      reason: 'GpuHeld',
      message: describe(after, own),
    });
  if (node && known.some(isAutomatic) && holds.length === 0 && !after.retiredAt)
    events.record(NODES, node, {
      type: 'Normal',
      reason: 'GpuUndrained',
      message: `${after.uuid} is ${known.every(isForAcceptance) ? 'now' : 'back'} in service`,
    });

  const isEvicting = ({ evictingSince }: Hold) => evictingSince !== undefined;
  const holdToAnnounce =
    (known.some(isEvicting) ? undefined : holds.find(isEvicting)) ?? started[0];
  if (holdToAnnounce) tellWorkloads(context, after, holdToAnnounce);
}

function describe({ uuid, node }: GpuStatus, { reason, message }: Hold): string {
  return `${uuid} on ${node} is held for ${reason}: ${message}`;
}

function outcomeForPod({ action, reason, wholeNode }: Hold, { findings }: GpuStatus): string {
  if (evicts(action)) return 'is being evicted';
  return findings.some((finding) => finding.reason === reason && finding.provisional)
    ? "may be evicted, depending on the driver's next report"
    : `can finish, and no new pod gets this ${wholeNode ? 'node' : 'GPU'}`;
}

function prefaceFor(hold: Hold): string {
  if (isForProfile(hold)) return 'The hardware may slow or stop this workload. ';
  return hold.budget === 'Hardware' ? 'The hardware is at fault, not the workload. ' : '';
}

/** At once, since Kubernetes can remove a pod within milliseconds. */
function tellWorkloads(
  { client, view, events }: Pick<Context, 'view' | 'client' | 'events'>,
  gpu: GpuStatus,
  hold: Hold,
): void {
  const isHardware = hold.budget === 'Hardware' || isForProfile(hold);
  const outcome = outcomeForPod(hold, gpu);
  for (const user of view.workloadsOn(gpu)) {
    const notice = {
      type: 'Warning',
      reason: isHardware ? 'GpuFault' : 'GpuHeld',
      message: `${prefaceFor(hold)}Pod ${user.name} ${outcome}: ${describe(gpu, hold)}`,
    } as const;
    // A pod can have all GPUs of a node.
    const occasion = `${gpu.node} ${hold.reason} ${hold.since}`;
    const tell = (uid: string) =>
      events.recordOn({ apiVersion: 'v1', kind: 'Pod', ...user, uid }, notice, occasion + outcome);
    if (user.uid) tell(user.uid);
    // For a fault, the owner's Event comes with the incident.
    if (user.uid && isAutomatic(hold)) continue;
    void client
      .get(PODS, user)
      .then(async (pod) => {
        if (pod?.spec.nodeName !== gpu.node) return;
        if (!user.uid) tell(pod.metadata.uid);
        const owner = isAutomatic(hold) ? undefined : (await ownersOf(client, pod)).at(-1);
        if (owner) events.recordOn({ ...owner, namespace: user.namespace }, notice, occasion);
      })
      .catch(() => undefined);
  }
}
