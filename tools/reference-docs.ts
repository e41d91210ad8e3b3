import { AGENT_METRICS } from '../exporter/agent-metrics.ts';
import { dcgmMetrics } from '../exporter/dcgm-metrics.ts';
import { CONTROLLER_METRICS } from '../exporter/controller-metrics.ts';
import { fullName, typeOf } from '../exporter/metric.ts';
import { PROCESS_METRICS } from '../exporter/process-metrics.ts';
import { SLURM_METRICS } from '../exporter/slurm-metrics.ts';
import { STANDALONE_METRICS } from '../exporter/standalone-metrics.ts';
import { CHECK_CATALOG } from '../checks/catalog.ts';
import { HOLD_ONLY_REASONS, POLICY_TABLE } from '../model/reasons.ts';
import { AGENT_ONLY_SETTINGS, HOST_SETTINGS } from '../model/settings/agent-settings.ts';
import { EXPECTATION_SETTINGS, TREND_SETTINGS } from '../model/settings/check-settings.ts';
import {
  CONTROLLER_ONLY_SETTINGS,
  flagName,
  NODE_SETTINGS,
  PER_NODE_SETTINGS,
  SERVICE_SETTINGS,
  type Definitions,
} from '../model/settings/definitions.ts';
import { FABRIC_SETTINGS } from '../model/settings/fabric-settings.ts';
import { STANDALONE_SETTINGS } from '../model/settings/standalone-settings.ts';
import { XIDS_BY_REASON } from '../model/xid-catalog.ts';
import { LIMIT_ROWS } from './limit-docs.ts';
import { code, GENERATED, table } from './markdown.ts';
import { RESOURCE_SECTIONS } from './resource-docs.ts';
import { RUNBOOK_ENTRIES } from './runbook-docs.ts';

function settingsTable(definitions: Definitions): string {
  const rows = Object.entries(definitions).map(([key, { type, fallback, help, alias }]) => [
    code(flagName(key)),
    type.placeholder ?? 'true|false',
    code(fallback),
    alias ? `${help}. Also ${code(alias)}` : help,
  ]);
  return table(['Flag', 'Value', 'Default', 'Meaning'], rows);
}

function metricsTable(metrics: { name: string; help: string; labels?: string[] }[]): string {
  const rows = metrics.map((metric) => [
    code(fullName(metric)),
    typeOf(metric),
    (metric.labels ?? []).map(code).join(', '),
    metric.help,
  ]);
  return table(['Metric', 'Type', 'Labels', 'Meaning'], rows);
}

const SETTINGS = `${GENERATED}

# Settings

A setting comes from its flag, else its variable, else the YAML file of \`--config\` (or \`GPUWARDEN_CONFIG\`), else its default. The flag \`--leftover-grace\` is the variable \`GPUWARDEN_LEFTOVER_GRACE\` and the key \`leftoverGrace\`. One file can serve every command. It is read as UTF-8, or as UTF-16 if it has a byte-order mark. A bad value or an unknown key stops the program with exit code 2.

The manual's examples show that file. **With the chart, put the keys under \`settings:\`** in its values. The chart has [values of its own](../guides/install.md#values) for the mode, the image, the namespaces and the fabric's Secrets.

\`\`\`yaml
mode: observe
leftoverGrace: 5m
resetting: pool=batch,!canary
policy:
  xids:
    109: Observe
\`\`\`

Durations need a unit: \`500ms\`, \`30s\`, \`1h30m\`, \`7d\`.

## Node selectors

A set of nodes is \`all\`, \`none\`, or a selector in one of Kubernetes' spellings. A node has to meet all its terms, so \`{}\` is every node.

| Spelling | Example |
| --- | --- |
| Text, as for \`kubectl -l\` | \`pool in (a,b),zone!=east,!canary\` |
| A map of labels, in a file | \`{ pool: a }\` |
| \`matchLabels\` and \`matchExpressions\`, in a file | \`{ matchExpressions: [{ key: pool, operator: NotIn, values: [a, b] }] }\` |

The operators are \`In\`, \`NotIn\`, \`Exists\`, \`DoesNotExist\`, \`Gt\` and \`Lt\`.

## Per node

\`nodeOverrides\` gives some nodes other values. An entry has \`nodeNames\`, \`nodeSelector\` or both, and its \`settings\` replace whole values, even those of a flag. An entry with names wins over one without, and a later one over an earlier. A change of label takes effect without a restart.

\`\`\`yaml
expectedGpus: 8
nodeOverrides:
  - nodeSelector: pool=inference
    settings:
      expectedGpus: 4
      policy: { reasons: { PcieLinkNarrow: Taint } }
  - nodeNames: [gpu-17]
    settings: { expectedPcieWidth: 8 }
\`\`\`

These can be overridden: ${Object.keys(PER_NODE_SETTINGS).map(code).join(', ')}. The controller reads \`mode\` and those after it, so give it the same entries as the agents. \`check\` knows no labels, and takes the node's name from \`--node\` or the host name.

## Agent and controller

${settingsTable({ ...SERVICE_SETTINGS, ...NODE_SETTINGS })}

## Agent and \`check\`

${settingsTable({ ...HOST_SETTINGS, ...EXPECTATION_SETTINGS })}

## Agent

${settingsTable({ ...AGENT_ONLY_SETTINGS, ...TREND_SETTINGS })}

## Standalone agent

With Slurm it also takes \`--profile\`, \`--recovery-time\`, \`--policy\`, \`--repeat-faults\` and \`--repeat-window\`.

${settingsTable(STANDALONE_SETTINGS)}

## Controller

${settingsTable(CONTROLLER_ONLY_SETTINGS)}

## Controller, with a fabric

${settingsTable(FABRIC_SETTINGS)}
`;

