import { CLEARED_INCIDENTS, lemonsOn, type Lemon } from '../../model/lemons.ts';
import { LEMON_LABEL, type Node } from '../../model/resources/core.ts';
import { selectorFor } from '../../model/resources/incident-labels.ts';
import { listSome } from '../../model/text.ts';
import {
  gpuLink,
  incidentLink,
  limited,
  nodeLink,
  shortUuid,
  terms,
  type Row,
  type Section,
} from './layout.ts';

const lastFaultOf = ({ faults }: Lemon) => faults.at(-1)?.at ?? '';

/** The one that failed last comes first. */
export function lemonsAmong(nodes: Node[]): Lemon[] {
  return nodes.flatMap(lemonsOn).sort((a, b) => lastFaultOf(b).localeCompare(lastFaultOf(a)));
}

function untilText({ until, faults }: Lemon): string {
  if (faults.length === 0) return 'a person removes the label';
  return until ?? 'not known while its incident is open';
}

export function lemonTable(lemons: Lemon[], most: number): Section {
  const { items, note } = limited(lemons, most, 'lemons');
  return {
    title: 'Lemons',
    header: ['Node', 'GPU', 'Faults', 'Last', 'Until'],
    rows: items.map((lemon) => [
      nodeLink(lemon.node),
      lemon.uuid ? gpuLink(lemon.uuid) : '',
      listSome(lemon.faults.map(({ reason }) => reason).reverse()),
      lastFaultOf(lemon),
      untilText(lemon),
    ]),
    note,
  };
}

/** One lemon in full. */
export function lemonSection(lemon: Lemon, now: string): Section {
  const { node, uuid, faults } = lemon;
  const selector = selectorFor(uuid ? { uuid } : { node }, Date.parse(now));
  const why = faults.length > 0 ? 'It keeps failing.' : 'A person has labelled it.';
  return terms(`${uuid ? shortUuid(uuid) : node} is a lemon`, [
    ['Why', `${why} Jobs can avoid ${node} by its label ${LEMON_LABEL}, which holds no GPU.`],
    ...faults.flatMap(({ incident, reason, at }): Row[] => [
      ['Fault', `${reason} at ${at}`],
      ['Incident', incidentLink(incident)],
    ]),
    ['Until', untilText(lemon)],
    [
      'After a repair',
      faults.length > 0
        ? `\`kubectl label gpuincidents -l ${selector} ${CLEARED_INCIDENTS}\``
        : `\`kubectl label node ${node} ${LEMON_LABEL}-\``,
    ],
  ]);
}
