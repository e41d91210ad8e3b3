// The few GPUs and nodes that alerts are about, picked from the caches' indexes.
import { faultOf } from '../../../model/open-findings.ts';
import { POLICY_TABLE, type HoldReason, type Reason } from '../../../model/reasons.ts';
import { isSilenced } from '../../../model/resources/controls.ts';
import { allocatedDevices, type ResourceClaim } from '../../../model/resources/dra.ts';
import { holdsInForce, needsCordon, type GpuStatus } from '../../../model/resources/gpu.ts';
import type { FleetProblems } from '../../../model/snapshots.ts';
import { MINUTE } from '../../../model/time.ts';
import type { ClusterView } from '../../cache/cluster-view.ts';
import { isObserving } from '../../cache/settings-of.ts';
import type { Sources } from '../../cache/sources.ts';
import type { Context } from '../context.ts';
import { isEnforced } from '../taint/enforcement.ts';
import { decisionsIn, findOpenFindings } from './open-findings.ts';

/** These are expected, or have a metric of their own. */
const NO_BLIND_SPOT: Reason[] = [
  'AgentSilent',
  'DriverUpgrade',
  'DriverNotBound',
  'Draining',
  'RemovedForDetach',
];
const NODE_BLIND_SPOTS: Reason[] = [
  'KernelLogUnreadable',
  'SysfsUnreadable',
  'AllocationsUnreadable',
  'DriverUpgradeOverrun',
  'ProbeHung',
];

/** `tested` are the GPUs whose last active check was no pass. */
export function findProblems(
  context: Pick<Context, 'view' | 'settings' | 'load' | 'stuckPods'>,
  tested: { uuid: string; node: string }[],
): FleetProblems {
  const { view, load } = context;
  const having = (...healths: string[]) =>
    healths.flatMap((health) => load.byHealth.get(health).flatMap(({ status }) => status ?? []));
  const decisions = decisionsIn(view);
  const faults = having('Faulty', 'Lost').flatMap((gpu) => faultOf(gpu, decisions) ?? []);
  const nodeFindings = view.gpuNodesByRole
    .get('withFindings')
    .flatMap(({ metadata: { name: node } }) => {
      const findings = view.liveReport(node)?.findings ?? [];
      return uniqueBy(findings, ({ reason }) => reason).map(({ reason, since }) => ({
        node,
        reason,
        since,
      }));
    });
  const unreadable = having('Unknown').flatMap(({ uuid, node, findings }) =>
    findings
      .filter(
        ({ reason }) =>
          POLICY_TABLE[reason].health === 'Unknown' && !NO_BLIND_SPOT.includes(reason),
      )
      .map(({ reason }) => ({ uuid, node, reason })),
  );
  const blindSpots = uniqueBy(
    [...unreadable, ...nodeFindings.filter(({ reason }) => NODE_BLIND_SPOTS.includes(reason))],
    ({ node, reason }) => `${node} ${reason}`,
  );
  const unenforced = load.heldOrDeferred().flatMap((gpu) => {
    const cause = whyUnenforced(context, gpu);
    return cause ? [{ uuid: gpu.uuid, node: gpu.node, cause }] : [];
  });

  const subjects = [
    ...[...faults, ...unreadable, ...nodeFindings],
    ...load.heldOrDeferred().flatMap(subjectsOf),
    ...context.stuckPods.all().flatMap(({ uuids, node, cause }) =>
      uuids.map((uuid): Subject => ({
        uuid,
        node,
        reason: cause === 'Device' ? 'PrepareFailed' : 'PrepareBlocked',
      })),
    ),
    ...tested.map(({ uuid, node }) => ({ uuid, node, reason: 'ActiveCheckFailed' as const })),
  ];
  return {
    faults,
    nodeFindings,
    ...findOpenFindings(context, nodeFindings, decisions),
    blindSpots,
    unenforced,
    silenced: findSilenced(view, subjects),
  };
}

function whyUnenforced(
  context: Pick<Sources, 'view' | 'settings'>,
  gpu: GpuStatus,
): FleetProblems['unenforced'][number]['cause'] | undefined {
  const { view } = context;
  if (holdsInForce(gpu).length === 0 || isObserving(context, gpu.node)) return undefined;
  if (gpu.deferred.some(({ cause }) => cause === 'CannotTaint')) return 'NoDeviceName';
  if (!isEnforced(context, gpu)) return 'NotWritten';
  // Under load the scheduler has been seen to take seconds, and a minute is beyond any doubt.
  const heldSince = Date.parse(gpu.outage?.since ?? '');
  const isAllocatedPastTaint = (claim: ResourceClaim) =>
    Date.parse(claim.metadata.creationTimestamp) > heldSince + MINUTE && !hasTolerations(claim);
  return !needsCordon(gpu) && view.claimsOn(gpu.devices).some(isAllocatedPastTaint)
    ? 'Ignored'
    : undefined;
}

function hasTolerations(claim: ResourceClaim): boolean {
  const requests = (claim.spec.devices?.requests ?? []).flatMap((request) => [
    request,
    request.exactly,
    ...(request.firstAvailable ?? []),
  ]);
  return [...requests, ...allocatedDevices(claim)].some((part) => part?.tolerations?.length);
}

interface Subject {
  node: string;
  uuid?: string;
  reason?: HoldReason;
  resource?: string;
}

function subjectsOf({ uuid, node, holds, deferred }: GpuStatus): Subject[] {
  const reasons = [...holds, ...deferred].map(({ reason }) => reason);
  return reasons.map((reason) => ({ uuid, node, reason }));
}

function findSilenced(view: ClusterView, known: Subject[]): FleetProblems['silenced'] {
  const silences = view.silencesInForce();
  if (silences.length === 0) return [];
  const operations = view.resources
    .all()
    .filter(({ status }) => status?.operation)
    .map(({ metadata, spec, status }) => ({
      node: spec.target_node,
      uuid: status?.device_id,
      resource: metadata.name,
    }));
  const nodes = silences.flatMap(({ spec: { node } }) => (node ? [{ node }] : []));
  const silent = view.gpuNodes
    .all()
    .filter(({ metadata }) => !view.agents.isAlive(metadata.name))
    .map(({ metadata }) => ({ node: metadata.name, reason: 'AgentSilent' as const }));
  const subjects: Subject[] = [...known, ...operations, ...nodes, ...silent];
  const covered = subjects.filter((subject) => isSilenced(silences, subject));
  // A GPU is silenced as a whole once each of its problems is.
  const isOpen = (subject: Subject) => !isSilenced(silences, subject);
  const open = new Set(known.filter(isOpen).map(({ uuid }) => uuid));
  const whole = covered.flatMap(({ node, uuid }): Subject[] =>
    uuid && !open.has(uuid) ? [{ node, uuid }] : [],
  );
  const labelled = [...covered, ...whole].map(
    ({ node, uuid = '', reason = '', resource = '' }) => ({ node, uuid, reason, resource }),
  );
  return uniqueBy(labelled, (labels) => JSON.stringify(labels));
}

function uniqueBy<T>(items: T[], keyOf: (item: T) => string): T[] {
  return [...new Map(items.map((item) => [keyOf(item), item])).values()];
}