const METRICS = `${GENERATED}

# Metrics

A scrape reads only what is already in memory. A value that could not be read has no series. A lost GPU keeps its health series, and a detached one drops all of them.

## Agent, on the metrics port

Add a \`node\` label when scraping, and keep the workload's \`pod\` and \`namespace\` with \`honor_labels\`. A reading has those two while exactly one pod has the GPU.

${metricsTable(AGENT_METRICS)}

## Agent with \`--dcgm-metrics\`, on the metrics port

[Replace dcgm-exporter](../guides/from-dcgm-exporter.md) has their labels, and what is missing.

${table(
  ['Metric', 'Type', 'Meaning'],
  dcgmMetrics('').map((metric) => [code(fullName(metric)), typeOf(metric), metric.help]),
)}

## Standalone agent, on the metrics port

${metricsTable(STANDALONE_METRICS)}

## Standalone agent with Slurm, on the metrics port

${metricsTable(SLURM_METRICS)}

## Controller, on the metrics port

Only the leader exports these, and it has no series for a healthy GPU.

${metricsTable(CONTROLLER_METRICS)}

## Both, on the probe port

Node's usual \`process_*\` and \`nodejs_*\` metrics are there too. The event loop's lag is sampled twice a second, so a shorter stall can go unseen.

${metricsTable(PROCESS_METRICS)}
`;

const findingRows = Object.entries(POLICY_TABLE).map(([reason, row]) => [
  code(reason),
  row.health,
  row.remedy,
  row.holdsInTraining ? `${row.action}; Taint in training` : row.action,
  row.meaning,
  row.nextStep,
]);
const checkRows = Object.entries(CHECK_CATALOG).map(([name, { group = name, reads, reasons }]) => [
  code(name),
  code(group),
  reads,
  reasons.map(code).join(', '),
]);
const holdRows = Object.entries(HOLD_ONLY_REASONS).map(([reason, meaning]) => [
  code(reason),
  meaning,
]);
const xidRows = Object.entries(XIDS_BY_REASON).map(([reason, codes]) => [
  code(reason),
  codes.toSorted((a, b) => a - b).join(', '),
]);

const REASONS = `${GENERATED}

# Reasons

## Checks

[Checks](checks.md) says how each one judges.

${table(['Check', 'In a finding', 'Reads', 'Reasons'], checkRows)}

## Findings

The action is the default; [policy](policy.md) says what actions do and how to override them. "In training" is under the [training profile](../guides/training.md).

${table(['Reason', 'Health', 'Remedy', 'Action', 'Meaning', 'Next step'], findingRows)}

## Other holds

${table(['Reason', 'Meaning'], holdRows)}

## Xid codes

Any other code is an \`XidWarning\`. Some lines [say more than their code](kernel-log.md#xids).

${table(['Reason', 'Codes'], xidRows)}
`;

const RESOURCES = `${GENERATED}

# Resources

All are cluster-scoped. \`kubectl explain gpus.status\` and the like print the same descriptions.

gpuwarden writes every \`status\`, and the \`spec\` of a \`GpuNode\` and of a \`GpuIncident\`. [Concepts](../concepts.md#words) explains the words, and [Reasons](reasons.md) lists the values of \`reason\`. A \`Time\` is in RFC 3339 format. A required field is required only where its parent is present.

${RESOURCE_SECTIONS}
`;

const RUNBOOKS = `${GENERATED}

# Runbooks

One for each [alert](guides/observability.md#alerts). The status page serves the same text.

${RUNBOOK_ENTRIES}
`;

const LIMITS = `${GENERATED}

# Limits

Each is far above what real use brings. Past one, agents and the controller keep running. With \`UnrecognisedInput\`, \`gpuwarden check\` exits with 3, or with 1 if what it did read shows a fault. The settings file and the state file are measured in bytes. Other files, lines and values are measured in characters.

${table(['Limit', 'Value', 'Past it'], LIMIT_ROWS)}
`;

/** The pages of docs/ that follow from the code, by path. */
export const REFERENCE_DOCS = {
  'docs/reference/settings.md': SETTINGS,
  'docs/reference/resources.md': RESOURCES,
  'docs/reference/metrics.md': METRICS,
  'docs/reference/reasons.md': REASONS,
  'docs/runbooks.md': RUNBOOKS,
  'docs/reference/limits.md': LIMITS,
};
