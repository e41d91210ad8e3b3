import { findingKey } from '../../model/finding.ts';
import { GPU_NODES } from '../../model/resources/gpu-node.ts';
import { sameJson } from '../../model/same-json.ts';
import type { Context } from './context.ts';
import { isReplayed } from '../policy/logged-faults.ts';

/**
 * Tells an agent which of its findings are from lines that were repaired, so that its metrics
 * agree.
 */
export async function shareEndedFaults(
  { client, view }: Pick<Context, 'view' | 'client'>,
  node: string,
): Promise<void> {
  const gpuNode = view.gpuNodes.get(node);
  const report = gpuNode?.status;
  if (!report) return;
  const { bootId } = report;
  const ended = report.gpus.flatMap(({ uuid = '', findings }) => {
    const memory = view.gpuOn(node, uuid)?.kernelLog;
    const faults = memory?.bootId === bootId ? memory.gpu : [];
    return findings
      .filter((finding) => faults.some((fault) => isReplayed(finding, fault, report)))
      .map((finding) => ({ uuid, bootId, key: findingKey(finding), sequence: finding.sequence }));
  });
  if (sameJson(ended, gpuNode.spec?.endedFaults ?? [])) return;
  const spec = { endedFaults: ended.length > 0 ? ended : null };
  view.gpuNodes.remember(await client.patch(GPU_NODES, gpuNode, { spec }));
}
