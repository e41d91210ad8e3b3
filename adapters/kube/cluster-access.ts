import { existsSync, readFileSync } from 'node:fs';
import type http from 'node:http';
import type https from 'node:https';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { parse as parseYaml } from 'yaml';
import type { ClusterClock } from '../../model/clock.ts';
import { messageOf, UsageError } from '../../model/errors.ts';
import { PluginCredential, pluginSchema, type Plugin } from './exec-plugin.ts';
import { connectionPool, parseProxy, proxyFromEnvironment } from './proxy.ts';

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
/** To work them out reads files, which a burst of requests need not do each time. */
const OPTIONS_KEPT_MS = 1000;
const PLUGIN_EXTENSION = 'client.authentication.k8s.io/exec';

type User = KubeConfig['users'][number] & { plugin?: unknown };

/** What the client does not read of a kubeconfig. */
interface Written {
  users?: { name: string; user?: { tokenFile?: string } }[];
  clusters?: { name: string; cluster?: { extensions?: { name: string; extension: unknown }[] } }[];
}

/**
 * Finds the cluster and its credentials. Only this much of the Kubernetes client is used: its
 * typed models drop fields, and its informers and requests can hang or stop without notice.
 */
export class ClusterAccess {
  readonly server: string;
  /** Without its login. */
  readonly proxy: string | undefined;
  /** Is set by this cluster's replies. */
  clock: ClusterClock | undefined;
  readonly #explicitPath: string | undefined;
  readonly #context: string | undefined;
  readonly #pool: http.Agent;
  readonly #credential = new PluginCredential();
  #config: KubeConfig;
  #recent: { options: https.RequestOptions; at: number } | undefined;

  constructor(explicitPath?: string, context?: string) {
    this.#explicitPath = explicitPath;
    this.#config = loadConfig(explicitPath, context);
    this.#context = context;
    const { server, proxyUrl } = this.#config.getCurrentCluster() ?? {};
    if (!server) {
      throw new UsageError(
        'the kubeconfig has no current context; set one with `kubectl config use-context`',
      );
    }
    this.server = server.replace(/\/$/, '');
    if (!URL.canParse(server))
      throw new UsageError(`the kubeconfig's server is "${server}"; allowed: https://HOST[:PORT]`);
    const url = new URL(server);
    // A proxy that is injected into every pod is not meant for the pod's own cluster.
    const env = kubeconfigPaths(explicitPath).length > 0 ? process.env : {};
    const proxy = proxyUrl
      ? parseProxy(proxyUrl, "the kubeconfig's proxy-url")
      : proxyFromEnvironment(url, env);
    this.proxy = proxy && `${proxy.protocol}//${proxy.host}`;
    this.#pool = connectionPool(url, proxy);
  }

  async requestOptions(): Promise<https.RequestOptions> {
    if (this.#recent && performance.now() - this.#recent.at < OPTIONS_KEPT_MS)
      return this.#recent.options;
    const options: https.RequestOptions = { headers: {} };
    await this.#config.applyToHTTPSOptions(options);
    await this.#applyPlugin(options);
    // A token file often ends in a line break, which no header may hold.
    const headers = options.headers as Record<string, string>;
    if (headers.Authorization) headers.Authorization = headers.Authorization.trim();
    // The client's own agent is new on every call.
    options.agent = this.#pool;
    this.#recent = { options, at: performance.now() };
    return options;
  }

  async #applyPlugin(options: https.RequestOptions): Promise<void> {
    const user: User | null = this.#config.getCurrentUser();
    const cluster = this.#config.getCurrentCluster();
    const headers = options.headers as Record<string, string>;
    if (!user?.plugin || !cluster || headers.Authorization) return;
    const {
      token,
      clientCertificateData: cert,
      clientKeyData: key,
    } = await this.#credential.get(pluginOf(user), cluster);
    if (token) headers.Authorization = `Bearer ${token}`;
    if (cert && key) Object.assign(options, { cert, key });
  }

  /** Picks up a token that was rotated since it was last read. */
  reload(): void {
    this.#recent = undefined;
    this.#credential.forget();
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

const searchPath = () => process.env.KUBECONFIG || join(homedir(), '.kube', 'config');

function kubeconfigPaths(explicitPath: string | undefined): string[] {
  return explicitPath ? [explicitPath] : searchPath().split(delimiter).filter(existsSync);
}

function loadConfig(explicitPath: string | undefined, context: string | undefined): KubeConfig {
  const paths = kubeconfigPaths(explicitPath);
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
      `no cluster found: ${searchPath()} does not exist and this is not a pod; set KUBECONFIG or --kubeconfig`,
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
    const written = parseYaml(readFileSync(path, 'utf8')) as Written;
    const folder = dirname(path);
    config.users = config.users.map((user) =>
      withPlugin(withTokenFile(user, written, folder), folder),
    );
    config.clusters = config.clusters.map((cluster) => {
      const { extensions } =
        written.clusters?.find(({ name }) => name === cluster.name)?.cluster ?? {};
      const pluginConfig = extensions?.find(({ name }) => name === PLUGIN_EXTENSION)?.extension;
      return { ...cluster, pluginConfig };
    });
  } catch (error) {
    // A YAML error goes on to quote the file, which holds credentials.
    const [problem] = messageOf(error).split('\n');
    throw new UsageError(`cannot read the kubeconfig ${path}: ${problem}`);
  }
  return config;
}

// The client ignores kubectl's `tokenFile`, but has a provider that rereads such a file.
function withTokenFile(user: User, written: Written, folder: string): User {
  const tokenFile = written.users?.find(({ name }) => name === user.name)?.user?.tokenFile;
  if (!tokenFile) return user;
  const config = { tokenFile: resolve(folder, tokenFile) };
  return { ...user, token: undefined, authProvider: { name: 'tokenFile', config } };
}

/** Keeps the client from running it. A command with a slash is relative to its kubeconfig. */
function withPlugin(user: User, folder: string): User {
  const exec = user.exec as { command?: unknown } | null | undefined;
  if (!exec) return user;
  const { command } = exec;
  const isPath = typeof command === 'string' && command.includes('/');
  const plugin = { ...exec, command: isPath ? resolve(folder, command) : command };
  return { ...user, exec: undefined, plugin };
}

function pluginOf({ name, plugin }: User): Plugin {
  const { data, error } = pluginSchema.safeParse(plugin);
  if (data) return data;
  const problems = error.issues.map(({ path, message }) => `exec.${path.join('.')}: ${message}`);
  throw new UsageError(`the kubeconfig's user ${name} has a bad ${problems.join('; ')}`);
}
