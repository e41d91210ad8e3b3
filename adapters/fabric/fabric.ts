import { ExpectedError } from '../../model/errors.ts';
import type { FabricCall } from '../../model/resources/composability.ts';
import type { Node } from '../../model/resources/core.ts';

export interface FabricDevice {
  /** The fabric's own id. */
  id: string;
  uuid?: string;
  model?: string;
  /** Changing: still being added or removed. AddFailed: listed, though its attach failed. */
  health: 'OK' | 'Warning' | 'Critical' | 'Unknown' | 'Changing' | 'AddFailed';
  /** The fabric's own words for anything but OK. */
  remark?: string;
  /** Unknown because the fabric says nothing, not because it says something odd. */
  isHealthMissing?: boolean;
}

export interface FabricMachine {
  /** Set while the fabric is adding or removing a device, when the list proves nothing yet. */
  busyWith?: string;
  /** As COUNT/LISTED, if the only sign of that is a count that differs from the list. */
  countMismatch?: string;
  minimums?: Minimum[];
  gpus: FabricDevice[];
}

/** The fabric refuses to leave a machine with fewer than `count` of these devices. */
export interface Minimum {
  model: string | undefined;
  count: number;
  devices: string[];
}

/** Sorted, so that two readings can be compared. */
export function deviceIds({ gpus }: Pick<FabricMachine, 'gpus'>): string[] {
  return gpus.map(({ id }) => id).sort();
}

/** One way to ask for one more GPU. Empty where the fabric chooses and counts by itself. */
export interface Offer {
  device?: string;
  /** The machine's new total for one of its resource specs. */
  spec?: { id: string; count: number };
}

/** The fabric has accepted a change. Only the machine shows whether it has happened. */
export interface Receipt {
  /** What it says that it has added. */
  gpus?: FabricDevice[];
  job?: string;
}

export interface CallProgress {
  /** Stuck: not ended, and not known to be getting anywhere. */
  state: 'Running' | 'Stuck' | 'Failed';
  message: string;
}

export interface Fabric {
  /** Whether it gives NVIDIA's UUID for a GPU. */
  readonly knowsUuids: boolean;
  /** The fabric's id for a node. Throws if the node is not on this fabric. */
  machineOf(node: Node): Promise<string>;
  /** Resolves if the fabric manager answers and accepts our credentials. */
  probe(): Promise<void>;
  readMachine(machine: string): Promise<FabricMachine>;
  /** False unless the fabric says for certain that the machine is powered off. */
  isOff(machine: string): Promise<boolean>;
  /** Changes nothing. Empty if the pool is. */
  offers(machine: string, model: string, before: FabricMachine): Promise<Offer[]>;
  /** How many GPUs of the pool this machine could be given. */
  freeCount(machine: string, model: string): Promise<number>;
  /** Which those are, where the fabric tells. */
  freeDevices?(machine: string, model: string): Promise<string[]>;
  /** Machines for which this is the same draw on one pool. Absent if all do. */
  poolOf?(machine: string): Promise<string>;
  /** Adds one GPU. Never repeat it blindly: a second call may add a second GPU. */
  attach(machine: string, model: string, offer: Offer): Promise<Receipt>;
  detach(machine: string, deviceId: string): Promise<Receipt>;
  /** Nothing if the call has succeeded, or if the fabric cannot tell. */
  progressOf?(machine: string, call: FabricCall): Promise<CallProgress | undefined>;
  /** Gives up any session. */
  close?(): Promise<void>;
}

/** The Node's own fields say that it is no machine, so only a change of the Node can make it one. */
export class NotAMachineError extends ExpectedError {}

export class FabricError extends ExpectedError {
  /** NotSent changed nothing. Answered has ended. Unclear may still be running. */
  readonly outcome: 'NotSent' | 'Answered' | 'Unclear';
  /** Set where the fabric lets us tell. */
  readonly problem: 'PoolEmpty' | 'NoRoom' | 'Busy' | 'NoSuchMachine' | undefined;

  constructor(outcome: FabricError['outcome'], message: string, problem?: FabricError['problem']) {
    super(message);
    this.outcome = outcome;
    this.problem = problem;
  }
}

export function hasProblem(error: unknown, problem: FabricError['problem']): error is FabricError {
  return error instanceof FabricError && error.problem === problem;
}
