import PQueue from 'p-queue';
import type { Logger } from 'pino';
import type { KubeClient } from '../adapters/kube/client.ts';
import { isConflict } from '../adapters/kube/errors.ts';
import type { Informer } from '../adapters/kube/informer.ts';
import { clock } from '../model/clock.ts';
import { ExpectedError } from '../model/errors.ts';
import type { Finding } from '../model/finding.ts';
import {
  AGENT_LEASE_LABEL,
  agentLeaseName,
  LEASES,
  microTime,
  NODES,
  type Node,
} from '../model/resources/core.ts';
import { GPU_NODES, type GpuNode, type NodeReport } from '../model/resources/gpu-node.ts';
import { sameJson } from '../model/same-json.ts';
import { MINUTE, SECOND } from '../model/time.ts';
import { WorkQueue, type RequeueAfter } from '../adapters/background/work-queue.ts';
import { fitReport } from './fit-report.ts';

// A fault that only repeats itself is written ever more rarely.
const FIRST_REPEAT_DELAY_MS = SECOND;
const LONGEST_REPEAT_DELAY_MS = MINUTE;

export interface ReporterOptions {
  client: KubeClient;
  gpuNodes: Informer<GpuNode>;
  node: Node;
  namespace: string;
  leaseDurationMs: number;
  log: Logger;
  currentReport: () => NodeReport;
}

/** Keeps the node's GpuNode status equal to what the agent knows, and its Lease alive. */
export class Reporter {
  readonly queue: WorkQueue;
  readonly #options: ReporterOptions;
  readonly #writes = new PQueue({ concurrency: 1 });
  #node: Node;
  #lastSent: NodeReport | undefined;
  #lastWriteAt = -Infinity;
  #repeatDelayMs = FIRST_REPEAT_DELAY_MS;

  constructor(options: ReporterOptions) {
    this.#options = options;
    this.#node = options.node;
    const reconcile = async (_: string, requeueAfter: RequeueAfter) =>
      void (await this.flush(requeueAfter));
    this.queue = new WorkQueue({ name: 'report', concurrency: 1, log: options.log, reconcile });
  }

  publishSoon(): void {
    this.queue.add('report');
  }

  hasSent(status: NodeReport | undefined): boolean {
    return status !== undefined && sameJson(status, this.#lastSent);
  }

  /** Resolves with the GpuNode once it holds everything that matters. */
  flush(requeueAfter?: RequeueAfter): Promise<GpuNode> {
    return this.#writes.add(async () => {
      const cached = this.#options.gpuNodes.get(this.#node.metadata.name);
      try {
        return await this.#write(cached ?? (await this.#fetchOrCreate()), requeueAfter);
      } catch (error) {
        if (!isConflict(error)) throw error;
        return this.#write(await this.#fetchOrCreate(), requeueAfter);
      }
    });
  }

  /** For the last report: its place in the kernel log is what the next agent counts losses from. */
  async flushAll(): Promise<void> {
    this.#lastWriteAt = -Infinity;
    await this.flush();
  }

  /** The Lease vouches for the report, so it is renewed only once that is in place. */
  async renewLease(): Promise<void> {
    await this.flush();
    const { client, namespace, leaseDurationMs } = this.#options;
    const node = this.#node.metadata.name;
    await client.apply(LEASES, {
      metadata: {
        name: agentLeaseName(node),
        namespace,
        labels: { [AGENT_LEASE_LABEL]: 'true' },
        ownerReferences: this.#owners(),
      },
      spec: {
        holderIdentity: node,
        leaseDurationSeconds: Math.ceil(leaseDurationMs / SECOND),
        renewTime: microTime(clock.now()),
      },
    });
  }

  async #write(gpuNode: GpuNode, requeueAfter: RequeueAfter | undefined): Promise<GpuNode> {
    const { client, gpuNodes, currentReport } = this.#options;
    const whole = currentReport();
    // What is stored fits, and need not be measured.
    if (sameJson(whole, gpuNode.status)) return gpuNode;
    const report = fitReport(whole);
    if (report !== whole && sameJson(report, gpuNode.status)) return gpuNode;

    const isRepeat = gpuNode.status && onlyRepeats(report, gpuNode.status);
    const quietForMs = this.#lastWriteAt + this.#repeatDelayMs - performance.now();
    if (isRepeat && quietForMs > 0) {
      requeueAfter?.(quietForMs);
      return gpuNode;
    }
    this.#lastSent = report;
    const written = await client.replaceStatus(GPU_NODES, gpuNode, report);
    this.#lastWriteAt = performance.now();
    this.#repeatDelayMs = isRepeat
      ? Math.min(this.#repeatDelayMs * 4, LONGEST_REPEAT_DELAY_MS)
      : FIRST_REPEAT_DELAY_MS;
    return gpuNodes.remember(written);
  }

  async #fetchOrCreate(): Promise<GpuNode> {
    const { client, gpuNodes } = this.#options;
    const { name } = this.#node.metadata;
    const existing = await client.get(GPU_NODES, { name });
    if (existing) return gpuNodes.remember(existing);

    // The Node may have been deleted and registered again, under a new UID.
    const node = await client.get(NODES, { name });
    if (!node) throw new ExpectedError(`the Node ${name} does not exist`);
    this.#node = node;
    const metadata = { name, ownerReferences: this.#owners() };
    const created = await client.create(GPU_NODES, { metadata });
    // A write of no fields empties managedFields. The API server then stops keeping them, which
    // makes each report cheaper. The usual way, a patch of the metadata, is not an agent's right.
    return gpuNodes.remember(await client.replaceStatus(GPU_NODES, created, undefined));
  }

  #owners() {
    const { name, uid } = this.#node.metadata;
    return [{ apiVersion: 'v1', kind: 'Node', name, uid }];
  }
}

function onlyRepeats(report: NodeReport, stored: NodeReport): boolean {
  // A new fault is told by this alone, and need not wait for the whole comparison.
  const counts = ({ gpus }: NodeReport) => gpus.map(({ findings }) => findings.length).join();
  return counts(report) === counts(stored) && sameJson(essence(report), essence(stored));
}

/** The report without what changes on every repeat of a log line. */
function essence(report: NodeReport) {
  const timeless = (findings: Finding[]) =>
    findings.map((finding) => ({ ...finding, lastSeen: undefined, sequence: undefined }));
  return {
    ...report,
    kernelLog: report.kernelLog !== undefined,
    findings: timeless(report.findings),
    gpus: report.gpus.map((gpu) => ({ ...gpu, findings: timeless(gpu.findings) })),
  };
}
