import type { GpuStatus } from '../../model/resources/gpu.ts';
import { cardOf, claimsOn, type Card, type Fault, type Snapshot } from '../invariants/snapshot.ts';

const RESTRAINTS = ['ObserveMode', 'Paused', 'Silenced'];

interface Fate extends Pick<Fault, 'heldAt' | 'wasLeftUnacted'> {
  /** Those that had the GPU when the controller stood back. */
  earlierPods?: string[];
}

/** What the controller has done about each logged fault, which invariants 10 and 11 go by. */
export class LoggedFaults {
  readonly #fates = new Map<string, Fate>();

  withFates(cards: Card[]): Card[] {
    return cards.map((card) => ({
      ...card,
      faults: card.faults.map((fault) => ({
        ...fault,
        ...this.#fates.get(keyOf(card.uuid, fault)),
      })),
    }));
  }

  /** Gives whether the status has told anything new. */
  note({ uuid, findings, holds, deferred }: GpuStatus, snapshot: Snapshot): boolean {
    const fault = cardOf(snapshot, uuid)?.faults.at(-1);
    if (!fault?.isOnlyLogged || fault.heldAt || fault.curedAt) return false;
    const isIts = ({ reason }: { reason: string }) => reason === fault.reason;
    const fate = { ...this.#fates.get(keyOf(uuid, fault)) };
    if (holds.some(isIts)) fate.heldAt = snapshot.now;
    const isRestrained = deferred.filter(isIts).some(({ cause }) => RESTRAINTS.includes(cause));
    const isLeft = findings.find(isIts)?.historic === true || (isRestrained && !fate.heldAt);
    if (isLeft && !fate.wasLeftUnacted) {
      fate.wasLeftUnacted = true;
      fate.earlierPods = claimsOn(snapshot, uuid).map(({ metadata }) => metadata.name);
    }
    this.#fates.set(keyOf(uuid, fault), fate);
    return isLeft || fate.heldAt !== undefined;
  }

  /** A pod that came before the controller had heard of the fault would have gone in any mode. */
  cameBeforeRestraint(pod: string): boolean {
    return [...this.#fates.values()].some(({ earlierPods }) => earlierPods?.includes(pod));
  }
}

function keyOf(uuid: string, { since }: Fault): string {
  return `${uuid} ${since}`;
}
