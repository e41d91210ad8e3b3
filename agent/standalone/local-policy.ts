// The controller's own planning, for a fleet of one node that can only be taken out whole.
import { clock } from '../../model/clock.ts';
import { gpuName } from '../../model/gpu-uuid.ts';
import type { Notice } from '../../model/notice.ts';
import { actionFor } from '../../model/policy.ts';
import type { NodeReport } from '../../model/resources/gpu-node.ts';
import { holdsInForce, RETIRED_LIFE_MS, type GpuStatus } from '../../model/resources/gpu.ts';
import { CONTROLLER_SETTINGS, type AgentSettings } from '../../model/settings/definitions.ts';
import { resolveSettings } from '../../model/settings/resolve.ts';
import type { StandaloneState } from '../../model/standalone-state.ts';
import { msSince } from '../../model/time.ts';
import { PublishedDevices } from '../../model/resources/published-devices.ts';
import type { LoadElsewhere } from '../../reconciler/policy/brakes.ts';
import { describeChanges } from '../../reconciler/policy/changes.ts';
import type { NodeFacts } from '../../reconciler/policy/node-facts.ts';
import { planNode } from '../../reconciler/policy/plan-node.ts';
import type { VendorProfile } from '../../vendors/vendor-profile.ts';

/** One node cannot know how many others are out. */
const NO_BRAKES: LoadElsewhere = {
  limit: () => Infinity,
  held: () => 0,
  nodeLimit: () => Infinity,
  heldNodes: () => 0,
  waiting: () => [],
  evictingNodes: () => new Set(),
};

/** It is in the state file, which a new host name must not outdate. */
const NODE = 'this host';
const DEFAULTS = resolveSettings(CONTROLLER_SETTINGS, {});

const metadataOf = (name: string) => ({
  name,
  uid: '',
  resourceVersion: '',
  creationTimestamp: '',
});

export interface LocalPlan {
  gpus: GpuStatus[];
  notices: (Notice & { uuid: string })[];
  /** Why the node has to be out of service. */
  faults: string[];
}

export function planLocally(
  state: StandaloneState,
  report: NodeReport,
  settings: AgentSettings,
  vendor: VendorProfile,
): LocalPlan {
  const plans = planNode(factsOf(state, report, settings, vendor), NO_BRAKES);
  const gpus = plans
    .map(({ status }) => status)
    .filter(({ retiredAt }) => !retiredAt || msSince(retiredAt, clock.now()) < RETIRED_LIFE_MS);
  const notices = plans.flatMap(({ gpu, status }) =>
    describeChanges(gpu?.status, status).map((notice) => ({ ...notice, uuid: status.uuid })),
  );
  const held = gpus.flatMap((gpu) =>
    holdsInForce(gpu).map(({ reason, message }) => `${reason} on ${gpu.uuid}: ${message}`),
  );
  return { gpus, notices, faults: [...held, ...faultsOfUnnamed(report, gpus, state, settings)] };
}

/** A hold needs a UUID, but Slurm would give a GPU that has never had one to a job all the same. */
function faultsOfUnnamed(
  report: NodeReport,
  known: GpuStatus[],
  { releasedAt = '' }: StandaloneState,
  { policy }: AgentSettings,
): string[] {
  return report.gpus
    .filter(({ uuid, pciAddress }) => !uuid && known.every((gpu) => gpu.pciAddress !== pciAddress))
    .flatMap(({ pciAddress, findings }) =>
      findings
        .filter((finding) => actionFor(finding, policy) !== 'Observe')
        .filter(({ since, lastSeen = since }) => lastSeen > releasedAt)
        .map(({ reason, message }) => `${reason} on ${pciAddress}: ${message}`),
    );
}

function factsOf(
  state: StandaloneState,
  report: NodeReport,
  settings: AgentSettings,
  vendor: VendorProfile,
): NodeFacts {
  const { mode, profile, recoveryTime, policy, bootGrace, repeatFaults, repeatWindow } = settings;
  const gpuOf = (status: GpuStatus) => ({
    metadata: metadataOf(gpuName(status.uuid)),
    spec: { releasedAt: state.releasedAt },
    status,
  });
  const gpus = new Map(state.gpus.map((status) => [status.uuid, gpuOf(status)]));
  return {
    name: NODE,
    vendor,
    now: clock.now(),
    settings: {
      ...DEFAULTS,
      mode,
      profile,
      recoveryTime,
      policy,
      bootGrace,
      repeatFaults,
      repeatWindow,
    },
    node: { metadata: metadataOf(NODE), spec: {} },
    gpuNode: { metadata: metadataOf(NODE), status: report },
    isAgentAlive: true,
    isPaused: false,
    silences: [],
    published: new PublishedDevices([]),
    resources: [],
    storedUuids: [...gpus.keys()],
    gpu: (uuid) => gpus.get(uuid),
    isLastSeenOn: () => false,
    isPresentOn: () => false,
    areAllocationsKnown: false,
    isolation: { mode: 'Cordon' },
    claimsOn: () => [],
    adminPodsOn: () => [],
    pluginPodsOn: () => [],
    isCheckClaim: () => false,
    stuckPods: [],
    activeChecks: [],
    areChecksStale: false,
    unreadableChecks: [],
    isUnreadable: () => false,
    rulesOf: () => [],
    staleEvictionOn: () => undefined,
    describeHolders: () => '',
  };
}
