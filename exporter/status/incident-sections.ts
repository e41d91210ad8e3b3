import { workloadOf, type Incident, type IncidentSummary } from '../../model/incidents.ts';
import {
  OUTCOME_MEANINGS,
  type IncidentPod,
  type Intervention,
} from '../../model/resources/incident.ts';
import { listSome } from '../../model/text.ts';
import {
  age,
  gpuLink,
  incidentLink,
  limited,
  nodeLink,
  terms,
  type Row,
  type Section,
} from './layout.ts';

export function reasonText({ reason, xid }: Pick<IncidentSummary, 'reason' | 'xid'>): string {
  return xid === undefined ? reason : `${reason} (Xid ${xid})`;
}

export function incidentTable(incidents: IncidentSummary[], at: string, most: number): Section {
  const { items, note } = limited(incidents, most, 'incidents');
  return {
    title: 'Incidents',
    header: ['Incident', 'Reason', 'Node', 'GPU', 'Began', 'Lasted', 'Outcome', 'Hit'],
    rows: items.map((incident) => [
      incidentLink(incident.name),
      reasonText(incident),
      nodeLink(incident.node),
      incident.uuid ? gpuLink(incident.uuid) : '',
      incident.startedAt,
      age(incident.startedAt, incident.endedAt ?? at),
      incident.outcome ?? 'Open',
      listSome([...new Set(incident.pods.map((pod) => `${pod.namespace}/${workloadOf(pod)}`))], 2),
    ]),
    note,
  };
}

/** One incident in full. */
export function incidentSections(incident: Incident, at: string): Section[] {
  const { name, readings = {}, kernelLines, bugReport, pods, hasMorePods, node } = incident;
  const sections = [
    terms(`Incident ${name}`, factRows(incident, at)),
    {
      title: 'Timeline',
      header: ['At', 'Event', 'What happened'],
      rows: timelineOf(incident).map(({ at, event, message }) => [at, event, message]),
    },
    {
      title: 'Pods hit',
      header: ['Namespace', 'Pod', 'Workload', 'What became of it'],
      rows: pods.map((pod) => [
        pod.namespace,
        pod.name,
        pod.owners ? workloadOf(pod) : 'not known',
        fateOf(pod, incident),
      ]),
      note: hasMorePods ? 'There were more pods than an incident lists.' : undefined,
    },
    terms('Evidence', [
      ...kernelLines.map((line): Row => ['Kernel', line]),
      ...Object.entries(readings),
      ['Bug report', bugReport?.path ? `${bugReport.path} on ${node}` : bugReport?.problem],
    ]),
  ];
  return sections.filter(({ rows }) => rows.length > 0);
}

function factRows(incident: Incident, at: string): Row[] {
  const { uuid, node, serial, model, startedAt, endedAt, outcome, wouldHave } = incident;
  const andReset = wouldHave?.reset ? ', and then a reset' : '';
  return [
    ['Fault', `${reasonText(incident)}: ${incident.message}`],
    ['Node', nodeLink(node)],
    ['GPU', uuid && gpuLink(uuid)],
    ['Model', model],
    ['Serial', serial],
    ['Began', startedAt],
    endedAt ? ['Lasted', age(startedAt, endedAt)] : ['Open for', age(startedAt, at)],
    ['Action', incident.action],
    ['In enforce mode', wouldHave && wouldHave.action + andReset],
    ['Outcome', outcome && `${outcome}. ${OUTCOME_MEANINGS[outcome]}`],
  ];
}

export function fateOf(pod: IncidentPod, { endedAt }: IncidentSummary): string {
  if (pod.isEvicted) return `was evicted at ${pod.leftAt}`;
  const stayed = endedAt ? 'ran through it' : 'is still there';
  const fate = pod.leftAt ? `ended at ${pod.leftAt}, with no eviction` : stayed;
  return pod.wouldBeEvicted ? `${fate}; enforce mode would have evicted it` : fate;
}

function describeIntervention({ action, by, comment }: Intervention): string {
  const who = action === 'Reboot' ? 'Not ordered by gpuwarden' : `By ${by ?? 'someone unnamed'}`;
  return comment ? `${who}: ${comment}` : who;
}

/** Oldest first. */
export function timelineOf({ steps, interventions }: Incident): Incident['steps'] {
  const byPeople = interventions.map((intervention) => ({
    at: intervention.at,
    event: intervention.action,
    message: describeIntervention(intervention),
  }));
  return [...byPeople, ...steps].sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
}
