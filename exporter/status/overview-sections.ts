import { listSome } from '../../model/text.ts';
import { controlTable } from './controls.ts';
import { age, gpuLink, limited, nodeLink, resourceLink, type Section } from './layout.ts';
import { lemonTable } from './lemon-sections.ts';
import type { Operation } from './operations.ts';
import type { Cause, GpuSummary, Overview } from './overview.ts';
import { requestTable } from './unmet-requests.ts';

const MOST_ROWS = 50;

export function overviewSections({
  at,
  trouble,
  operations,
  requests,
  controls,
  lemons,
  activeChecks,
  nodes,
}: Overview): Section[] {
  const nodesWithFindings = limited(
    nodes.filter(({ findings, isCordoned }) => isCordoned || findings.length > 0),
    MOST_ROWS,
    'nodes',
  );
  const sections = [
    { ...gpuTable(trouble, at), title: 'Held or not healthy' },
    operationTable(operations, at),
    requestTable(requests, at),
    {
      title: 'Nodes with findings',
      header: ['Node', 'Findings', 'Cordoned'],
      rows: nodesWithFindings.items.map(({ name, findings, isCordoned }) => [
        nodeLink(name),
        findings.join(', '),
        isCordoned ? 'by gpuwarden' : '',
      ]),
      note: nodesWithFindings.note,
    },
    lemonTable(lemons, MOST_ROWS),
    controlTable(controls),
    {
      title: 'Active checks',
      header: ['Check', 'State', 'Passed', 'Failed', 'Errors', 'Running', 'Waiting'],
      rows: activeChecks.map(({ name, state, passed, failed, errors, running, waiting }) =>
        [name, state, passed, failed, errors, running, waiting].map(String),
      ),
    },
  ];
  return sections.filter(({ rows }) => rows.length > 0);
}

export function gpuTable(gpus: GpuSummary[], at: string): Section {
  const { items, note } = limited(gpus, MOST_ROWS, 'GPUs');
  return {
    title: 'GPUs',
    header: ['GPU', 'Node', 'Health', 'Action', 'Reason', 'For', 'Pods', 'Why'],
    rows: items.map(({ uuid, node, health, pods, since, causes = [] }) => {
      const each = (describe: (cause: Cause) => string | undefined) =>
        [...new Set(causes.map(describe))].filter(Boolean).join('; ');
      return [
        ...[gpuLink(uuid), nodeLink(node), health, each(actionOf), each(({ reason }) => reason)],
        ...[age(since, at), listSome(pods, 2), each(({ message }) => message)],
      ];
    }),
    note,
  };
}

function actionOf({ action, deferredBy, deferredAction }: Cause): string | undefined {
  return deferredBy ? `${action ?? `would ${deferredAction}`} (${deferredBy})` : action;
}

export function operationTable(operations: Operation[], at: string): Section {
  const { items, note } = limited(operations, MOST_ROWS, 'operations');
  return {
    title: 'Operations in progress',
    header: ['Operation', 'Node', 'Of', 'Step', 'For', 'Doing, or blocked by'],
    rows: items.map(({ kind, node, uuid, resource, step = '', since, message }) => {
      const subject = uuid ? gpuLink(uuid) : resource && resourceLink(resource);
      return [kind, nodeLink(node), subject ?? '', step, age(since, at), message];
    }),
    note,
  };
}
