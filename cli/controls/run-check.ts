import type { KubeClient } from '../../adapters/kube/client.ts';
import { clock } from '../../model/clock.ts';
import { UsageError } from '../../model/errors.ts';
import {
  ACTIVE_CHECKS,
  RUN_NOW_ANNOTATION,
  type ActiveCheck,
} from '../../model/resources/active-check.ts';
import { GPUS } from '../../model/resources/gpu.ts';
import { isoTime } from '../../model/time.ts';
import { warnUnreadable } from '../warn-unreadable.ts';
import { assertCanRun, findChecksFor } from './checks-for-target.ts';
import { findTarget } from './target.ts';

export async function runCheck(client: KubeClient, name: string, text?: string): Promise<string[]> {
  const checks = await client.list(ACTIVE_CHECKS, {}, warnUnreadable);
  const check = checks.find(({ metadata }) => metadata.name === name);
  if (!check) {
    const known = checks.map(({ metadata }) => metadata.name).join(', ') || 'none';
    throw new UsageError(`there is no ActiveCheck "${name}"; the cluster has: ${known}`);
  }
  assertCanRun(check);
  if (text !== undefined) return runOn(client, check, text);
  const annotations = { [RUN_NOW_ANNOTATION]: isoTime(clock.now()) };
  await client.patch(ACTIVE_CHECKS, check, { metadata: { annotations } });
  return [
    `${name} runs on each of its GPUs once that is idle. Follow it with \`kubectl get activecheck ${name} -w\`.`,
    `It leaves drained GPUs alone. To test those, run \`gpuwarden run ${name} NODE\`.`,
  ];
}

async function runOn(client: KubeClient, check: ActiveCheck, text: string): Promise<string[]> {
  const { name } = check.metadata;
  const found = await findChecksFor(client, await findTarget(client, text), [check]);
  const gpus = found.filter(({ checks }) => checks.length > 0).map(({ gpu }) => gpu);
  if (gpus.length === 0)
    throw new UsageError(
      `${name} cannot run on ${text}: it has to select a GPU there, which is neither partitioned nor under a device plugin`,
    );
  const runNow = { [name]: isoTime(clock.now()) };
  for (const gpu of gpus) await client.patch(GPUS, gpu, { spec: { runNow } });
  return [
    `${name} runs on ${text} once that is idle. \`gpuwarden explain UUID\` shows a GPU's result.`,
  ];
}
