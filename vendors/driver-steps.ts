import type { Holder, Pause } from '../model/resources/gpu-node.ts';

/** Whatever is switched off is noted here first, so that a crash cannot leave it off. */
export interface PauseList {
  has(pause: Pause): boolean;
  note(pause: Pause): Promise<void>;
  drop(pause: Pause): void;
}

/** What is known of a GPU before its reset, which helps to say why one fails. */
export interface GpuToReset {
  uuid: string;
  pciAddress: string;
  model?: string;
  driverVersion?: string;
  hasLinks: boolean;
  hasMig: boolean;
  /** It is not loaded yet, or has only just been, as after a boot or an upgrade. */
  isDriverStarting: boolean;
}

export interface FailedReset {
  /** The driver says that something has the GPU open. */
  isInUse: boolean;
  /** Of the class in `model/order-errors.ts` that fits, if one does. */
  error: Error;
}

export interface GpuToRemove {
  pciAddress: string;
  /** Only if the driver can still be told what to do with it. */
  uuid?: string;
  isDriversLast: boolean;
}

export interface PersistentGpu {
  uuid: string;
  isPersistent: boolean;
  holders: Holder[];
}

/** The vendor's part of an order. The agent has made sure that nothing holds the GPU. */
export interface DriverSteps {
  /** One try. Nothing if it has worked. */
  reset(gpu: GpuToReset): Promise<FailedReset | undefined>;
  takeOffBus(gpu: GpuToRemove, pauses: PauseList): Promise<void>;
  removeDeviceFile(minor: number): Promise<void>;
  /** Persistence mode keeps a GPU open. */
  endPersistence(gpu: PersistentGpu, pauses: PauseList): Promise<void>;
  /** For a daemon without a systemd unit. Returns whether there was a way to stop it that can be undone. */
  stopDaemon(pid: number, pauses: PauseList): Promise<boolean>;
  /** Undoes a pause of the driver or its daemon. A GPU that has gone has no address. */
  resume(pause: Pause, pciAddress: string | undefined): Promise<void>;
}
