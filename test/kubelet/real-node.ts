// A real kubelet with containerd. It needs the network, mount and PID namespaces that run.ts makes.
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { execa } from 'execa';
import protobuf from 'protobufjs';
import { onTestFinished } from 'vitest';
import { serveGrpc } from '../../lab/cluster/grpc-server.ts';
import { KUBELET } from '../../lab/packages.ts';
import { provide } from '../../lab/programs.ts';
import { BASE_IMAGE } from './images.ts';

/** A name that the API server can resolve, for logs and exec. */
export const NODE = 'localhost';
export const API_SERVICE = '10.96.0.1';
const NODE_ADDRESS = '10.200.0.1';
const RUNTIME = '/run/containerd/containerd.sock';

/** The kubelet would set these for the whole machine. It gets files to write to instead. */
const SYSCTLS = [
  'vm/overcommit_memory',
  'vm/panic_on_oom',
  'kernel/panic',
  'kernel/panic_on_oops',
  'kernel/keys/root_maxkeys',
  'kernel/keys/root_maxbytes',
];

export async function startRealNode({ context, cluster }) {
  const images = process.env.GPUWARDEN_IMAGES;
  if (!images) throw new Error('run this with `npm run test:kubelet`');
  const { folder, supervisor } = context;
  const write = (name, text) => {
    writeFileSync(join(folder, name), text);
    return join(folder, name);
  };
  for (const path of ['/run', '/var/lib', '/var/log'])
    await execa('mount', ['-t', 'tmpfs', 'tmpfs', path]);
  for (const name of SYSCTLS)
    await execa('mount', ['--bind', write(name.replaceAll('/', '.'), '0'), `/proc/sys/${name}`]);
  await execa('mount', ['--make-rshared', '/']);
  await connectNetwork(cluster.ports.apiServer);

  mkdirSync(join(folder, 'cni'));
  const ipam = { type: 'host-local', subnet: '10.244.0.0/24', routes: [{ dst: '0.0.0.0/0' }] };
  write('cni/pods.conf', JSON.stringify({ cniVersion: '0.4.0', name: 'pods', type: 'ptp', ipam }));
  const containerd = supervisor.start('containerd', 'containerd', [
    `--config=${write('containerd.toml', containerdConfig(folder))}`,
  ]);
  await containerd.until('to answer', () => execa('ctr', ['version']));
  for (const image of ['base', 'gpuwarden'])
    await execa('ctr', ['--namespace=k8s.io', 'images', 'import', `${images}/${image}.tar`]);

  const { kubelet } = await provide(KUBELET, { env: process.env, say: console.log });
  supervisor.start('kubelet', kubelet, [
    `--config=${write('kubelet.json', JSON.stringify(KUBELET_CONFIG))}`,
    `--kubeconfig=${cluster.kubeconfig}`,
    `--hostname-override=${NODE}`,
    `--node-ip=${NODE_ADDRESS}`,
  ]);
  await serveDraPlugin();
}

/** Plays kube-proxy for the one Service that pods need. */
async function connectNetwork(apiPort) {
  for (const address of [API_SERVICE, NODE_ADDRESS])
    await execa('ip', ['address', 'add', `${address}/32`, 'dev', 'lo']);
  const proxy = createServer((pod) => {
    const api = connect(apiPort, '127.0.0.1');
    for (const socket of [pod, api])
      socket.on('error', () => [pod, api].forEach((end) => end.destroy()));
    pod.pipe(api).pipe(pod);
  });
  await once(proxy.listen(443, API_SERVICE), 'listening');
  onTestFinished(() => void proxy.close());
}

const containerdConfig = (folder) => `
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${BASE_IMAGE}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = "${folder}/cni" }
`;

const KUBELET_CONFIG = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  containerRuntimeEndpoint: `unix://${RUNTIME}`,
  address: '127.0.0.1',
  authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
  authorization: { mode: 'AlwaysAllow' },
  cgroupsPerQOS: false,
  enforceNodeAllocatable: [],
  failSwapOn: false,
  makeIPTablesUtilChains: false,
  evictionHard: { 'memory.available': '1Mi' },
  imageGCHighThresholdPercent: 100,
  volumePluginDir: '/var/lib/kubelet/volume-plugins',
  resolvConf: '',
};

const { root: messages } = protobuf.parse(`
  syntax = "proto3";
  message Empty {}
  message Info { string type = 1; string name = 2; string endpoint = 3; repeated string versions = 4; }
  message Claim { string namespace = 1; string uid = 2; string name = 3; }
  message Request { repeated Claim claims = 1; }
  message Reply { map<string, Empty> claims = 1; }
`);

/** The kubelet's side of a DRA driver. It prepares every claim, and gives the container nothing. */
async function serveDraPlugin() {
  const [empty, info, request, reply] = ['Empty', 'Info', 'Request', 'Reply'].map((name) =>
    messages.lookupType(name),
  );
  const identity = { type: 'DRAPlugin', name: 'gpu.nvidia.com', versions: ['v1.DRAPlugin'] };
  const agree = ({ claims }) => ({
    claims: Object.fromEntries(claims.map(({ uid }) => [uid, {}])),
  });
  const server = await serveGrpc('/var/lib/kubelet/plugins_registry/gpu.sock', [
    { path: '/pluginregistration.Registration/GetInfo', reply: info, answer: () => identity },
    {
      path: '/pluginregistration.Registration/NotifyRegistrationStatus',
      reply: empty,
      answer: () => ({}),
    },
    ...['NodePrepareResources', 'NodeUnprepareResources'].map((method) => ({
      path: `/k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin/${method}`,
      ...{ request, reply, answer: agree },
    })),
  ]);
  onTestFinished(() => server.forceShutdown());
}
