// `drain --wait`. It only looks, so the drain stays however the wait ends.
import { once } from 'node:events';
import type { KubeClient } from '../../adapters/kube/client.ts';
import { hasStatus } from '../../adapters/kube/errors.ts';
import { LEADER_LEASES } from '../../adapters/kube/leader-election.ts';
import { listIfServed } from '../../adapters/kube/list-if-served.ts';
import { pause } from '../../adapters/timing.ts';
import { clock } from '../../model/clock.ts';
import { ExpectedError, isExpected, messageOf } from '../../model/errors.ts';
import { gpuName } from '../../model/gpu-uuid.ts';
import { hasExpired } from '../../model/resources/controls.ts';
import {
  isLeaseLive,
  LEASES,
  MAINTENANCE_ANNOTATION,
  MAINTENANCE_UNTIL_ANNOTATION,
  NODES,
} from '../../model/resources/core.ts';
import { DEVICE_TAINT_RULES } from '../../model/resources/dra.ts';
import { GPU_NODES } from '../../model/resources/gpu-node.ts';
import { GPU_LABEL, GPUS, needsCordon } from '../../model/resources/gpu.ts';
import { sameJson } from '../../model/same-json.ts';
import { SECOND } from '../../model/time.ts';
import { clientFor, type ClusterChoice } from '../connect.ts';
import { shutdownSignal } from '../shutdown-signal.ts';
import { safe, say } from '../terminal.ts';
import { drainProgress, isUnderPlugin, type DrainProgress } from './drain-progress.ts';
import { findTarget, gpusOf, isOnNode } from './target.ts';

const POLL_MS = SECOND;
/** A pod can still land while the scheduler learns of the taint. */
const EMPTY_LOOKS = 3;
/** Longer than a change of leader takes. */
const CONTROLLER_PATIENCE_MS = 25 * SECOND;
const EXIT_CODES = { empty: 0, timedOut: 3, interrupted: 130 };

interface Watched {
  node: string | undefined;
  gpus: string[];
  isOfNode: boolean;
}

const warn = (line: string) => process.stderr.write(`gpuwarden: ${safe(line)}\n`);

/** Returns the exit code. */
export async function waitForDrain(
  choice: ClusterChoice,
  text: string,
  timeoutMs = Infinity,
): Promise<number> {
  const signal = shutdownSignal();
  const deadline = performance.now() + timeoutMs;
  const client = clientFor(choice);
  const target = await findTarget(client, text);
  const gpus = await gpusOf(client, target);
  const watched = {
    node: gpus[0]?.status.node,
    gpus: gpus.map(({ metadata }) => metadata.name),
    isOfNode: 'node' in target,
  };

  const interrupted = once(signal, 'abort').then(() => false);
  const watch = new DrainWatch(client, watched);
  while (!signal.aborted) {
    // A request to an API server that does not answer must not outlast Ctrl-C.
    if (await Promise.race([watch.isEmpty(), interrupted])) {
      say(`${text} is drained: no pod is left on ${watched.isOfNode ? 'its GPUs' : 'it'}.`);
      return EXIT_CODES.empty;
    }
    if (performance.now() >= deadline && !watch.looksEmpty) {
      warn(`timed out, and the drain stays in place: ${watch.lines.join('; ')}`);
      return EXIT_CODES.timedOut;
    }
    await pause(POLL_MS, signal);
  }
  warn(`stopped waiting. The drain stays in place until \`gpuwarden undrain ${text}\``);
  return EXIT_CODES.interrupted;
}

class DrainWatch {
  /** What it waits for. */
  lines: string[] = [];
  readonly #client: KubeClient;
  readonly #watched: Watched;
  #printed: string[] = [];
  #emptyLooks = 0;
  #controllerSeenAt = performance.now();

  constructor(client: KubeClient, watched: Watched) {
    this.#client = client;
    this.#watched = watched;
  }

  get looksEmpty(): boolean {
    return this.#emptyLooks > 0;
  }

