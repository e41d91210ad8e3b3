const LOGGED = { check: 'kernel-log', evicts: true, isOnlyLogged: true };
const XID = { ...LOGGED, reason: 'FatalXid', xid: 95 };

/** What can go wrong with a card, and what puts it right. A technician can repair them all. */
export const FAULTS = {
  xid: { ...XID, cures: ['reset', 'power'] },
  'xid that no reset cures': { ...XID, cures: ['power'] },
  'remap pending': { reason: 'RemapPending', check: 'memory', cures: ['reset', 'power'] },
  'remap failure': { reason: 'RemapFailure', check: 'memory', evicts: true, cures: [] },
  loss: { reason: 'FellOffBus', check: 'visibility', evicts: true, cures: ['power'] },
  'loss for good': { reason: 'FellOffBus', check: 'visibility', evicts: true, cures: [] },
};

/** Only the training profile holds a card for this. */
export const SLOW_LINK = { reason: 'PcieLinkNarrow', check: 'pcie', cures: ['power'] };

export const NODE_FAULT = { ...LOGGED, reason: 'NvSwitchFatal' };

export function strike(card, kind) {
  if (card.fault) return;
  card.fault = { ...kind, since: Date.now() };
  remember(card, card.fault);
}

export function remember(card, fault) {
  card.faults.push(fault);
  card.hasFailed ||= fault.evicts === true;
}

/** A `flaw` is what only an active check finds. */
export function cure(card, means) {
  if (card.flaw?.cures.includes(means)) card.flaw = undefined;
  if (!card.fault?.cures.includes(means)) return;
  card.fault.curedAt = Date.now();
  card.fault = undefined;
}

export const isLost = (card) => card.fault?.reason === 'FellOffBus';
