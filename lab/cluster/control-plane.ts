import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { KubeClient } from '../../adapters/kube/client.ts';
import { ClusterAccess } from '../../adapters/kube/cluster-access.ts';
import { Transport } from '../../adapters/kube/transport.ts';
import { loopbackCertificate, type Certificate } from '../certificate.ts';
import { LOOPBACK } from '../processes/ports.ts';
import type { LabProcess } from '../processes/supervisor.ts';
import type { LabContext } from '../lab-context.ts';
import { requestToken, tokenOnNode } from './account-tokens.ts';

type PortName = 'etcd' | 'etcdPeer' | 'apiServer' | 'controllerManager' | 'scheduler';

interface TaintSwitches {
  serveTaintRules?: boolean;
  taintGate?: boolean;
}

export interface PlaneOptions {
  /** For a real kubelet: the address at which its pods expect the API server. They then get tokens. */
  podAddress?: string;
  /** For a reader of etcd itself: built-in kinds are then stored as JSON too. */
  storesJson?: boolean;
}

/** A real etcd, API server, controller manager and scheduler, on loopback. */
export class ControlPlane {
  readonly certificate: Certificate;
  readonly ports: Record<PortName, number>;
  readonly adminToken: string;
  readonly kubeconfig: string;
  readonly client: KubeClient;
  /** These lack the gate for binding conditions, from their next start on. */
  withoutBindingGate: PortName[] = [];
  /** Until its API server is stopped. The next one may have other gates. */
  hasFirstApiServer = true;
  readonly #context: LabContext;
  readonly #access: ClusterAccess;
  #apiServer: LabProcess | undefined;
  #hasRealPods = false;
  #storesJson = false;
  #controllers: LabProcess[] = [];

  static async start(
    context: LabContext,
    { podAddress, storesJson = false }: PlaneOptions = {},
  ): Promise<ControlPlane> {
    const { folder, ports } = context;
    const certificate = await loopbackCertificate(folder, 'kubernetes', podAddress);
    const adminToken = randomBytes(24).toString('hex');
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    await writeFile(join(folder, 'tokens.csv'), `${adminToken},admin,admin,system:masters\n`, {
      mode: 0o600,
    });
    await writeFile(
      join(folder, 'accounts.key'),
      privateKey.export({ type: 'sec1', format: 'pem' }),
      { mode: 0o600 },
    );

    const taken = {
      etcd: await ports.take(),
      etcdPeer: await ports.take(),
      apiServer: await ports.take(),
      controllerManager: await ports.take(),
      scheduler: await ports.take(),
    };
    const server = `https://${LOOPBACK}:${taken.apiServer}`;
    await writeKubeconfig(join(folder, 'kubeconfig'), {
      server,
      caFile: certificate.certFile,
      token: adminToken,
    });
    const plane = new ControlPlane(context, certificate, taken, adminToken);
    plane.#hasRealPods = podAddress !== undefined;
    plane.#storesJson = storesJson;
    plane.#startEtcd();
    await plane.startApiServer();
    plane.startControllers();
    return plane;
  }

