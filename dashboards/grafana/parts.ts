import * as common from '@grafana/grafana-foundation-sdk/common';
import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard';
import { DataqueryBuilder, PromQueryFormat } from '@grafana/grafana-foundation-sdk/prometheus';
import * as stat from '@grafana/grafana-foundation-sdk/stat';
import * as statetimeline from '@grafana/grafana-foundation-sdk/statetimeline';
import * as table from '@grafana/grafana-foundation-sdk/table';
import * as timeseries from '@grafana/grafana-foundation-sdk/timeseries';
import { riseFromZero, series } from '../promql.ts';

const TAG = 'gpuwarden';
const DATA_SOURCE = { type: 'prometheus', uid: '${datasource}' };

export const NODE_DASHBOARD = 'gpuwarden-node';

/** Each legend with its query. */
type Queries = Record<string, string>;

export interface Heading {
  title: string;
  description: string;
  unit: string;
  /** Of 24. */
  width?: number;
}

/** Each dashboard has the data source variable, and links to the others. */
export function newDashboard(uid: string, title: string, description: string) {
  const links = new dashboard.DashboardLinkBuilder('gpuwarden')
    .type(dashboard.DashboardLinkType.Dashboards)
    .tags([TAG])
    .includeVars(true)
    .keepTime(true);
  return new dashboard.DashboardBuilder(`gpuwarden / ${title}`)
    .uid(uid)
    .description(description)
    .tags([TAG])
    .time({ from: 'now-6h', to: 'now' })
    .refresh('1m')
    .tooltip(dashboard.DashboardCursorSync.Crosshair)
    .link(links)
    .withVariable(
      new dashboard.DatasourceVariableBuilder('datasource').label('Data source').type('prometheus'),
    );
}

export function labelVariable(name: string, title: string, selector: string) {
  return new dashboard.QueryVariableBuilder(name)
    .label(title)
    .datasource(DATA_SOURCE)
    .query(`label_values(${selector}, ${name})`)
    .refresh(dashboard.VariableRefresh.OnTimeRangeChanged)
    .sort(dashboard.VariableSort.AlphabeticalAsc);
}

export const count = (title: string, description: string): Heading => ({
  title,
  description,
  unit: 'short',
});

export const row = (title: string) => new dashboard.RowBuilder(title);

function targetsOf(queries: Queries) {
  return Object.entries(queries).map(([legend, expression], place) =>
    new DataqueryBuilder()
      .refId(String.fromCharCode(65 + place))
      .expr(expression)
      .legendFormat(legend)
      .range(),
  );
}

const instant = (expression: string) =>
  new DataqueryBuilder().refId('A').expr(expression).instant();

export function graph(heading: Heading, queries: Queries) {
  return lines(heading, queries).min(0).fillOpacity(10);
}

function lines({ title, description, unit, width = 12 }: Heading, queries: Queries) {
  return new timeseries.PanelBuilder()
    .title(title)
    .description(description)
    .datasource(DATA_SOURCE)
    .unit(unit)
    .span(width)
    .height(8)
    .legend(
      new common.VizLegendOptionsBuilder()
        .showLegend(true)
        .displayMode(common.LegendDisplayMode.List)
        .placement(common.LegendPlacement.Bottom),
    )
    .targets(targetsOf(queries));
}

/** For values close to each other, or below 0. */
export function comparison(heading: Heading, queries: Queries) {
  return lines(heading, queries).fillOpacity(0);
}

/** `badSide` says which side of 1 is red. Without it, the number has no colour. */
export function number(
  { title, description, unit, width = 4 }: Heading,
  expression: string,
  badSide?: 'above' | 'below',
) {
  const colours = { above: ['green', 'red'], below: ['red', 'green'], neither: ['text', 'text'] };
  const [low = '', high = ''] = colours[badSide ?? 'neither'];
  const steps = [
    { value: null, color: low },
    { value: 1, color: high },
  ];
  return new stat.PanelBuilder()
    .title(title)
    .description(description)
    .datasource(DATA_SOURCE)
    .unit(unit)
    .span(width)
    .height(4)
    .thresholds(
      new dashboard.ThresholdsConfigBuilder().mode(dashboard.ThresholdsMode.Absolute).steps(steps),
    )
    .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(['lastNotNull']))
    .withTarget(instant(expression));
}

/** One bar for each series, for as long as it existed. */
export function episodes(
  { title, description, width = 24 }: Omit<Heading, 'unit'>,
  queries: Queries,
) {
  return new statetimeline.PanelBuilder()
    .title(title)
    .description(description)
    .datasource(DATA_SOURCE)
    .unit('none')
    .span(width)
    .height(8)
    .showValue(common.VisibilityMode.Never)
    .colorScheme(new dashboard.FieldColorBuilder().mode(dashboard.FieldColorModeId.PaletteClassic))
    .legend(new common.VizLegendOptionsBuilder().showLegend(false))
    .targets(targetsOf(queries));
}

/** The query has to give the label `node`, which leads to that node's dashboard. */
export function listing(
  { title, description, unit, width = 24 }: Heading,
  valueName: string,
  expression: string,
) {
  const url = `/d/${NODE_DASHBOARD}?var-node=\${__data.fields.node}&\${datasource:queryparam}&\${__url_time_range}`;
  const options = { excludeByName: { Time: true }, renameByName: { Value: valueName } };
  return new table.PanelBuilder()
    .title(title)
    .description(description)
    .datasource(DATA_SOURCE)
    .span(width)
    .height(8)
    .withTarget(instant(expression).format(PromQueryFormat.Table))
    .withTransformation({ id: 'organize', options })
    .overrideByName(valueName, [{ id: 'unit', value: unit }])
    .overrideByName('node', [{ id: 'links', value: [{ title: 'Open the node', url }] }]);
}

export const rate = (name: string, ...matchers: string[]) =>
  `rate(${series(name, ...matchers)}[$__rate_interval])`;
/** For a counter that is there, at 0 or with the hardware's total, before anything happens. */
export const rise = (name: string, ...matchers: string[]) =>
  `increase(${series(name, ...matchers)}[$__rate_interval])`;

/** A new leader counts from 0 under new labels, and may have acted before its first scrape. */
export const leaderRise = (name: string, window = '$__rate_interval') =>
  riseFromZero(series(name), window, { witness: series('gpus', 'health="Healthy"'), labels: [] });
export const inRange = (name: string) => leaderRise(name, '$__range');

/** A code has no series until its first line. A new agent's first total may be the log's past. */
export const newXids = (...matchers: string[]) =>
  riseFromZero(series('gpu_xid_total', ...matchers), '$__rate_interval', {
    witness: series('gpu_info', ...matchers),
    labels: ['instance', 'uuid'],
  });

export function quantile(share: number, histogram: string, ...labels: string[]): string {
  return `histogram_quantile(${share}, sum by (${['le', ...labels].join(', ')}) (${leaderRise(`${histogram}_bucket`)}))`;
}

/** Since the leader started. These things happen too seldom for a rate to say much. */
export function mean(histogram: string, ...labels: string[]): string {
  const total = (part: string) =>
    `sum by (${labels.join(', ')}) (${series(`${histogram}_${part}`)})`;
  return `${total('sum')} / (${total('count')} > 0)`;
}
