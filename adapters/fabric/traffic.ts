import type { FabricTraffic } from '../../model/snapshots.ts';
import { Counts, Durations } from '../../model/tallies.ts';

const KINDS = ['read', 'change', 'login'] as const;
const SECONDS = [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 30, 60, 180];

export type RequestKind = (typeof KINDS)[number];

export function newTraffic(): FabricTraffic {
  const kinds = KINDS.map((kind) => ({ kind }));
  return {
    requests: new Durations(SECONDS, kinds),
    errors: new Counts(
      kinds.flatMap(({ kind }) => ['NoReply', 'Refused'].map((cause) => ({ kind, cause }))),
    ),
    tokenRenewals: new Counts([{}]),
  };
}

/** `status` is absent where there was no reply. */
export function countRequest(
  traffic: FabricTraffic,
  kind: RequestKind,
  status: number | undefined,
  ms: number,
): void {
  if (status === undefined) return traffic.errors.add({ kind, cause: 'NoReply' });
  traffic.requests.observe({ kind }, ms);
  if (status >= 400) traffic.errors.add({ kind, cause: 'Refused' });
  else if (kind === 'login') traffic.tokenRenewals.add();
}
