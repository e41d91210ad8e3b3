import * as z from 'zod';
import type { AllocationResult } from '../../model/resources/dra.ts';
import { metadataSchema } from '../../model/resources/metadata.ts';

export const DEVICE_PLUGIN_NAME = 'nvidia-device-plugin-daemonset';
export const GKE_PLUGIN_NAME = 'nvidia-gpu-device-plugin';
export const AMD_DEVICE_PLUGIN_NAME = 'amdgpu-device-plugin-daemonset';

/** The pod runs this command, which opens every GPU of the node, with a claim or without. */
export const MONITORS_AS = 'lab.gpuwarden.dev/monitors-as';

/** The pod has a claim, and no process that uses it. */
export const OPENS_NO_GPU = 'lab.gpuwarden.dev/opens-no-gpu';

/** The pod ends only when its grace period does. */
export const IGNORES_SIGTERM = 'lab.gpuwarden.dev/ignores-sigterm';

const containerSchema = z.object({
  name: z.string(),
  image: z.string(),
  command: z.array(z.string()).optional(),
  args: z.array(z.string()).optional(),
  env: z.array(z.object({ name: z.string(), value: z.string().optional() })).optional(),
  resources: z.object({ limits: z.record(z.string(), z.string()).optional() }).optional(),
});

export const labPodSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    nodeName: z.string().optional(),
    containers: z.array(containerSchema),
    initContainers: z.array(containerSchema).optional(),
  }),
  status: z.object({
    phase: z.string().optional(),
    conditions: z.array(z.object({ type: z.string(), reason: z.string().optional() })).optional(),
  }),
});

export type LabPod = z.infer<typeof labPodSchema>;
export type Container = z.infer<typeof containerSchema>;

/** What the kubelet needs of a DRA plugin. */
export interface DraManager {
  readonly starts: number;
  readonly keepsNvmlOpen?: boolean;
  start(): Promise<void>;
  stop(): Promise<void>;
  uuidsOf(results: AllocationResult[]): string[];
  /** Gives the error, as the kubelet words it, with which a claim's GPUs cannot be prepared. */
  prepare: (claim: string, uuids: string[]) => string | undefined;
  notePrepared(podUid: string, results: AllocationResult[]): Promise<void>;
  /** Returns whether the pod may go. */
  unprepare(podUid: string): Promise<boolean>;
}

/** What the kubelet needs of a device plugin. */
export interface DeviceManager {
  start(): Promise<void>;
  stop(): Promise<void>;
  /** Gives the UUIDs of the pod's GPUs. */
  admit(pod: LabPod): string[];
  release(pod: LabPod): void;
}
