import type { KubeClient } from '../../adapters/kube/client.ts';
import { clock } from '../../model/clock.ts';
import { UsageError } from '../../model/errors.ts';
import { ACTIVE_CHECKS, RUN_NOW_ANNOTATION } from '../../model/resources/active-check.ts';
import { isoTime } from '../../model/time.ts';
import { warnUnreadable } from '../warn-unreadable.ts';

export async function runCheck(client: KubeClient, name: string): Promise<string[]> {
  const checks = await client.list(ACTIVE_CHECKS, {}, warnUnreadable);
  const check = checks.find(({ metadata }) => metadata.name === name);
  if (!check) {
    const known = checks.map(({ metadata }) => metadata.name).join(', ') || 'none';
    throw new UsageError(`there is no ActiveCheck "${name}"; the cluster has: ${known}`);
  }
  const [ready] = check.status?.conditions ?? [];
  if (ready?.status === 'False') throw new UsageError(`${name} cannot run: ${ready.message}`);
  const annotations = { [RUN_NOW_ANNOTATION]: isoTime(clock.now()) };
  await client.patch(ACTIVE_CHECKS, check, { metadata: { annotations } });
  return [
    `${name} runs on each of its GPUs once that is idle. Follow it with \`kubectl get activecheck ${name} -w\`.`,
  ];
}
