// One node's facts, made up, and a way to plan it again and again as the controller would.
import { POLICY_TABLE } from '../../../model/reasons.ts';
import { PublishedDevices } from '../../../model/resources/published-devices.ts';
import { CONTROLLER_SETTINGS } from '../../../model/settings/definitions.ts';
import { resolveSettings } from '../../../model/settings/resolve.ts';
import { HOUR, isoTime, SECOND } from '../../../model/time.ts';
import { planNode } from '../../../reconciler/policy/plan-node.ts';
import { NVIDIA_PROFILE } from '../../../vendors/nvidia/profile.ts';

export const NODE = 'node-1';
export const START = Date.parse('2026-06-01T12:00:00Z');

const DEFAULTS = resolveSettings(CONTROLLER_SETTINGS, {});

export const uuidOf = (index) => `GPU-0a1b2c3d-0000-4000-8000-00000000000${index}`;

export function finding(reason, details = {}) {
  if (!(reason in POLICY_TABLE)) throw new Error(`${reason} is no reason`);
  return { check: 'memory', reason, message: 'made up', since: isoTime(START), ...details };
}

export const xid = (number, reason = 'FatalXid', details = {}) =>
  finding(reason, { check: 'kernel-log', xid: number, ...details });

export class MadeUpNode {
  now = START;
  flags = {};
  /** These replace the facts of a healthy node with a live agent. */
  facts = {};
  /** What the rest of the fleet has used of the brakes. */
  fleet = { limit: 8, held: {}, nodeLimit: 1, heldNodes: 0, waiting: [], evictingNodes: [] };
  node = { metadata: { name: NODE, uid: 'node-uid', labels: {} }, spec: {} };
  nodeFindings = [];
  order = undefined;
  boot = { bootId: 'boot', bootSeenAt: isoTime(START - HOUR) };
  #gpus;
  #stored = new Map();
  #createdAt = new Map();

  /** Its GPUs are healthy, idle, and stored once already, after `setUp`. */
  constructor(count = 2, setUp = undefined) {
    this.#gpus = Array.from({ length: count }, (_, minor) => ({
      ...{ uuid: uuidOf(minor), minor, pciAddress: `0000:0${minor}:00.0`, presence: 'OnBus' },
      ...{ findings: [], holders: [], pods: [], spec: {} },
    }));
    setUp?.(this);
    this.plan();
  }

  /** What the agent reports of it, with its `pods` and the `spec` of its Gpu. */
  gpu(index = 0) {
    return this.#gpus[index];
  }

  status(index = 0) {
    return this.statusOf(uuidOf(index));
  }

  statusOf(uuid) {
    return this.#stored.get(uuid);
  }

  release(index = 0) {
    this.gpu(index).spec.releasedAt = isoTime(this.now);
  }

  /** Plans a second later, stores the result, and gives each GPU's decisions in words. */
  plan() {
    this.now += SECOND;
    const { limit, held, nodeLimit, heldNodes, waiting, evictingNodes } = this.fleet;
    const plans = planNode(this.#gatherFacts(), {
      limit: () => limit,
      held: (budget) => held[budget] ?? 0,
      nodeLimit: () => nodeLimit,
      heldNodes: () => heldNodes,
      waiting: () => waiting,
      evictingNodes: () => new Set(evictingNodes),
    });
    for (const { status } of plans) {
      if (!this.#stored.has(status.uuid)) this.#createdAt.set(status.uuid, isoTime(this.now));
      this.#stored.set(status.uuid, status);
    }
    return this.#gpus.map((_, index) => describe(this.status(index)));
  }

  #gatherFacts() {
    const report = { ...this.boot, orderResults: [] };
    return {
      ...{ name: NODE, vendor: NVIDIA_PROFILE, now: this.now, node: this.node },
      settings: settingsFor(this.flags),
      gpuNode: {
        spec: { order: this.order },
        status: { ...report, gpus: structuredClone(this.#gpus), findings: this.nodeFindings },
      },
      published: new PublishedDevices([this.#slice()]),
      storedUuids: [...this.#stored.keys()],
      gpu: (uuid) => {
        const { spec } = this.#gpus.find((gpu) => gpu.uuid === uuid) ?? {};
        const metadata = { creationTimestamp: this.#createdAt.get(uuid) };
        return this.#stored.has(uuid)
          ? { metadata, spec, status: this.#stored.get(uuid) }
          : undefined;
      },
      claimsOn: (devices) =>
        this.#gpus
          .filter(({ minor }) => devices.some(({ device }) => device === `gpu-${minor}`))
          .flatMap(({ pods }) => pods.map(claimOf)),
      isolation: { mode: 'DeviceTaint' },
      ...{ isAgentAlive: true, areAllocationsKnown: true, isPaused: false, areChecksStale: false },
      ...{ silences: [], resources: [], stuckPods: [], activeChecks: [], unreadableChecks: [] },
      ...{ adminPodsOn: () => [], pluginPodsOn: () => [], describeHolders: () => 'a process' },
      ...{ isPresentOn: () => false, isLastSeenOn: () => false, isUnreadable: () => false },
      ...{ isCheckClaim: () => false, staleEvictionOn: () => undefined, rulesOf: () => [] },
      ...this.facts,
    };
  }

  #slice() {
    const devices = this.#gpus.map(({ uuid, minor }) => ({ name: `gpu-${minor}`, gpuUuid: uuid }));
    const pool = { name: NODE, generation: 1, resourceSliceCount: 1 };
    return { spec: { driver: NVIDIA_PROFILE.draDriver, pool, devices } };
  }
}

/** To resolve every setting takes longer than a plan, so only the given ones are. */
function settingsFor(flags) {
  const given = Object.keys(flags).map((key) => [key, CONTROLLER_SETTINGS[key]]);
  return { ...DEFAULTS, ...resolveSettings(Object.fromEntries(given), { flags }) };
}

function claimOf(pod) {
  const reservedFor = [{ resource: 'pods', name: pod, uid: pod }];
  return { metadata: { name: pod, namespace: 'default' }, status: { reservedFor } };
}

/** Such as "Taint FatalXid, ForceEvict deferred for Budget". */
function describe({ holds, deferred, retiredAt }) {
  const decisions = [
    ...(retiredAt ? ['retired'] : []),
    ...holds.map(
      ({ action, reason, evictingSince }) =>
        `${action} ${reason}${evictingSince ? ' evicting' : ''}`,
    ),
    ...deferred.map(({ action, cause }) => `${action} deferred for ${cause}`),
  ];
  return decisions.join(', ') || 'in service';
}
