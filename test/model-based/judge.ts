import { AMD_DRIVER, AMD_SLICES } from '../../lab/cluster/amd-slices.ts';
import { NVIDIA_SLICES } from '../../lab/cluster/nvidia-slices.ts';
import { breachesAtRest, breachesBy } from '../../lab/invariants/invariants.ts';
import { subjectOf } from '../../lab/invariants/snapshot.ts';
import { isInService } from '../../model/resources/gpu.ts';
import { describeAction, labelsOf } from './describe-action.ts';

const RESTRAINTS = ['ObserveMode', 'Paused', 'Silenced'];

const parsedSlices = new WeakMap();

/** Holds each action against the invariants, and keeps count of all that happens. */
export class Judge {
  breaches = [];
  counts = {};
  /** Kept only for a history that has to be explained. */
  story;
  lastActionAt;
  /** The GPU that was last in the news, which steps aim at to meet an operation half way. */
  focus;
  #world;
  /** By name, the rules that have come before a hold which is still to be stored. */
  #earlyRules = new Map();

  constructor(world, isTold) {
    this.#world = world;
    world.store.subscribe('gpuincidents', ({ object }) => {
      if (object.spec.findings.length > 0) this.count('incident recorded');
    });
    this.story = isTold ? [] : undefined;
    this.lastActionAt = world.clock.now;
  }

  action(action) {
    this.lastActionAt = this.#world.clock.now;
    this.focus = action.uuid ?? action.after?.spec?.order?.uuid ?? this.focus;
    for (const label of labelsOf(action)) this.count(label);
    this.tell(() => describeAction(action));
    this.check(action);
    if (action.kind === 'Gpu' && action.after?.status) this.#noteRestraint(action.after.status);
    this.#trackEarlyRules(action);
  }

  noteCrash() {
    if (this.#earlyRules.size > 0) this.note('crash between a rule and its hold');
  }

  check(action) {
    this.breaches.push(...breachesBy(action, this.#snapshot(this.#modeFor(action))));
  }

  breachesAtRest() {
    const metrics = this.#world.replicas.map((replica) => replica.metrics()).find(Boolean);
    return metrics
      ? breachesAtRest({ ...this.#snapshot(this.#world.settings.mode), metrics })
      : ['no replica leads'];
  }

  note(happening) {
    this.count(happening);
    if (!happening.startsWith('Event')) this.tell(() => happening);
  }

  count(label) {
    this.counts[label] = (this.counts[label] ?? 0) + 1;
  }

  tell(sentence) {
    if (!this.story) return;
    const seconds = (this.#world.clock.elapsedMs / 1000).toFixed(3).padStart(8);
    this.story.push(`${seconds} ${sentence()}`.replaceAll('-0000-4000-8000-000000000000', ''));
  }

  #trackEarlyRules({ kind, before, after }) {
    const rules = this.#earlyRules;
    if (kind === 'Rule' && !after) rules.delete(before.metadata.name);
    if (kind === 'Rule' && !before) {
      const gpu = subjectOf(after);
      if (isInService(this.#world.store.get('gpus', gpu)?.status))
        rules.set(after.metadata.name, gpu);
    }
    if (kind !== 'Gpu' || !after?.status?.holds.length) return;
    for (const [rule, gpu] of rules) if (gpu === after.metadata.name) rules.delete(rule);
  }

  /** An agent or Kubernetes may still act on an order or a rule from before a switch to observe. */
  #modeFor({ author }) {
    return author?.mode ?? (this.#world.hasEnforced ? 'enforce' : 'observe');
  }

  /** Notes on each logged fault whether the controller has held the GPU for it, or has stood back. */
  #noteRestraint({ uuid, findings, holds, deferred }) {
    const { faults } = this.#world.cards.find((card) => card.uuid === uuid);
    for (const fault of faults.filter(({ isOnlyLogged }) => isOnlyLogged)) {
      const isIts = ({ reason }) => reason === fault.reason;
      if (fault !== faults.findLast(isIts) || fault.heldAt) continue;
      const finding = findings.find(isIts);
      if (Date.parse(finding?.lastSeen) < fault.since) continue;
      (fault.cause ?? fault).wasSeen ||= [...holds, ...deferred].some(isIts);
      if (holds.some(isIts)) fault.heldAt = this.#world.clock.now;
      const isRestrained = deferred.filter(isIts).some(({ cause }) => RESTRAINTS.includes(cause));
      fault.wasLeftUnacted ||= finding?.historic || (isRestrained && !fault.heldAt);
    }
  }

  #snapshot(mode) {
    const { store, clock, settings, cards, hosts, workloads } = this.#world;
    return {
      now: clock.now,
      settings: mode === settings.mode ? settings : { ...settings, mode },
      nodes: store.all('nodes'),
      gpuNodes: store.all('gpunodes'),
      gpus: store.all('gpus'),
      slices: store.all('resourceslices').map(parseSlice),
      claims: store.all('resourceclaims'),
      rules: store.all('devicetaintrules'),
      requests: store.all('composabilityrequests'),
      resources: store.all('composableresources'),
      cards: cards.map((card) => ({
        uuid: card.uuid,
        node: card.node,
        origin: card.origin,
        pciAddress: card.isAmd ? card.pciAddress : undefined,
        isInHive: card.isAmd,
        isPartitioned: card.layout !== 'whole',
        isOnBus: card.isOnBus,
        isHeldByProcess: card.processes.length > 0,
        hasFailed: card.hasFailed,
        fault: card.fault,
        faults: card.faults,
        isDriverHung: this.#world.hostOf(card.node)?.agent.blindSince !== undefined,
      })),
      pods: [
        ...[...workloads.running.values()].map((pod) => ({
          name: pod.name,
          uuid: pod.offer.card.uuid,
          isOfDevicePlugin: !pod.offer.device,
          cameUnderNewName: pod.cameUnderNewName,
          wasNamedAfterHold: pod.wasNamedAfterHold,
        })),
        ...this.#world.claimingPods.all.flatMap(({ gpus = [] }) => gpus),
      ],
      pendingPods: this.#world.claimingPods.pending,
      drainedNodes: hosts.flatMap(({ name, drainedSince: since }) =>
        since ? { name, since } : [],
      ),
    };
  }
}

function parseSlice(slice) {
  const kind = slice.spec.driver === AMD_DRIVER ? AMD_SLICES : NVIDIA_SLICES;
  if (!parsedSlices.has(slice)) parsedSlices.set(slice, kind.schema.parse(slice));
  return parsedSlices.get(slice);
}
