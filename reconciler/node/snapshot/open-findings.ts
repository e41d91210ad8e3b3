// Only nodes that an index names are looked at, so a healthy fleet costs nothing.
import { clock } from '../../../model/clock.ts';
import {
  needsAttention,
  openFindingsOn,
  unnamedGpus,
  type Decisions,
} from '../../../model/open-findings.ts';
import { isSilenced } from '../../../model/resources/controls.ts';
import type { FleetProblems } from '../../../model/snapshots.ts';
import type { ClusterView } from '../../cache/cluster-view.ts';
import { isAcknowledged } from '../../policy/acknowledgement.ts';
import type { FleetLoad } from '../fleet-load.ts';

export function decisionsIn(view: ClusterView): Decisions {
  const silences = view.silencesInForce();
  const now = clock.now();
  return {
    isSilenced: (subject) => isSilenced(silences, subject),
    isAcknowledged: (time, uuid) =>
      uuid !== undefined && isAcknowledged(time, { gpu: view.gpu(uuid) }, now),
  };
}

export function findOpenFindings(
  { view, load }: { view: ClusterView; load: FleetLoad },
  nodeFindings: FleetProblems['nodeFindings'],
  decisions: Decisions,
): Pick<FleetProblems, 'openFindings' | 'replacements'> {
  const troubled = [
    ...nodeFindings.filter(needsAttention),
    ...['Degraded', 'Faulty', 'Lost', 'Unknown'].flatMap((health) =>
      load.byHealth
        .get(health)
        .flatMap(({ status }) => (status?.findings.some(needsAttention) ? [status] : [])),
    ),
    ...load.heldOrDeferred().filter(({ remedy }) => remedy === 'Replace'),
    ...view.gpuNodesByRole.get('withUnnamed').map(({ metadata }) => ({ node: metadata.name })),
  ];
  const byNode = [...new Set(troubled.map(({ node }) => node))].map((node) => {
    const report = view.liveReport(node);
    const known = view.gpusOn(node);
    const gpus = [...known, ...unnamedGpus(report?.gpus ?? [], known)];
    return openFindingsOn(node, report?.findings ?? [], gpus, decisions);
  });
  return {
    openFindings: byNode.flatMap(({ openFindings }) => openFindings),
    replacements: byNode.flatMap(({ replacements }) => replacements),
  };
}
