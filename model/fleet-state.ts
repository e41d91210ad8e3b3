import type { FleetMode } from './fleet-mode.ts';
import type { Incident } from './incidents.ts';
import type { UnboundPod } from './pending-pod.ts';
import type { ActiveCheck } from './resources/active-check.ts';
import type { ComposabilityRequest, ComposableResource } from './resources/composability.ts';
import type { GpuPause, GpuSilence } from './resources/controls.ts';
import type { Node } from './resources/core.ts';
import type { DeviceTaintRule } from './resources/dra.ts';
import type { GpuNode } from './resources/gpu-node.ts';
import type { Gpu } from './resources/gpu.ts';
import type { Unreadable } from './unreadable.ts';

/** The objects that the status page, `status` and `explain` all show. */
export interface FleetState {
  gpus: Gpu[];
  gpuNodes: GpuNode[];
  nodes: Node[];
  rules: DeviceTaintRule[];
  resources: ComposableResource[];
  requests: ComposabilityRequest[];
  pauses: GpuPause[];
  silences: GpuSilence[];
  activeChecks: ActiveCheck[];
  /** Only a controller has them at hand. */
  openIncidents?: Incident[];
  /** Those with a claim. Only a controller that attaches on demand has them at hand. */
  unboundPods?: UnboundPod[];
  unreadable?: Unreadable[];
  mode?: FleetMode;
  /** What only a controller knows. */
  controller?: { mode: 'enforce' | 'observe'; isFresh: boolean; isFabricUp: boolean | undefined };
}
