import type { ComposableResource, RequestStatus } from '../../../model/resources/composability.ts';
import { isoTime } from '../../../model/time.ts';
import { retryDelayMs } from '../../node/orders/progress.ts';
import type { Member } from '../requests/plan-request.ts';

const MAX_BAD_ARRIVALS = 3;
const RETURNS_REMEMBERED = 32;
/** A round moves several GPUs twice, so it is repeated more slowly than a call. */
const BACKOFF_FACTOR = 12;

export interface SwapFacts {
  members: Member[];
  /** Bad GPUs that are still attached. */
  kept: ComposableResource[];
  backoff: RequestStatus['backoff'];
  now: number;
  retryDelay: number;
}

export interface Returns {
  returning: ComposableResource[];
  backoff: RequestStatus['backoff'];
}

/** Decides which of a request's bad GPUs go back to the pool now. */
export function planReturns({ members, kept, backoff, now, retryDelay }: SwapFacts): Returns {
  if (members.every(hasArrived)) return { returning: kept, backoff: undefined };

  const isBadArrival = ({ status }: ComposableResource) => status?.fault?.onArrival;
  const fullNodes = members
    .filter(({ child }) => child?.status?.operation?.refusal === 'NoRoom')
    .map(({ node }) => node);
  // One without a UUID could show up later, and be taken for its replacement.
  const isInTheWay = ({ spec, status }: ComposableResource) =>
    fullNodes.includes(spec.target_node) || !status?.device_id;
  const returning =
    kept.filter(isBadArrival).length >= MAX_BAD_ARRIVALS ? kept : kept.filter(isInTheWay);

  const isBackingOff = backoff !== undefined && Date.parse(backoff.until) > now;
  if (isBackingOff || !returning.some(isBadArrival)) return { returning, backoff };
  const rounds = (backoff?.rounds ?? 0) + 1;
  const until = isoTime(now + retryDelayMs(rounds, retryDelay * BACKOFF_FACTOR));
  const devices = returning.flatMap(({ status }) => status?.cdi_device_id ?? []);
  const returned = [...(backoff?.returned ?? []), ...devices].slice(-RETURNS_REMEMBERED);
  return { returning, backoff: { rounds, until, returned } };
}

/** It need not be Online: a lost GPU can be what keeps the driver or the DRA plugin from serving it. */
function hasArrived({ child }: Member): boolean {
  const { state, operation, error } = child?.status ?? {};
  const isHeldUp = operation?.step === 'Check' && error !== undefined;
  return state === 'Online' || operation?.step === 'Publish' || isHeldUp;
}
