import { stringify } from 'yaml';
import type { Alert } from './alerts/conditions.ts';
import { fabricAlerts, type AlertDelay } from './alerts/fabric-alerts.ts';
import { COMMON_CAUSE_RULE, FINDING_ALERTS } from './alerts/finding-alerts.ts';
import { GPU_ALERTS } from './alerts/gpu-alerts.ts';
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
    'gpuwarden-fabric': fabricAlerts(detachDelay),
    'gpuwarden-service': SERVICE_ALERTS,
  };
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
      runbook_url: `${statusUrl}/runbooks/${name}`,
    },
  });
  const groups = Object.entries(alertGroups(options)).map(([name, alerts]) => ({
    name,
    rules: [...(alerts === FINDING_ALERTS ? [COMMON_CAUSE_RULE] : []), ...alerts.map(ruleOf)],
  }));
  return `# Printed by \`gpuwarden alerts\`.\n${stringify({ groups }, { lineWidth: 0 })}`;
}