  private constructor(
    context: LabContext,
    certificate: Certificate,
    ports: Record<PortName, number>,
    adminToken: string,
  ) {
    this.#context = context;
    this.certificate = certificate;
    this.ports = ports;
    this.adminToken = adminToken;
    this.kubeconfig = join(context.folder, 'kubeconfig');
    this.#access = new ClusterAccess(this.kubeconfig);
    this.client = new KubeClient(new Transport(this.#access));
    context.signal.addEventListener('abort', () => this.#access.close());
  }

  get server(): string {
    return this.#access.server;
  }

  /** A client that writes nothing more once the signal aborts. */
  clientUntil(signal: AbortSignal): KubeClient {
    const access = new ClusterAccess(this.kubeconfig);
    signal.addEventListener('abort', () => access.close());
    return new KubeClient(new Transport(access, () => signal.throwIfAborted()));
  }

  async startApiServer({ serveTaintRules = true, taintGate = true } = {}): Promise<void> {
    const { folder, programs, supervisor, signal } = this.#context;
    const accountsKey = join(folder, 'accounts.key');
    this.#apiServer = supervisor.start('kube-apiserver', programs['kube-apiserver'], [
      ...this.#serving(this.ports.apiServer, taintGate),
      `--etcd-servers=http://${LOOPBACK}:${this.ports.etcd}`,
      `--advertise-address=${LOOPBACK}`,
      '--endpoint-reconciler-type=none',
      '--enable-priority-and-fairness=false',
      '--service-cluster-ip-range=10.96.0.0/24',
      `--token-auth-file=${join(folder, 'tokens.csv')}`,
      '--authorization-mode=RBAC',
      '--service-account-issuer=https://kubernetes.default.svc',
      `--service-account-key-file=${accountsKey}`,
      `--service-account-signing-key-file=${accountsKey}`,
      // No simulated kubelet will ever lift a new node's not-ready taint, or mount a pod's token.
      `--disable-admission-plugins=TaintNodesByCondition${this.#hasRealPods ? '' : ',ServiceAccount'}`,
      // As on OpenShift.
      '--enable-admission-plugins=OwnerReferencesPermissionEnforcement',
      '--allow-privileged',
      ...(this.#storesJson ? ['--storage-media-type=application/json'] : []),
      `--runtime-config=resource.k8s.io/v1alpha3=${serveTaintRules}`,
    ]);
    const isReady = async () =>
      (await this.client.transport.open({ method: 'GET', path: '/readyz' })).resume();
    await this.#apiServer.until('to be ready', isReady, signal);
  }

  async stopApiServer(): Promise<void> {
    this.hasFirstApiServer = false;
    await this.#apiServer?.stop();
  }

  /** The controller manager and the scheduler. */
  async stopControllers(): Promise<void> {
    await Promise.all(this.#controllers.map((controller) => controller.stop()));
  }

  /** As an upgrade or a downgrade does, which can change the gates. */
  async restart({ serveTaintRules = true, taintGate = serveTaintRules }: TaintSwitches = {}) {
    await this.stopControllers();
    await this.stopApiServer();
    await this.startApiServer({ serveTaintRules, taintGate });
    this.startControllers(taintGate);
  }

  /** A kubeconfig with no more than a service account's rights, as a pod on `node` would have them. */
  async kubeconfigFor(
    namespace: string,
    name: string,
    { server = this.server, node }: { server?: string; node?: string } = {},
  ): Promise<string> {
    const { folder } = this.#context;
    const account = { namespace, name };
    const token = await (node
      ? tokenOnNode(this.client, account, node, join(folder, 'accounts.key'))
      : requestToken(this.client, account));
    const path = join(folder, ['kubeconfig', name, node, new URL(server).port].join('-'));
    await writeKubeconfig(path, { server, caFile: this.certificate.certFile, token });
    return path;
  }

  #serving(port: number, taintGate = true): string[] {
    const { certFile, keyFile } = this.certificate;
    const bindingGate = this.withoutBindingGate.every((name) => this.ports[name] !== port);
    return [
      `--feature-gates=DRADeviceTaints=${taintGate},DRAExtendedResource=true,DRADeviceBindingConditions=${bindingGate}`,
      `--bind-address=${LOOPBACK}`,
      `--secure-port=${port}`,
      `--tls-cert-file=${certFile}`,
      `--tls-private-key-file=${keyFile}`,
    ];
  }

  #startEtcd(): void {
    const { folder, programs, supervisor } = this.#context;
    const clients = `http://${LOOPBACK}:${this.ports.etcd}`;
    const peers = `http://${LOOPBACK}:${this.ports.etcdPeer}`;
    const args = [
      `--data-dir=${join(folder, 'etcd')}`,
      `--listen-client-urls=${clients}`,
      `--advertise-client-urls=${clients}`,
      `--listen-peer-urls=${peers}`,
      `--initial-advertise-peer-urls=${peers}`,
      `--initial-cluster=default=${peers}`,
      '--unsafe-no-fsync',
    ];
    // etcd 3.4 refuses to start on arm64 without this.
    const env = process.arch === 'arm64' ? { ETCD_UNSUPPORTED_ARCH: 'arm64' } : undefined;
    supervisor.start('etcd', programs.etcd, args, { env });
  }

  startControllers(taintGate = true): void {
    const { programs, supervisor } = this.#context;
    const common = [
      `--kubeconfig=${this.kubeconfig}`,
      '--leader-elect=false',
      '--authorization-always-allow-paths=/healthz,/metrics',
    ];
    const manager = supervisor.start(
      'kube-controller-manager',
      programs['kube-controller-manager'],
      [
        ...this.#serving(this.ports.controllerManager, taintGate),
        ...common,
        `--root-ca-file=${this.certificate.certFile}`,
        '--kube-api-qps=200',
        '--kube-api-burst=400',
        // Only those that matter here. The node lifecycle controller would evict from nodes without a kubelet.
        '--controllers=resourceclaim-controller,device-taint-eviction-controller,garbage-collector-controller,' +
          'daemonset-controller,deployment-controller,replicaset-controller,job-controller,disruption-controller,' +
          'namespace-controller,pod-garbage-collector-controller,clusterrole-aggregation-controller' +
          (this.#hasRealPods
            ? ',serviceaccount-controller,root-ca-certificate-publisher-controller'
            : ''),
      ],
    );
    const scheduler = supervisor.start('kube-scheduler', programs['kube-scheduler'], [
      ...this.#serving(this.ports.scheduler, taintGate),
      ...common,
    ]);
    this.#controllers = [manager, scheduler];
  }
}

async function writeKubeconfig(
  path: string,
  { server, caFile, token }: Record<'server' | 'caFile' | 'token', string>,
): Promise<void> {
  const name = 'gpuwarden-lab';
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name, cluster: { server, 'certificate-authority': caFile } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    'current-context': name,
  };
  await writeFile(path, stringify(config), { mode: 0o600 });
}
