import type { Holder } from '../model/resources/gpu-node.ts';

/** All that the controller knows of a GPU vendor: its names in Kubernetes, and its programs. */
export interface VendorProfile {
  /** As messages name it. */
  name: string;
  /** The name of its DRA driver. */
  draDriver: string;
  /** The file that a process opens to use the GPU with this minor. */
  deviceFile: (minor: number) => string;
  /** The agent makes these let go of a GPU. */
  isPausableDaemon: (holder: Holder) => boolean;
  /** The controller makes these let go, if a DaemonSet is there to bring them back. */
  isMonitorInPod: (holder: Holder) => boolean;
}
