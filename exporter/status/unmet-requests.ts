import type { ComposabilityRequest } from '../../model/resources/composability.ts';
import { findCondition } from '../../model/resources/metadata.ts';
import { isOnDemand } from '../../model/resources/pool-offer.ts';
import { age, limited, pathOf, type Section } from './layout.ts';

const MOST_ROWS = 50;
const NOT_TAKEN_UP =
  "No controller has taken it up. One needs a fabric and enforce mode, and waits while CoHDI's operator runs.";

/** A ComposabilityRequest that does not have what it asks for. It may have no operation to show. */
export interface UnmetRequest {
  name: string;
  state: string;
  size?: number;
  model?: string;
  /** gpuwarden has made it, for pods that wait. */
  isOnDemand?: true;
  since: string;
  /** How far it is, and what blocks it. */
  message: string;
}

/** The longest wait first. */
export function unmetRequests(requests: ComposabilityRequest[]): UnmetRequest[] {
  return requests
    .flatMap(({ metadata, spec, status }) => {
      const ready = findCondition(status, 'Ready');
      // CoHDI's operator writes no conditions.
      const isMet = ready ? ready.status === 'True' : status?.state === 'Running';
      if (isMet) return [];
      return {
        name: metadata.name,
        state: status?.state || 'New',
        size: spec?.resource.size,
        model: spec?.resource.model,
        isOnDemand: isOnDemand({ metadata }) || undefined,
        since: ready?.lastTransitionTime ?? metadata.creationTimestamp,
        message: ready?.message ?? status?.error ?? (status?.state ? '' : NOT_TAKEN_UP),
      };
    })
    .sort((a, b) => Date.parse(a.since) - Date.parse(b.since));
}

export function requestTable(requests: UnmetRequest[], at: string): Section {
  const { items, note } = limited(requests, MOST_ROWS, 'requests');
  return {
    title: 'Requests that wait',
    header: ['Request', 'Asks for', 'State', 'For', 'Blocked by'],
    rows: items.map(({ name, size, model, isOnDemand, state, since, message }) => [
      { text: name, href: pathOf('request', name) },
      model ? `${size} of ${model}${isOnDemand ? ', on demand' : ''}` : '',
      state,
      age(since, at),
      message,
    ]),
    note,
  };
}
