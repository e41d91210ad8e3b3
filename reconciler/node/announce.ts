// A hold has its Event on the Gpu. These Events are for those who look only at a Node or at their pod.
import { evicts } from '../../model/health.ts';
import { NODES, PODS } from '../../model/resources/core.ts';
import { podsOfClaim } from '../../model/resources/dra.ts';
import { holdsInForce, type GpuStatus } from '../../model/resources/gpu.ts';
import { isAutomatic, type Hold } from '../../model/resources/hold.ts';
import type { Context } from './context.ts';

export function announceHolds(
  context: Pick<Context, 'view' | 'reader' | 'events'>,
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
  const own = started.find(({ owner, reason }) => owner === 'Check' && reason !== 'Retesting');
  if (node && own)
    events.record(NODES, node, {
      type: 'Warning',
      reason: 'GpuHeld',
      message: describe(after, own),
    });
  if (node && known.some(isAutomatic) && holds.length === 0 && !after.retiredAt)
    events.record(NODES, node, {
      type: 'Normal',
      reason: 'GpuUndrained',
      message: `${after.uuid} is back in service`,
    });

  const isEvicting = ({ evictingSince }: Hold) => evictingSince !== undefined;
  const holdToAnnounce =
    (known.some(isEvicting) ? undefined : holds.find(isEvicting)) ?? started[0];
  if (holdToAnnounce) tellWorkloads(context, after, holdToAnnounce);
}

function describe({ uuid, node }: GpuStatus, { reason, message }: Hold): string {
  return `${uuid} on ${node} is held for ${reason}: ${message}`;
}

function outcomeForPod({ action, reason }: Hold, { findings }: GpuStatus): string {
  if (evicts(action)) return 'is being evicted';
  return findings.some((finding) => finding.reason === reason && finding.provisional)
    ? "may be evicted, depending on the driver's next report"
    : 'can finish, and no new pod gets this GPU';
}

/**
 * At once, since Kubernetes can remove a pod within milliseconds. Its owner gets the Event too,
 * since the owner stays.
 */
function tellWorkloads(
  { reader, view, events }: Pick<Context, 'view' | 'reader' | 'events'>,
  gpu: GpuStatus,
  hold: Hold,
): void {
  const isHardware = hold.budget === 'Hardware';
  const preface = isHardware ? 'The hardware is at fault, not the workload. ' : '';
  const outcome = outcomeForPod(hold, gpu);
  const ofClaims = view
    .claimsOn(gpu.devices)
    .filter((claim) => !view.isCheckClaim(claim))
    .flatMap(podsOfClaim);
  const users: { name: string; namespace?: string; uid?: string }[] = [
    ...ofClaims,
    ...view.pluginPodsOn(gpu.node, gpu.uuid).map(({ name, namespace }) => ({ name, namespace })),
  ];
  for (const user of users) {
    const notice = {
      type: 'Warning',
      reason: isHardware ? 'GpuFault' : 'GpuHeld',
      message: `${preface}Pod ${user.name} ${outcome}: ${describe(gpu, hold)}`,
    } as const;
    const tell = (uid: string) =>
      events.recordOn({ apiVersion: 'v1', kind: 'Pod', ...user, uid }, notice);
    if (user.uid) tell(user.uid);
    void reader.get(PODS, user).then(
      (pod) => {
        if (pod?.spec.nodeName !== gpu.node) return;
        if (!user.uid) tell(pod.metadata.uid);
        const owner = pod.metadata.ownerReferences?.[0];
        if (owner) events.recordOn({ ...owner, namespace: user.namespace }, notice);
      },
      () => undefined,
    );
  }
}
