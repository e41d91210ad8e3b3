import { stringify } from 'yaml';
import { placeholdersIn } from '../model/placeholders.ts';
import { RUNBOOKS, type AlertName } from '../model/runbooks.ts';
import { label, type Alert } from './alerts/conditions.ts';
import { fabricAlerts, type AlertDelay } from './alerts/fabric-alerts.ts';
import { COMMON_CAUSE_RULE, FINDING_ALERTS } from './alerts/finding-alerts.ts';
import { GPU_ALERTS } from './alerts/gpu-alerts.ts';
import { LEMON_ALERTS } from './alerts/lemon-alerts.ts';
import { ON_DEMAND_ALERTS } from './alerts/on-demand-alerts.ts';
import { SERVICE_ALERTS } from './alerts/service-alerts.ts';

/** Where `kubectl port-forward` to the controller's metrics port puts it. */
const FORWARDED = 'http://localhost:8080';

export interface RuleOptions {
  statusUrl?: string;
  /** Nobody would sit through the usual in the demo. */
  detachDelay?: AlertDelay;
}

export function alertGroups({ detachDelay }: RuleOptions = {}): Record<string, Alert[]> {
  return {
    'gpuwarden-findings': FINDING_ALERTS,
    'gpuwarden-gpus': GPU_ALERTS,
    'gpuwarden-lemons': LEMON_ALERTS,
    'gpuwarden-fabric': fabricAlerts(detachDelay),
    'gpuwarden-on-demand': ON_DEMAND_ALERTS,
    'gpuwarden-service': SERVICE_ALERTS,
  };
}

/** The labels that a runbook's commands need. The description has `gpuwarden explain` already. */
function namesFor(name: AlertName, expr: string): string {
  const { diagnosis, mitigation } = RUNBOOKS[name];
  const commands = (diagnosis + mitigation).replace(/`gpuwarden explain \w+`/g, '');
  if (placeholdersIn(commands).length === 0) return '';
  const labels = / by \(([^)]*)\)/.exec(expr)?.[1]?.split(', ') ?? [];
  const known = placeholdersIn(diagnosis + mitigation).filter((word) => labels.includes(word));
  return known.length > 0 ? `?${known.map((word) => `${word}=${label(word)}`).join('&')}` : '';
}

/** A rule file for Prometheus, which is also the `spec` of a PrometheusRule. */
export function alertRulesFile(options: RuleOptions = {}): string {
  const { statusUrl = FORWARDED } = options;
  const ruleOf = ({ name, severity, summary, description, page, ...condition }: Alert) => ({
    alert: name,
    ...condition,
    labels: { severity },
    annotations: {
      summary,
      description,
      status_url: page === undefined ? undefined : `${statusUrl}/${page}`,
      runbook_url: `${statusUrl}/runbooks/${name}${namesFor(name, condition.expr)}`,
    },
  });
  const groups = Object.entries(alertGroups(options)).map(([name, alerts]) => ({
    name,
    rules: [...(alerts === FINDING_ALERTS ? [COMMON_CAUSE_RULE] : []), ...alerts.map(ruleOf)],
  }));
  return `# Printed by \`gpuwarden alerts\`.\n${stringify({ groups }, { lineWidth: 0 })}`;
}
