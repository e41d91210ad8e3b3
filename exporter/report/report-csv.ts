// One row for each incident.
import { stringify } from 'csv-stringify/sync';
import { hasEndedUnaided, workloadOf, type IncidentSummary } from '../../model/incidents.ts';
import { plainLine } from '../../model/text.ts';
import { HOUR } from '../../model/time.ts';
import { grouped } from './grouped.ts';
import type { Report } from './report.ts';
import { totalOf } from './spans.ts';
import { timeOut, type Loss } from './time-out.ts';

type Value = string | number | boolean | undefined;

const distinct = (names: string[]) => [...new Set(names)].join(' ');

const COLUMNS: Record<string, (incident: IncidentSummary, losses: Loss[]) => Value> = {
  name: ({ name }) => name,
  startedAt: ({ startedAt }) => startedAt,
  endedAt: ({ endedAt }) => endedAt,
  node: ({ node }) => node,
  uuid: ({ uuid }) => uuid,
  serial: ({ serial }) => serial,
  model: ({ model }) => model,
  reason: ({ reason }) => reason,
  xid: ({ xid }) => xid,
  faultClass: ({ faultClass }) => faultClass,
  remedy: ({ remedy }) => remedy,
  action: ({ action }) => action,
  outcome: ({ outcome }) => outcome,
  endedUnaided: (incident) => (incident.endedAt ? hasEndedUnaided(incident) : undefined),
  gpuHoursLost: (_, losses) => Number((totalOf(losses) / HOUR).toFixed(6)),
  pods: ({ pods }) => pods.length,
  podsEvicted: ({ pods }) => pods.filter(({ isEvicted }) => isEvicted).length,
  workloads: ({ pods }) => distinct(pods.map((pod) => `${pod.namespace}/${workloadOf(pod)}`)),
  wouldHaveAction: ({ wouldHave }) => wouldHave?.action,
  wouldHaveReset: ({ wouldHave }) => wouldHave?.reset,
  wouldHaveEvicted: ({ wouldHave, pods }) =>
    wouldHave && pods.filter(({ wouldBeEvicted }) => wouldBeEvicted).length,
  interventions: ({ interventions }) =>
    distinct(interventions.map(({ action, by }) => (by ? `${action}:${by}` : action))),
  message: ({ message }) => message,
};

/** A spreadsheet would drop a serial number's first zero, or its sixteenth digit. */
const SPOILT_AS_A_NUMBER = /^(0\d+|\d{16,}|\d+e\d+)$/i;
/** Where the comma is the decimal mark, a semicolon starts a cell. */
const FORMULA_AFTER_SEMICOLON = /;(?=[ "]*[=+@-])/g;

function asText(text: string): string {
  const line = plainLine(text, Infinity).replace(FORMULA_AFTER_SEMICOLON, ";'");
  return SPOILT_AS_A_NUMBER.test(line) ? `'${line}` : line;
}

export function reportCsv({ incidents, since, until }: Report): string {
  const { losses } = timeOut(incidents, { from: Date.parse(since), to: Date.parse(until) });
  const lost = grouped(losses, ({ incident }) => incident.name);
  const rows = incidents.map((incident) =>
    Object.values(COLUMNS).map((valueOf) => valueOf(incident, lost.get(incident.name) ?? [])),
  );
  return stringify([Object.keys(COLUMNS), ...rows], {
    escape_formulas: true,
    cast: { string: asText, boolean: String },
  });
}
