// What the checks of InfiniBand ports and of RoCE ports have in common.
import { portKey, type RdmaPort } from '../../model/rdma.ts';
import { listSome } from '../../model/text.ts';
import type { Numbers } from '../check.ts';

const FLAPS = 3;
const ACTIVE_SHARE = 0.75;

export function listStates(ports: RdmaPort[]): string {
  return listSome(ports.map(({ name, state }) => `${name} (${state})`));
}

// Each `describe…` gives a finding's message, or nothing.

/** A port with no cable is always down, so only a count or its own past can call that a fault. */
export function describeDown(
  kind: string,
  ports: RdmaPort[],
  expected: number | undefined,
  hasBeenUp: (port: RdmaPort) => boolean,
): string | undefined {
  const down = ports.filter(({ isActive }) => !isActive);
  const active = ports.length - down.length;
  const lost = down.filter(hasBeenUp);
  if (expected === undefined ? lost.length === 0 : active >= expected) return undefined;
  const count = `${active} of ${expected ?? active + lost.length} ${kind} ports are active`;
  return down.length > 0 ? `${count}; down: ${listStates(lost.length > 0 ? lost : down)}` : count;
}

export function describeSlow(kind: string, ports: RdmaPort[], best: Numbers): string | undefined {
  const slow = ports.flatMap((port) => {
    const { name, isActive, gigabits = Infinity } = port;
    const peak = best[portKey(port)] ?? 0;
    return isActive && gigabits < peak
      ? `${name} runs at ${gigabits} Gb/s, and has run at ${peak}`
      : [];
  });
  return slow.length > 0 ? `${kind} port ${listSome(slow)}` : undefined;
}

export function linkLossesOf(ports: RdmaPort[]): Numbers {
  return Object.fromEntries(ports.map((port) => [portKey(port), port.linkLosses]));
}

export function describeFlaps(
  kind: string,
  ports: RdmaPort[],
  growth: Numbers,
): string | undefined {
  const names = ports.flatMap((port) => ((growth[portKey(port)] ?? 0) >= FLAPS ? port.name : []));
  if (names.length === 0) return undefined;
  return `${kind} port ${listSome(names)} has lost its link ${FLAPS} or more times lately`;
}

/**
 * For a saved file, which has no past. A card's spare port is often left without a cable, but
 * hardly the only port of a card whose likes are nearly all active.
 */
export function isDownUnlikeOthers(port: RdmaPort, ports: RdmaPort[]): boolean {
  if (port.isActive || !port.card) return false;
  if (ports.some((other) => other !== port && other.card === port.card)) return false;
  const alike = ports.filter(({ model }) => model === port.model);
  return alike.filter(({ isActive }) => isActive).length >= ACTIVE_SHARE * alike.length;
}
