// What has to be written for a Node's label and conditions to be true.
import { changeTo, removalOf, type ConditionChange } from '../../../adapters/kube/conditions.ts';
import { clock } from '../../../model/clock.ts';
import { unnamedGpus } from '../../../model/open-findings.ts';
import {
  findNodeCondition,
  HEALTH_CONDITION,
  HEALTH_LABEL,
  isOwnCondition,
  REBOOT_CONDITION,
  type Node,
  type NodeCondition,
} from '../../../model/resources/core.ts';
import { msSince } from '../../../model/time.ts';
import type { ClusterView } from '../../cache/cluster-view.ts';
import { mayEvictOn } from '../../cache/settings-of.ts';
import type { Sources } from '../../cache/sources.ts';
import { decisionsIn } from '../snapshot/open-findings.ts';
import { nodeHealthOf, type NodeFindings, type NodeHealth } from './node-health.ts';
import { replacementConditions } from './replacement.ts';

export interface NodeChanges {
  labels?: Record<string, string | null>;
  conditions: ConditionChange[];
  /** How much longer the health may be Unknown before the Node says so. */
  graceMs?: number;
  /** Those that would ask for a replacement, where another program has that type. */
  blocked: NodeCondition[];
}

/** `settings` are the node's own. */
export function nodeChanges(context: Pick<Sources, 'view' | 'settings'>, node: Node): NodeChanges {
  const { view, settings } = context;
  const health = nodeHealthOf(findingsOn(view, node.metadata.name), decisionsIn(view));
  const ofHealth = healthChanges(node, health, settings.unknownGrace);
  const ofReplacement = replacementChanges(node, wantedReplacement(context, node));
  return {
    ...ofHealth,
    conditions: [...ofHealth.conditions, ...ofReplacement.conditions],
    blocked: ofReplacement.blocked,
  };
}

export function isEmpty({ labels, conditions }: NodeChanges): boolean {
  return !labels && conditions.length === 0;
}

function findingsOn(view: ClusterView, node: string): NodeFindings {
  const known = view.gpusOn(node);
  const report = view.liveReport(node);
  const reported = report?.gpus ?? [];
  const unreadable = reported.filter(
    ({ uuid }) => uuid && !view.gpuOn(node, uuid) && view.isUnreadable(uuid),
  );
  return {
    ofNode: report?.findings ?? [],
    gpus: [...known, ...unnamedGpus(reported, known), ...unreadable],
  };
}

function healthChanges(
  node: Node,
  wanted: NodeHealth | undefined,
  unknownGrace: number,
): Omit<NodeChanges, 'blocked'> {
  const label = node.metadata.labels?.[HEALTH_LABEL];
  const stored = findNodeCondition(node, HEALTH_CONDITION);
  // Each reset, reboot and restart of an agent passes through Unknown.
  if (wanted?.health === 'Unknown' && label && stored) {
    const graceMs = unknownGrace - Math.max(msSince(wanted.since ?? '', clock.now()), 0);
    if (graceMs > 0) return { conditions: [], graceMs };
  }
  const change = wanted ? changeTo(node, wanted.condition) : stored && removalOf(stored);
  return {
    labels: label === wanted?.health ? undefined : { [HEALTH_LABEL]: wanted?.health ?? null },
    conditions: change ? [change] : [],
  };
}

function wantedReplacement(
  context: Pick<Sources, 'view' | 'settings'>,
  { metadata: { name, labels } }: Node,
): NodeCondition[] {
  const { view, settings } = context;
  if (!settings.replacing(labels) || !mayEvictOn(context, name)) return [];
  return replacementConditions(view.gpusOn(name), view.gpuNodes.get(name)?.status);
}

/** EKS's agent would write its own again within minutes, and its False is not ours to remove. */
function replacementChanges(node: Node, wanted: NodeCondition[]) {
  const isAnothers = ({ type }: NodeCondition) => {
    const stored = findNodeCondition(node, type);
    return stored !== undefined && !isOwnCondition(stored);
  };
  const kept = [HEALTH_CONDITION, REBOOT_CONDITION, ...wanted.map(({ type }) => type)];
  const ended = (node.status?.conditions ?? []).filter(
    (stored) => isOwnCondition(stored) && !kept.includes(stored.type),
  );
  const changed = wanted
    .filter((condition) => !isAnothers(condition))
    .flatMap((condition) => changeTo(node, condition) ?? []);
  return {
    conditions: [...ended.map(removalOf), ...changed],
    blocked: wanted.filter(
      (condition) =>
        isAnothers(condition) && findNodeCondition(node, condition.type)?.status !== 'False',
    ),
  };
}
