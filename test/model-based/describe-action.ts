import { selectedBy } from '../../lab/invariants/snapshot.ts';

/** What an action counts as, for steps that wait for one and for the test's coverage. */
export function labelsOf(action) {
  const { kind, before, after } = action;
  if (kind === 'HostStep') return [action.step];
  if (kind === 'FabricCall') return [action.call];
  if (kind === 'Eviction') return [action.author ? 'eviction by gpuwarden' : 'eviction for a rule'];
  if (kind === 'Rule') return [after ? 'rule written' : 'rule removed'];
  if (kind === 'Request')
    return [`own request ${sizeOf(after) > sizeOf(before) ? 'grows' : 'shrinks'}`];
  if (kind === 'Node')
    return after.spec.unschedulable && !before.spec.unschedulable ? ['cordon'] : [];
  if (kind === 'GpuNode') {
    const order = after.spec?.order;
    return order && order.id !== before.spec?.order?.id ? ['order'] : [];
  }
  if (kind !== 'Gpu' || !after?.status) return [];
  const known = labelsOfStatus(before.status);
  const news = labelsOfStatus(after.status).filter((label) => !known.includes(label));
  if (isRenamedWhileHeld(before.status, after.status)) news.push('held GPU renamed');
  if (before.status?.onDeletedNode?.holds.length > 0 && !after.status.retiredAt)
    news.push('held GPU back with its Node');
  const { vendor } = after.status;
  return vendor ? [...news, ...news.map((label) => `${vendor} ${label}`)] : news;
}

const sizeOf = (request) => request?.spec.resource.size ?? 0;

function labelsOfStatus({ holds = [], deferred = [], health, repair } = {}) {
  return [
    `health ${health}`,
    ...(repair ? [`repair ${repair.step}`] : []),
    ...holds.map(({ reason }) => `hold ${reason}`),
    ...deferred.map(({ cause }) => `deferral ${cause}`),
  ];
}

function isRenamedWhileHeld(before, after) {
  const [was, is] = [before?.devices[0]?.device, after.devices[0]?.device];
  return was && is && was !== is && after.holds.length > 0;
}

/** One line of a history's story. */
export function describeAction(action) {
  const { kind, before, after } = action;
  if (kind === 'HostStep') return `${action.step} ${action.uuid}`;
  if (kind === 'FabricCall')
    return `fabric: ${action.call} ${action.uuid ?? 'one'} on ${action.node}`;
  if (kind === 'Eviction') return `${action.pod} is evicted from ${action.uuids}`;
  if (kind === 'Binding') return `${action.pod} is bound to ${action.node}`;
  const subject = `${kind} ${(after ?? before).metadata.name}`;
  return after ? `${subject}: ${SUMMARIES[kind](after)}` : `${subject} is gone`;
}

const describeWait = (wait) => (wait ? `${wait.step} (${wait.message})` : '');

const SUMMARIES = {
  Rule: (rule) => `${rule.spec.taint.effect} on ${selectedBy(rule)}`,
  Node: ({ spec }) => (spec.unschedulable ? 'cordoned' : 'schedulable'),
  GpuNode: ({ spec }) => `order ${spec?.order?.id ?? 'none'}`,
  Request: (request) => `size ${sizeOf(request)}`,
  Resource: ({ metadata, status }) =>
    [
      metadata.deletionTimestamp && 'deleted',
      status?.state,
      status?.device_id,
      describeWait(status?.operation),
    ]
      .filter(Boolean)
      .join(', '),
  Gpu: ({ status }) => {
    if (!status) return 'created';
    const { node, devices, health, holds, deferred, repair, retiredAt } = status;
    return [
      retiredAt
        ? `retired${status.onDeletedNode ? ' with its Node' : ''}`
        : `${health} as ${node}/${devices.map(({ device }) => device)}`,
      ...holds.map((hold) => `${hold.evictingSince ? 'evicting' : 'held'} for ${hold.reason}`),
      ...deferred.map(({ reason, cause }) => `${reason} deferred for ${cause}`),
      describeWait(repair),
    ]
      .filter(Boolean)
      .join(', ');
  },
};
