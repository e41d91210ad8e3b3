// Each list runs from mildest to worst.
export const HEALTHS = ['Healthy', 'Degraded', 'Unknown', 'Faulty', 'Lost'] as const;
export const REMEDIES = ['None', 'Reset', 'Reboot', 'Replace'] as const;
export const ACTIONS = ['Observe', 'Taint', 'Drain', 'ForceEvict'] as const;

export type Health = (typeof HEALTHS)[number];
export type Remedy = (typeof REMEDIES)[number];
export type Action = (typeof ACTIONS)[number];

export function worstOf<T>(scale: readonly [T, ...T[]], values: T[]): T {
  return scale.findLast((step) => values.includes(step)) ?? scale[0];
}

/** A health that another release has stored counts as Unknown. */
export function knownHealth(health: Health): Health {
  return HEALTHS.includes(health) ? health : 'Unknown';
}

export function isBroken(health: Health): boolean {
  return health === 'Faulty' || health === 'Lost';
}

export function evicts(action: Action): boolean {
  return action === 'Drain' || action === 'ForceEvict';
}
