import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import type { ControlPlane } from './cluster/control-plane.ts';
import type { GpuwardenProcess } from './gpuwarden-process.ts';
import { LOOPBACK } from './processes/ports.ts';
import type { LabContext } from './lab-context.ts';

export interface ScrapeTargets {
  cluster: ControlPlane;
  controllers: GpuwardenProcess[];
  agents: Map<string, GpuwardenProcess>;
  /** The text of a rule file. */
  rules: string;
  /** As host:port. */
  alertmanager?: string;
}

/** Starts a real Prometheus that scrapes everything in the lab, and returns its URL. */
export async function startPrometheus(
  context: LabContext,
  { cluster, controllers, agents, rules, alertmanager }: ScrapeTargets,
): Promise<string> {
  const { folder, programs, supervisor, ports, signal } = context;
  const address = `${LOOPBACK}:${await ports.take()}`;
  const bothPorts = ({ metricsAddress, probeAddress }: GpuwardenProcess) => [
    metricsAddress,
    probeAddress,
  ];
  const kubernetesJob = (name: string, port: number) => ({
    job_name: name,
    scheme: 'https',
    scrape_interval: '15s',
    tls_config: { ca_file: cluster.certificate.certFile },
    authorization: name === 'kube-apiserver' ? { credentials: cluster.adminToken } : undefined,
    static_configs: [{ targets: [`${LOOPBACK}:${port}`] }],
  });
  const slowJob = (name: string, target: string) => ({
    job_name: name,
    scrape_interval: '15s',
    static_configs: [{ targets: [target] }],
  });
  const rulesFile = join(folder, 'alerts.yaml');
  await writeFile(rulesFile, rules);
  const config = {
    global: { scrape_interval: '1s', evaluation_interval: '1s' },
    rule_files: [rulesFile],
    alerting: alertmanager && {
      alertmanagers: [{ static_configs: [{ targets: [alertmanager] }] }],
    },
    scrape_configs: [
      {
        job_name: 'gpuwarden-controller',
        static_configs: [{ targets: controllers.flatMap(bothPorts) }],
      },
      {
        job_name: 'gpuwarden-agent',
        static_configs: [...agents].map(([node, agent]) => ({
          targets: bothPorts(agent),
          labels: { node },
        })),
      },
      kubernetesJob('kube-apiserver', cluster.ports.apiServer),
      kubernetesJob('kube-controller-manager', cluster.ports.controllerManager),
      kubernetesJob('kube-scheduler', cluster.ports.scheduler),
      slowJob('etcd', `${LOOPBACK}:${cluster.ports.etcd}`),
      slowJob('prometheus', address),
    ],
  };
  const configFile = join(folder, 'prometheus.yaml');
  await writeFile(configFile, stringify(config), { mode: 0o600 });

  const url = `http://${address}`;
  const prometheus = supervisor.start('prometheus', programs.prometheus, [
    `--config.file=${configFile}`,
    `--storage.tsdb.path=${join(folder, 'prometheus')}`,
    `--web.listen-address=${address}`,
    `--web.external-url=${url}`,
  ]);
  await prometheus.until('to be ready', async () => (await fetch(`${url}/-/ready`)).ok, signal);
  return url;
}

/** The value of the first series that a query gives. */
export async function queryPrometheus(url: string, query: string): Promise<number | undefined> {
  const response = await fetch(`${url}/api/v1/query?${new URLSearchParams({ query }).toString()}`);
  const { data } = (await response.json()) as { data: { result: { value: [number, string] }[] } };
  const [first] = data.result;
  return first && Number(first.value[1]);
}

export interface FiringAlert {
  labels: Record<string, string>;
  annotations: Record<string, string>;
}

export async function firingAlerts(url: string): Promise<FiringAlert[]> {
  const response = await fetch(`${url}/api/v1/alerts`);
  const { data } = (await response.json()) as {
    data: { alerts: (FiringAlert & { state: string })[] };
  };
  return data.alerts.filter(({ state }) => state === 'firing');
}
