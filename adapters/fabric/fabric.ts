import type { Node } from '../../model/resources/core.ts';

export interface FabricDevice {
  /** The fabric's own id. */
  id: string;
  uuid?: string;
  model?: string;
  health: 'OK' | 'Warning' | 'Critical' | 'Unknown';
}

export interface FabricMachine {
  /** The fabric is adding or removing a device, so the list proves nothing yet. */
  busy: boolean;
  gpus: FabricDevice[];
}

export interface Fabric {
  /** The fabric's id for a node. Throws if the node is not on this fabric. */
  machineOf(node: Node): string;
  /** Resolves if the fabric manager answers and accepts our credentials. */
  probe(): Promise<void>;
  readMachine(machine: string): Promise<FabricMachine>;
  /** Adds one GPU. Never repeat it blindly: a second call adds a second GPU. */
  attach(machine: string, model: string): Promise<FabricDevice[]>;
  detach(machine: string, deviceId: string): Promise<void>;
}

export class FabricError extends Error {
  /** NotSent changed nothing. Answered has ended. Unclear may still be running. */
  readonly outcome: 'NotSent' | 'Answered' | 'Unclear';

  constructor(outcome: FabricError['outcome'], message: string) {
    super(message);
    this.outcome = outcome;
  }
}