  /** Prints what has changed. Throws if it is of no use to wait. */
  async isEmpty(): Promise<boolean> {
    const progress = await look(this.#client, this.#watched).catch((error: unknown) => {
      // A wait of hours has to outlast a restart of the API server.
      if (!isExpected(error) || hasStatus(error, 401, 403)) throw error;
      return { state: 'Unknown', why: messageOf(error) } as const;
    });
    this.#emptyLooks = progress.state === 'Empty' ? this.#emptyLooks + 1 : 0;
    if (progress.state === 'Empty') return this.#emptyLooks >= EMPTY_LOOKS;
    if (progress.state === 'Stopped') throw new ExpectedError(`cannot wait: ${progress.why}`);

    const lines = progress.state === 'Occupied' ? progress.remaining : [progress.why];
    // The controller needs a moment, which is not worth a line.
    const isFirstMoment =
      progress.state === 'NotTakenUp' && performance.now() - this.#controllerSeenAt < POLL_MS;
    if (!isFirstMoment && !sameJson(lines, this.#printed)) this.#print(lines);
    this.lines = lines;

    const isMissing = progress.state === 'NotTakenUp' || (await hasLostLeader(this.#client));
    if (!isMissing) this.#controllerSeenAt = performance.now();
    if (performance.now() - this.#controllerSeenAt < CONTROLLER_PATIENCE_MS) return false;
    throw new ExpectedError(
      'no controller is carrying out the drain, which stays in place; run `gpuwarden doctor`',
    );
  }

  #print(lines: string[]): void {
    say('Waiting:');
    for (const line of lines) say(`- ${line}`);
    this.#printed = lines;
  }
}

async function look(client: KubeClient, watched: Watched): Promise<DrainProgress> {
  const [node, rules, ...read] = await Promise.all([
    watched.node === undefined ? undefined : client.get(NODES, { name: watched.node }),
    listRules(client, watched.gpus),
    ...watched.gpus.map((name) => client.get(GPUS, { name })),
  ]);
  const gpus = read.filter(isOnNode);
  const { [MAINTENANCE_ANNOTATION]: reason, [MAINTENANCE_UNTIL_ANNOTATION]: until } =
    node?.metadata.annotations ?? {};
  // A Node that registers again is without its annotation for a moment.
  const isRestoring = gpus.some(
    ({ status }) => status.nodeDrain && status.nodeDrain.nodeUid !== node?.metadata.uid,
  );
  const ofNode = reason !== undefined || isRestoring ? { until } : undefined;
  const drain = watched.isOfNode ? ofNode : gpus[0]?.spec?.maintenance;
  const underPlugin = gpus.find(({ status }) => isUnderPlugin(status));
  const gpuNode = underPlugin && (await client.get(GPU_NODES, { name: underPlugin.status.node }));
  return drainProgress({
    allocationsProblem: gpuNode?.status?.podResources?.problem,
    gpus: gpus.map(({ status }) => status),
    isWanted: gpus.length === 0 || (!!drain && !hasExpired(drain.until, clock.now())),
    isClosed: (gpu) =>
      needsCordon(gpu)
        ? node?.spec.unschedulable === true
        : (rules?.some(({ metadata }) => metadata.labels?.[GPU_LABEL] === gpuName(gpu.uuid)) ??
          true),
  });
}

/** Nothing for someone who may not read them. */
async function listRules(client: KubeClient, gpus: string[]) {
  if (gpus.length === 0) return [];
  try {
    return await listIfServed(client, DEVICE_TAINT_RULES, {
      labelSelector: `${GPU_LABEL} in (${gpus.join()})`,
    });
  } catch (error) {
    if (hasStatus(error, 403)) return undefined;
    throw error;
  }
}

/** A controller without leader election has no Lease, and not everyone may list them. */
async function hasLostLeader(client: KubeClient): Promise<boolean> {
  const leases = await client.list(LEASES, LEADER_LEASES).catch(() => []);
  return leases.length > 0 && !leases.some(isLeaseLive);
}
