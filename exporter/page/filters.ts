// The filters of the incidents and of the report, from an address and as a form.
import { UsageError } from '../../model/errors.ts';
import type { IncidentQuery } from '../../model/incidents.ts';
import { HOLD_REASONS } from '../../model/reasons.ts';
import { INCIDENT_LIFE_MS } from '../../model/resources/incident.ts';
import { plainLine } from '../../model/text.ts';
import { parseDuration, parseTime } from '../../model/time.ts';
import { markup, type Html } from './html.ts';

export type Query = Record<string, unknown>;

/** As they were typed. An empty one selects everything. */
export type Filters = Record<'since' | 'node' | 'namespace' | 'reason', string>;

const PERIODS = ['1h', '12h', '24h', '7d', '30d', '90d'];

/** Of a parameter that is given twice, the first counts. */
export function parameter(query: Query, name: string): string {
  const [value] = [query[name]].flat();
  return typeof value === 'string' ? plainLine(value) : '';
}

export function filtersOf(query: Query, usualSince: string): Filters {
  const reason = parameter(query, 'reason');
  return {
    since: parameter(query, 'since') || usualSince,
    node: parameter(query, 'node').toLowerCase(),
    namespace: parameter(query, 'namespace').toLowerCase(),
    reason: HOLD_REASONS.find((known) => known.toLowerCase() === reason.toLowerCase()) ?? reason,
  };
}

export function queryOf(filters: Filters, now: number): IncidentQuery & { since: number } {
  const { since: text, node, namespace, reason } = filters;
  const duration = parseDuration(text.toLowerCase());
  const since = duration === undefined ? parseTime(text) : now - duration;
  if (since === undefined || since >= now) {
    throw new UsageError(
      `since is "${text}"; allowed: a duration such as 12h or 30d, or a past day such as 2026-01-10`,
    );
  }
  return {
    // An incident is kept from its end, so a long one can have begun well before that.
    since: Math.max(since, now - 4 * INCIDENT_LIFE_MS),
    node: node || undefined,
    namespace: namespace || undefined,
    reason: reason || undefined,
  };
}

export function addressOf(path: string, parameters: Record<string, string>): string {
  const given = Object.entries(parameters).filter(([, value]) => value);
  return given.length > 0 ? `${path}?${new URLSearchParams(given).toString()}` : path;
}

export function inputView(label: string, name: string, value: string | undefined): Html {
  return markup`<label>${label}<input name="${name}" value="${value}" autocapitalize="none" spellcheck="false"></label>`;
}

export function selectView(label: string, name: string, value: string, choices: string[]): Html {
  const options = [...new Set([...choices, value])].map(
    (choice) =>
      markup`<option value="${choice}"${choice === value && markup` selected`}>${choice || 'any'}</option>`,
  );
  return markup`<label>${label}<select name="${name}" aria-label="${label}">${options}</select></label>`;
}

export function filtersView(path: string, filters: Filters, more?: Html): Html {
  const { since, node, namespace, reason } = filters;
  return markup`<form id="filters" class="fields" action="${path}">${[
    selectView('Since', 'since', since, PERIODS),
    inputView('Node', 'node', node),
    inputView('Namespace', 'namespace', namespace),
    selectView('Reason', 'reason', reason, ['', ...HOLD_REASONS.toSorted()]),
    more,
  ]}<button>Filter</button></form>`;
}
