import {
  COMPOSABILITY_REQUESTS,
  COMPOSABLE_RESOURCES,
} from '../../model/resources/composability.ts';
import { NODES, PODS, type Pod } from '../../model/resources/core.ts';
import { DEVICE_TAINT_RULES } from '../../model/resources/dra.ts';
import { GPU_NODES } from '../../model/resources/gpu-node.ts';
import { GPUS } from '../../model/resources/gpu.ts';
import { objectKey, type KubeObject, type ResourceKind } from '../../model/resources/metadata.ts';
import { sameJson } from '../../model/same-json.ts';
import { SECOND } from '../../model/time.ts';
import { breachesBy } from '../invariants/invariants.ts';
import { changesRequest } from '../invariants/on-demand.ts';
import {
  claimsOn,
  subjectOf,
  type Card,
  type Action,
  type Snapshot,
} from '../invariants/snapshot.ts';
import { workIn } from './activity.ts';
import type { Author, AuthoredAction, Journal, SentWrite } from './journal.ts';
import { LoggedFaults } from './logged-faults.ts';
import { BRAKES } from './settings.ts';
import { StoredObjects, type Change } from './stored-objects.ts';

/** No call to the API server lasts longer. */
const LONGEST_WRITE_MS = 15 * SECOND;
const JUDGED_KINDS: [Action['kind'], ResourceKind][] = [
  ['Gpu', GPUS],
  ['GpuNode', GPU_NODES],
  ['Rule', DEVICE_TAINT_RULES],
  ['Node', NODES],
  ['Resource', COMPOSABLE_RESOURCES],
  ['Request', COMPOSABILITY_REQUESTS],
];

export interface Judgement {
  revision: number;
  at: number;
  /** The kinds of work that the action counts as. */
  work: string[];
  breaches: string[];
}

/** Goes through a run in etcd's own order, and judges each action with the snapshot just before it. */
export function replay(journal: Journal): Judgement[] {
  const objects = new StoredObjects();
  const authorOf = authorship(journal.writes);
  const judgements: Judgement[] = [];
  const loggedFaults = new LoggedFaults();
  const boundAt = new Map<string, number>();
  let cards: Card[] = [];
  for (const entry of journal.inOrder()) {
    if ('cards' in entry) {
      cards = loggedFaults.withFates(entry.cards);
      continue;
    }
    const { revision, at } = entry;
    const snapshot = objects.snapshot(at, BRAKES, cards);
    const judge = (action: AuthoredAction) => {
      // An agent or Kubernetes may still act on an order or a rule from before a switch to observe.
      const settings = { ...BRAKES, mode: action.author?.mode ?? 'enforce' };
      const breaches = breachesBy(action, { ...snapshot, settings });
      judgements.push({ revision, at, work: workIn(action, snapshot), breaches });
    };
    if ('action' in entry) {
      judge(entry.action);
      continue;
    }
    const action =
      writeIn(entry, objects) ?? bindingIn(entry, objects) ?? evictionIn(entry, objects, snapshot);
    if (action?.kind === 'Binding') boundAt.set(action.pod, at);
    if (action?.kind === 'Eviction' && !loggedFaults.cameBeforeRestraint(action.pod))
      action.startedAt = boundAt.get(action.pod);
    const author = action && authorOf(entry, action.kind === 'Request');
    if (action && (author || !isUserss(action, journal))) judge({ ...action, author });
    const status = action?.kind === 'Gpu' && action.after?.status;
    if (status && loggedFaults.note(status, snapshot)) cards = loggedFaults.withFates(cards);
    objects.apply(entry);
  }
  return judgements;
}

/** All else is judged even without a known author, such as Kubernetes' evictions for a rule. */
function isUserss(action: Action, { retiredPods }: Journal): boolean {
  switch (action.kind) {
    case 'Eviction':
      return retiredPods.has(action.pod);
    case 'Rule':
      return !action.before && !subjectOf(action.after);
    case 'Gpu':
      return sameJson(action.before?.status, action.after?.status);
    default:
      return action.kind === 'Node' || action.kind === 'Request';
  }
}

function writeIn(
  { plural, object, isDeletion }: Change,
  objects: StoredObjects,
): Action | undefined {
  const [kind, resource] = JUDGED_KINDS.find(([, resource]) => resource.plural === plural) ?? [];
  if (!resource) return undefined;
  const before: KubeObject | undefined = objects.get(resource, objectKey(object.metadata));
  const action = { kind, before, after: isDeletion ? undefined : object } as Action;
  return action.kind !== 'Request' || changesRequest(action) ? action : undefined;
}

function bindingIn(
  { plural, object, isDeletion }: Change,
  objects: StoredObjects,
): Action | undefined {
  if (plural !== PODS.plural || isDeletion || object.metadata.namespace !== 'default')
    return undefined;
  const { metadata, spec } = object as Pod;
  const wasBound = objects.get(PODS, objectKey(metadata))?.spec.nodeName;
  if (wasBound || !spec.nodeName) return undefined;
  return { kind: 'Binding', pod: metadata.name, node: spec.nodeName };
}

/** The first sign that a pod with a GPU has to go, whoever makes it. */
function evictionIn(
  change: Change,
  objects: StoredObjects,
  snapshot: Snapshot,
): Action | undefined {
  const { metadata } = change.object;
  if (change.plural !== PODS.plural || metadata.namespace !== 'default') return undefined;
  const wasLeaving = objects.get(PODS, objectKey(metadata))?.metadata.deletionTimestamp;
  if (wasLeaving || !(change.isDeletion || metadata.deletionTimestamp)) return undefined;
  // Each pod's claim has the pod's name.
  const uuids = snapshot.cards
    .map(({ uuid }) => uuid)
    .filter((uuid) =>
      claimsOn(snapshot, uuid).some((claim) => claim.metadata.name === metadata.name),
    );
  return { kind: 'Eviction', pod: metadata.name, uuids };
}

/**
 * A reply names the revision that it made. Without one, it was the last write that may have worked,
 * unless people write that kind too.
 */
function authorship(writes: SentWrite[]) {
  const byRevision = new Map(writes.toReversed().map((write) => [write.revision, write]));
  const unnumbered = writes.filter(({ revision, status = 0 }) => !revision && status < 300);
  return ({ revision, at, plural, object }: Change, isShared: boolean): Author | undefined => {
    const isItsCause = (write: SentWrite) =>
      write.plural === plural &&
      write.name === object.metadata.name &&
      write.at <= at &&
      at - write.at < LONGEST_WRITE_MS;
    const likeliest = () => (isShared ? undefined : unnumbered.findLast(isItsCause));
    return (byRevision.get(revision) ?? likeliest())?.author;
  };
}
