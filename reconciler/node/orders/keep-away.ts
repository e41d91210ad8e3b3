// A DaemonSet replaces a deleted pod at once, and the new one would open the GPU in mid-reset.
// These changes to the Node keep it away. Each is its own record, so that any crash can be undone.
import {
  GKE_EXPORTER_ANNOTATION,
  GKE_PLUGIN_ANNOTATION,
  isOfDaemonSet,
  type Node,
  type Pod,
} from '../../../model/resources/core.ts';
import { isDevicePlugin, isKubeletPlugin } from '../../cache/plugin-pods.ts';

/** The GPU Operator runs each of these on a node only while its label there is "true". */
const DEPLOY_LABELS = [
  'dcgm',
  'dcgm-dra',
  'dcgm-exporter',
  'dcgm-exporter-dra',
  'device-plugin',
  'dra-driver',
  'dra-validator',
  'gpu-feature-discovery',
].map((operand) => `nvidia.com/gpu.deploy.${operand}`);

export const PAUSED = 'paused-by-gpuwarden';

/** For a plugin that no label keeps away. Pods that run are not touched by it. */
const PAUSE_TAINT = { key: 'gpuwarden.dev/plugin-paused', effect: 'NoSchedule' };

const GKE_NODE_LABEL = 'cloud.google.com/gke-accelerator';

/** GKE's own pods tolerate any taint. These are the labels that Google has people set for a reset. */
const GKE_SWITCHES = [
  {
    label: 'gke-no-default-nvidia-gpu-device-plugin',
    off: 'true',
    annotation: GKE_PLUGIN_ANNOTATION,
    governs: ({ metadata: { namespace, name } }: Pod) =>
      namespace === 'kube-system' && name.startsWith('nvidia-gpu-device-plugin'),
  },
  {
    label: 'cloud.google.com/gke-gpu-driver-version',
    off: 'reset',
    annotation: GKE_EXPORTER_ANNOTATION,
    // Google's driver installer runs where the label is absent, and must not be stopped by one.
    governs: ({ metadata: { namespace, name } }: Pod, value?: string) =>
      namespace === 'gke-managed-system' && name.startsWith('dcgm-exporter') && value !== undefined,
  },
] as const;

/** One change to a Node. As in a merge patch, null takes a value away. */
export interface NodeChange {
  /** The key of the label or taint. */
  key: string;
  labels?: Record<string, string | null>;
  annotations?: Record<string, string | null>;
  taints?: Node['spec']['taints'];
}

/** What the Node still lacks to keep these pods' successors away. `staying` are its other pods. */
export function pausesFor(node: Node, leaving: Pod[], staying: Pod[]): NodeChange[] {
  const { labels = {} } = node.metadata;
  const { taints = [] } = node.spec;
  const deployLabelsOf = (pod: Pod) =>
    DEPLOY_LABELS.filter((label) => selects(pod, label) && !isShared(label, leaving, staying));
  const gkeSwitchesOf = (pod: Pod) =>
    GKE_NODE_LABEL in labels
      ? GKE_SWITCHES.filter(({ governs, label }) => governs(pod, labels[label]))
      : [];

  const ofOperator = leaving
    .flatMap(deployLabelsOf)
    .filter((key) => labels[key] === 'true')
    .map((key) => ({ key, labels: { [key]: PAUSED } }));
  const ofGke = leaving
    .flatMap(gkeSwitchesOf)
    .filter(({ label, off }) => labels[label] !== off)
    .map(({ label, off, annotation }) => ({
      key: label,
      labels: { [label]: off },
      annotations: { [annotation]: labels[label] ?? '' },
    }));
  const needsTaint = leaving
    .filter((pod) => isKubeletPlugin(pod) || isDevicePlugin(pod))
    .some((pod) => deployLabelsOf(pod).length + gkeSwitchesOf(pod).length === 0);
  const taint =
    needsTaint && !taints.some(isPauseTaint)
      ? [{ key: PAUSE_TAINT.key, taints: [...taints, PAUSE_TAINT] }]
      : [];
  return [...ofOperator, ...ofGke, ...taint];
}

/** What undoes each pause that the Node has. */
export function resumptionsFor(node: Node): NodeChange[] {
  const { labels = {}, annotations = {} } = node.metadata;
  const { taints = [] } = node.spec;
  const ofOperator = Object.keys(labels)
    .filter((key) => labels[key] === PAUSED)
    .map((key) => ({ key, labels: { [key]: 'true' } }));
  const ofGke = GKE_SWITCHES.filter(({ annotation }) => annotation in annotations).map(
    ({ label, off, annotation }) => ({
      key: label,
      // A value that someone has set meanwhile stays.
      labels: labels[label] === off ? { [label]: annotations[annotation] || null } : {},
      annotations: { [annotation]: null },
    }),
  );
  const taint = taints.some(isPauseTaint)
    ? [{ key: PAUSE_TAINT.key, taints: taints.filter((other) => !isPauseTaint(other)) }]
    : [];
  return [...ofOperator, ...ofGke, ...taint];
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

/** The MPS daemon has the device plugin's label, and jobs on every GPU of the node end with it. */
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
