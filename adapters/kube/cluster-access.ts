import { existsSync, readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { parse as parseYaml } from 'yaml';
import type { ClusterClock } from '../../model/clock.ts';
import { messageOf, UsageError } from '../../model/errors.ts';

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
/** To work them out reads files, which a burst of requests need not do each time. */
const OPTIONS_KEPT_MS = 1000;

/**
 * Finds the cluster and its credentials. Only this much of the Kubernetes client is used: its
 * typed models drop fields, and its informers and requests can hang or stop without notice.
 */
export class ClusterAccess {
  readonly server: string;
  /** Is set by this cluster's replies. */
  clock: ClusterClock | undefined;
  readonly #explicitPath: string | undefined;
  readonly #context: string | undefined;
  readonly #pool: http.Agent;
  #config: KubeConfig;
  #recent: { options: https.RequestOptions; at: number } | undefined;

  constructor(explicitPath?: string, context?: string) {
    this.#explicitPath = explicitPath;
    this.#config = loadConfig(explicitPath, context);
    this.#context = context;
    const server = this.#config.getCurrentCluster()?.server;
    if (!server) {
      throw new UsageError(
        'the kubeconfig has no current context; set one with `kubectl config use-context`',
      );
    }
    this.server = server.replace(/\/$/, '');
    this.#pool = new (server.startsWith('http:') ? http : https).Agent({
      keepAlive: true,
      timeout: 60_000,
    });
  }

  async requestOptions(): Promise<https.RequestOptions> {
    if (this.#recent && performance.now() - this.#recent.at < OPTIONS_KEPT_MS)
      return this.#recent.options;
    const options: https.RequestOptions = { headers: {} };
    await this.#config.applyToHTTPSOptions(options);
    // A token file often ends in a line break, which no header may hold.
    const headers = options.headers as Record<string, string>;
    if (headers.Authorization) headers.Authorization = headers.Authorization.trim();
    // The client's own agent is new on every call, and worth keeping only for a proxy.
    if (!this.#config.getCurrentCluster()?.proxyUrl) options.agent = this.#pool;
    this.#recent = { options, at: performance.now() };
    return options;
  }

  /** Picks up a token that was rotated since it was last read. */
  reload(): void {
    this.#recent = undefined;
    this.#config = loadConfig(this.#explicitPath, this.#context);
  }

  close(): void {
    this.#pool.destroy();
  }
}

export function ownNamespace(): string {
  const path = join(SERVICE_ACCOUNT, 'namespace');
  return existsSync(path) ? readFileSync(path, 'utf8').trim() : 'gpuwarden';
}

function loadConfig(explicitPath: string | undefined, context: string | undefined): KubeConfig {
  const searched = process.env.KUBECONFIG || join(homedir(), '.kube', 'config');
  const paths = explicitPath ? [explicitPath] : searched.split(delimiter).filter(existsSync);
  const config = new KubeConfig();
  if (paths.length > 0) {
    // As in kubectl, the first file to define a name wins.
    const files = paths.map(loadFile);
    config.loadFromOptions({
      clusters: files.flatMap((file) => file.clusters),
      users: files.flatMap((file) => file.users),
      contexts: files.flatMap((file) => file.contexts),
      currentContext: files.find((file) => file.currentContext)?.currentContext ?? '',
    });
  } else if (existsSync(join(SERVICE_ACCOUNT, 'token'))) {
    config.loadFromCluster();
  } else {
    throw new UsageError(
      `no cluster found: ${searched} does not exist and this is not a pod; set KUBECONFIG or --kubeconfig`,
    );
  }
  if (context === undefined) return config;
  const known = config.contexts.map(({ name }) => name);
  if (!known.includes(context))
    throw new UsageError(`the kubeconfig has no context "${context}"; it has: ${known.join(', ')}`);
  config.setCurrentContext(context);
  return config;
}

function loadFile(path: string): KubeConfig {
  const config = new KubeConfig();
  try {
    config.loadFromFile(path);
    config.users = withTokenFiles(config.users, path);
  } catch (error) {
    // A YAML error goes on to quote the file, which holds credentials.
    const [problem] = messageOf(error).split('\n');
    throw new UsageError(`cannot read the kubeconfig ${path}: ${problem}`);
  }
  return config;
}

// The client ignores kubectl's `tokenFile`, but has a provider that rereads such a file.
function withTokenFiles(users: KubeConfig['users'], path: string): KubeConfig['users'] {
  const written = parseYaml(readFileSync(path, 'utf8')) as {
    users?: { name: string; user?: { tokenFile?: string } }[];
  };
  return users.map((user) => {
    const tokenFile = written.users?.find(({ name }) => name === user.name)?.user?.tokenFile;
    if (!tokenFile) return user;
    const config = { tokenFile: resolve(dirname(path), tokenFile) };
    return { ...user, token: undefined, authProvider: { name: 'tokenFile', config } };
  });
}
