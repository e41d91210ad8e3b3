import PQueue from 'p-queue';
import type { Lab } from '../lab/lab.ts';
import { MINUTE, SECOND } from '../model/time.ts';
import type { Figure } from './figures.ts';

export const GPUS_PER_NODE = 8;
const AT_A_TIME = 16;

export const FULL_SIZE = {
  faults: 600,
  nodes: 5000,
  failingAtOnce: 1000,
  /** Longer than the time between the controller's rounds of routine passes. */
  quietMs: 70 * SECOND,
  agentAgeMs: 10 * MINUTE,
  processes: 1000,
  machines: 100,
  pendingPods: 50,
  nodesForPods: 20,
  incidents: 20_000,
  nodesWithIncidents: 500,
  /** Of each measurement that takes seconds. The median counts. */
  repeats: 3,
};

/** Shows that the benchmarks still run. Its figures mean little. */
export const SMALL_SIZE: Size = {
  faults: 16,
  nodes: 130,
  failingAtOnce: 16,
  quietMs: 2 * SECOND,
  agentAgeMs: 3 * SECOND,
  processes: 50,
  machines: 2,
  pendingPods: 4,
  nodesForPods: 2,
  incidents: 600,
  nodesWithIncidents: 4,
  repeats: 1,
};

export type Size = typeof FULL_SIZE;

/** Each gets a lab of its own. */
export type Benchmark = (lab: Lab, size: Size) => AsyncIterable<Figure>;

/** Takes back the lab's shorter times. */
export const DEFAULT_AGENT = {
  checkInterval: undefined,
  holderScanInterval: undefined,
  lossGrace: undefined,
};

export const DEFAULT_CONTROLLER = {
  leftoverGrace: undefined,
  schedulerSettle: undefined,
  fabricProbeInterval: undefined,
  fabricPollInterval: undefined,
  retryDelay: undefined,
  activeCheckIdleTime: undefined,
};

export const NO_BRAKES = {
  budgetPercent: 100,
  evictionNodes: 1_000_000,
  repeatFaults: 20,
  repeatWindow: '1s',
};

export function count(amount: number): string {
  return amount.toLocaleString('en');
}

export function range(length: number, first = 0): number[] {
  return Array.from({ length }, (_, index) => first + index);
}

export function inTurns<T>(tasks: (() => Promise<T>)[]): Promise<T[]> {
  return new PQueue({ concurrency: AT_A_TIME }).addAll(tasks);
}
