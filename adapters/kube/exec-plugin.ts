// The Kubernetes client runs these too, but tells them nothing, hides their prompts, and runs
// them again for each request unless their credential has an expiry.
import { readFile } from 'node:fs/promises';
import { isatty } from 'node:tty';
import { execa } from 'execa';
import * as z from 'zod';
import { clock } from '../../model/clock.ts';
import { ExpectedError, UsageError } from '../../model/errors.ts';
import { plainLine } from '../../model/text.ts';
import { MINUTE } from '../../model/time.ts';
import { jsonOrNothing } from '../http.ts';

/** Long enough for a login in a browser. A plugin that has the terminal has no limit. */
const TIMEOUT_MS = 5 * MINUTE;

/** A kubeconfig user's `exec`. */
export const pluginSchema = z.object({
  command: z.string().min(1),
  apiVersion: z.string().nullish(),
  args: z.array(z.coerce.string()).nullish(),
  env: z.array(z.object({ name: z.string(), value: z.coerce.string() })).nullish(),
  installHint: z.string().nullish(),
  provideClusterInfo: z.boolean().nullish(),
  interactiveMode: z.enum(['Never', 'IfAvailable', 'Always']).nullish(),
});

const replySchema = z.object({
  status: z
    .object({
      token: z.string().nullish(),
      clientCertificateData: z.string().nullish(),
      clientKeyData: z.string().nullish(),
      expirationTimestamp: z.string().nullish(),
    })
    .refine((status) => status.token || (status.clientCertificateData && status.clientKeyData)),
});

export type Plugin = z.infer<typeof pluginSchema>;
type Credential = z.infer<typeof replySchema>['status'];

export interface PluginCluster {
  server: string;
  caFile?: string;
  caData?: string;
  tlsServerName?: string;
  skipTLSVerify?: boolean;
  proxyUrl?: string;
  /** The cluster's extension that is meant for plugins. */
  pluginConfig?: unknown;
}

/** What an exec credential plugin gave, until it expires or is refused. */
export class PluginCredential {
  #known: Credential | undefined;
  #running: Promise<Credential> | undefined;

  async get(plugin: Plugin, cluster: PluginCluster): Promise<Credential> {
    const hasExpired = Date.parse(this.#known?.expirationTimestamp ?? '') <= clock.now();
    if (this.#known && !hasExpired) return this.#known;
    // Requests at the same time share one run, and so one login.
    this.#running ??= run(plugin, cluster).finally(() => (this.#running = undefined));
    return (this.#known = await this.#running);
  }

  forget(): void {
    this.#known = undefined;
  }
}

async function run(plugin: Plugin, cluster: PluginCluster): Promise<Credential> {
  const { command, interactiveMode, installHint } = plugin;
  const name = `the kubeconfig's credential plugin ${command}`;
  const interactive = interactiveMode !== 'Never' && isatty(0);
  if (interactiveMode === 'Always' && !interactive)
    throw new UsageError(`${name} needs a terminal, since its interactiveMode is Always`);

  const request = {
    kind: 'ExecCredential',
    apiVersion: plugin.apiVersion ?? 'client.authentication.k8s.io/v1beta1',
    spec: { interactive, cluster: plugin.provideClusterInfo ? await describe(cluster) : undefined },
  };
  const result = await execa(command, plugin.args ?? [], {
    env: {
      ...Object.fromEntries((plugin.env ?? []).map(({ name, value }) => [name, value])),
      KUBERNETES_EXEC_INFO: JSON.stringify(request),
    },
    stdin: interactive ? 'inherit' : 'ignore',
    stderr: 'inherit',
    timeout: interactive ? undefined : TIMEOUT_MS,
    reject: false,
  });
  // Neither its arguments nor its output are quoted, since both can hold secrets.
  if (result.code === 'ENOENT')
    throw new ExpectedError(
      `${name} was not found${installHint ? `. ${plainLine(installHint, 1000)}` : ''}`,
    );
  if (result.timedOut)
    throw new ExpectedError(`${name} gave no answer in ${TIMEOUT_MS / MINUTE} minutes`);
  if (result.failed)
    throw new ExpectedError(
      `${name} failed with ${result.code ?? result.signal ?? `exit code ${result.exitCode}`}`,
    );
  const reply = replySchema.safeParse(jsonOrNothing(result.stdout)).data;
  if (!reply)
    throw new ExpectedError(
      `${name} printed no ExecCredential with a token, or a certificate and key`,
    );
  return reply.status;
}

async function describe(cluster: PluginCluster) {
  const { server, caFile, caData } = cluster;
  return {
    server,
    'tls-server-name': cluster.tlsServerName,
    'insecure-skip-tls-verify': cluster.skipTLSVerify || undefined,
    'certificate-authority-data': caFile ? await readFile(caFile, 'base64') : caData,
    'proxy-url': cluster.proxyUrl,
    config: cluster.pluginConfig ?? null,
  };
}
