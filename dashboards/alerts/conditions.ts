// The parts from which alerts are built. Each grouping keeps `cluster`, for a Prometheus that sees several.
import type { AlertName } from '../../model/runbooks.ts';
import { parseDuration, SECOND } from '../../model/time.ts';
import { alertSeries, series } from '../promql.ts';

export interface Alert {
  name: AlertName;
  /** Critical ones are meant to page. */
  severity: 'critical' | 'warning';
  expr: string;
  for: string;
  summary: string;
  description: string;
  /** The path below the status page's root with the details. */
  page?: string;
}

export const label = (name: string) => `{{ $labels.${name} }}`;
export const NODE_PAGE = `explain/node/${label('node')}`;
export const EXPLAIN_NODE = `Run \`gpuwarden explain ${label('node')}\`.`;

const withCluster = (labels: string[]) => ['cluster', ...labels].join(', ');

export function by(aggregation: string, labels: string[], ...lines: string[]): string {
  const body = lines.join('\n').replaceAll('\n', '\n  ');
  return `${aggregation} by (${withCluster(labels)}) (\n  ${body}\n)`;
}

/** Leaves out what another alert, or a silence, already speaks for. */
export function unless(labels: string[], expression: string): string {
  return `unless on (${withCluster(labels)}) ${expression}`;
}

/** From a stored start time, so that a restart of Prometheus or the controller does not begin it again. */
export function olderThan(duration: string, starts: string): string {
  return `time() - ${starts} > ${(parseDuration(duration) ?? NaN) / SECOND}`;
}

/** A query for the series of the alert's node, which is the first argument of its `printf`. */
function onNode(name: string, matchers: string, labels: string): string {
  const own = series(name, `node='%[1]s'`, `exported_node=''`, matchers);
  const exported = series(name, `exported_node='%[1]s'`, matchers);
  return `count by (${labels}) (${own} or ${exported})`;
}

/** For a description: the GPUs behind an alert about a node. */
export function uuidsOf(name: string, matchers: string): string {
  const query = onNode(name, matchers, 'uuid');
  return `{{ range printf "${query}" $labels.node | query }}{{ .Labels.uuid }} {{ end }}`;
}

/** The same for pods, which also share the alert's value of the label `alike`. */
export function podsOf(name: string, alike: string): string {
  const labels = 'namespace, exported_namespace, pod, exported_pod';
  return podsIn(onNode(name, `${alike}='%[2]s'`, labels), ['node', alike]);
}

/** The pods that a query gives. It is a `printf` format, which gets these labels of the alert. */
export function podsIn(query: string, labels: string[]): string {
  const values = labels.map((name) => `$labels.${name}`).join(' ');
  const own = (part: string) => `{{ or .Labels.exported_${part} .Labels.${part} }}`;
  return `{{ range printf "${query}" ${values} | query }}${own('namespace')}/${own('pod')} {{ end }}`;
}

export const LOST = alertSeries('fault_start_timestamp_seconds', 'health="Lost"');
export const NEEDS_REBOOT = alertSeries('reboot_request_start_timestamp_seconds', 'state="Open"');
export const AGENT_SILENT = alertSeries('agent_silent');
export const PAUSED = alertSeries('pause_start_timestamp_seconds');
export const FABRIC_DOWN = `${alertSeries('fabric_up')} == 0`;
export const POOL_WAIT = alertSeries('pool_wait_start_timestamp_seconds');
export const BRAKED = alertSeries(
  'deferral_start_timestamp_seconds',
  'cause=~"Budget|NodeBudget|EvictionRate"',
);
export const DRAIN_BLOCKED = alertSeries('eviction_blocked_start_timestamp_seconds');
export const heldFor = (reasons: string) =>
  alertSeries('hold_start_timestamp_seconds', `reason=~"${reasons}"`);

export const notSilenced = (...labels: string[]) => unless(labels, alertSeries('silenced'));
export const NOT_SILENCED_GPU = unless(
  ['uuid'],
  alertSeries('silenced', 'uuid!=""', 'reason=""', 'resource=""'),
);
export const NOT_SILENCED_NODE = unless(
  ['node'],
  alertSeries('silenced', 'uuid=""', 'reason=""', 'resource=""'),
);
