import type { Action, Health, Remedy } from '../health.ts';

/** Whose fault a finding is. Each class has a budget of its own. */
export const FAULT_CLASSES = ['Hardware', 'Workload'] as const;
export type FaultClass = (typeof FAULT_CLASSES)[number];

/** All that follows from one reason. */
export interface ReasonRow {
  health: Health;
  remedy: Remedy;
  /** The default, which the policy can override. */
  action: Action;
  /** It is only observed, but slows or endangers a job, so the training profile holds its node. */
  holdsInTraining?: boolean;
  /** `Hardware` if left out. */
  faultClass?: FaultClass;
  /** What has happened. */
  meaning: string;
  /** What a person should do. Commands are between backticks, and may have placeholders. */
  nextStep: string;
}

export type ReasonRows = Record<string, ReasonRow>;

export const NOTICE = { health: 'Healthy', remedy: 'None', action: 'Observe' } as const;
export const DEGRADED = { health: 'Degraded', remedy: 'None', action: 'Observe' } as const;
export const UNKNOWN = { health: 'Unknown', remedy: 'None', action: 'Observe' } as const;
