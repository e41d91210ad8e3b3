// A DaemonSet replaces a deleted pod at once, and the new one would open the GPU in mid-reset.
// These changes to the Node keep it away. Each is its own record, so that any crash can be undone.
import { isOfDaemonSet, type Node, type Pod } from '../../../model/resources/core.ts';
import type { VendorPods } from '../../../vendors/vendor-profile.ts';

export const PAUSED = 'paused-by-gpuwarden';

/** For a plugin that no label keeps away. Pods that run are not touched by it. */
const PAUSE_TAINT = { key: 'gpuwarden.dev/plugin-paused', effect: 'NoSchedule' };

/** One change to a Node. As in a merge patch, null takes a value away. */
export interface NodeChange {
  /** The key of the label or taint. */
  key: string;
  labels?: Record<string, string | null>;
  annotations?: Record<string, string | null>;
  taints?: Node['spec']['taints'];
}

/** What the Node still lacks to keep these pods' successors away. `staying` are its other pods. */
export function pausesFor(
  node: Node,
  leaving: Pod[],
  staying: Pod[],
  pods: VendorPods,
): NodeChange[] {
  const { labels = {} } = node.metadata;
  const { taints = [] } = node.spec;
  const deployLabelsOf = (pod: Pod) =>
    pods.deployLabels.filter((label) => selects(pod, label) && !isShared(label, leaving, staying));
  const switchesOf = (pod: Pod) => pods.offSwitches.filter(({ controls }) => controls(pod, labels));

  const ofOperator = leaving
    .flatMap(deployLabelsOf)
    .filter((key) => labels[key] === 'true')
    .map((key) => ({ key, labels: { [key]: PAUSED } }));
  const ofProvider = leaving
    .flatMap(switchesOf)
    .filter(({ label, off }) => labels[label] !== off)
    .map(({ label, off, annotation }) => ({
      key: label,
      labels: { [label]: off },
      annotations: { [annotation]: labels[label] ?? '' },
    }));
  const needsTaint = leaving
    .filter((pod) => pods.isDraPlugin(pod) || pods.isDevicePlugin(pod))
    .some((pod) => deployLabelsOf(pod).length + switchesOf(pod).length === 0);
  const taint =
    needsTaint && !taints.some(isPauseTaint)
      ? [{ key: PAUSE_TAINT.key, taints: [...taints, PAUSE_TAINT] }]
      : [];
  return [...ofOperator, ...ofProvider, ...taint];
}

/** What undoes each pause that the Node has. */
export function resumptionsFor(node: Node, { offSwitches }: VendorPods): NodeChange[] {
  const { labels = {}, annotations = {} } = node.metadata;
  const { taints = [] } = node.spec;
  const ofOperator = Object.keys(labels)
    .filter((key) => labels[key] === PAUSED)
    .map((key) => ({ key, labels: { [key]: 'true' } }));
  const ofProvider = offSwitches
    .filter(({ annotation }) => annotation in annotations)
    .map(({ label, off, annotation }) => ({
      key: label,
      // A value that someone has set meanwhile stays.
      labels: labels[label] === off ? { [label]: annotations[annotation] || null } : {},
      annotations: { [annotation]: null },
    }));
  const taint = taints.some(isPauseTaint)
    ? [{ key: PAUSE_TAINT.key, taints: taints.filter((other) => !isPauseTaint(other)) }]
    : [];
  return [...ofOperator, ...ofProvider, ...taint];
}

/** Its list of taints replaces the Node's, so it has to go with the version that it was made from. */
export function patchOf(changes: NodeChange[]) {
  const merged = (field: 'labels' | 'annotations') =>
    Object.fromEntries(changes.flatMap((change) => Object.entries(change[field] ?? {})));
  return {
    metadata: { labels: merged('labels'), annotations: merged('annotations') },
    spec: { taints: changes.find(({ taints }) => taints)?.taints },
  };
}

/**
 * Another DaemonSet can select the same label, and jobs may end with its pod, as with a GPU-sharing
 * daemon.
 */
function isShared(label: string, leaving: Pod[], staying: Pod[]): boolean {
  const ownerOf = ({ metadata }: Pod) => metadata.ownerReferences?.[0]?.uid;
  return staying.some(
    (pod) =>
      isOfDaemonSet(pod) && selects(pod, label) && !leaving.map(ownerOf).includes(ownerOf(pod)),
  );
}

function selects({ spec }: Pod, label: string): boolean {
  return spec.nodeSelector?.[label] === 'true';
}

function isPauseTaint({ key }: { key: string }): boolean {
  return key === PAUSE_TAINT.key;
}
