import type { Dashboard } from '@grafana/grafana-foundation-sdk/dashboard';
import { FABRIC } from './grafana/fabric.ts';
import { FLEET } from './grafana/fleet.ts';
import { NODE } from './grafana/node.ts';
import { SERVICE } from './grafana/service.ts';
import { alertRulesFile } from './rules-file.ts';

/** Grafana tells panels apart by an id, which the builders leave out. */
function asJson(dashboard: Dashboard): string {
  const panels = dashboard.panels?.map((panel, place) => ({ ...panel, id: place + 1 }));
  // The builder's default hides the links in a menu.
  const links = dashboard.links?.map((link) => ({ ...link, placement: undefined }));
  return `${JSON.stringify({ ...dashboard, links, panels }, null, 2)}\n`;
}

/** By path. They are committed, so that they can be used without a build. */
export const DASHBOARD_FILES = {
  'dashboards/alerts.yaml': alertRulesFile(),
  'dashboards/grafana/fleet.json': asJson(FLEET.build()),
  'dashboards/grafana/node.json': asJson(NODE.build()),
  'dashboards/grafana/fabric.json': asJson(FABRIC.build()),
  'dashboards/grafana/service.json': asJson(SERVICE.build()),
};
