import { hash } from 'node:crypto';
import type { KubeClient } from '../../adapters/kube/client.ts';
import { ownUser } from '../../adapters/kube/own-user.ts';
import { UsageError } from '../../model/errors.ts';
import { canonicalUuid } from '../../model/gpu-uuid.ts';
import type { Reason } from '../../model/reasons.ts';
import { AUTHOR_ANNOTATION } from '../../model/resources/authors.ts';
import { GPU_PAUSES, GPU_SILENCES } from '../../model/resources/controls.ts';
import { findTarget } from './target.ts';

// Each of these returns the lines to print.

interface Expiry {
  until: string | undefined;
  comment?: string;
}

/** An apply that leaves the author out takes an earlier one away. */
async function signed(client: KubeClient, name: string) {
  const by = await ownUser(client);
  return { name, annotations: by ? { [AUTHOR_ANNOTATION]: by } : undefined };
}

export async function silence(
  client: KubeClient,
  { text, reason }: { text: string | undefined; reason?: Reason },
  { until, comment }: Expiry,
): Promise<string[]> {
  if (text === undefined && !reason)
    throw new UsageError(
      'give a GPU, a node or --reason; to stop everything, use `gpuwarden pause`',
    );
  const target = text === undefined ? undefined : await findTarget(client, text);
  const scope = {
    uuid: target && 'gpu' in target ? canonicalUuid(target.gpu.metadata.name) : undefined,
    node: target && 'node' in target ? target.node.metadata.name : undefined,
    reason,
  };
  // The same scope has the same name, so that a second call moves the end.
  const name = `silence-${hash('sha256', JSON.stringify(scope)).slice(0, 10)}`;
  const metadata = await signed(client, name);
  await client.apply(GPU_SILENCES, { metadata, spec: { ...scope, until, comment } });
  return [
    `Silenced ${reason ?? 'all findings'} on ${scope.uuid ?? scope.node ?? 'all GPUs'} until ${until}.`,
    'Existing holds remain, but cause no evictions or resets. To end a hold, run `gpuwarden undrain`.',
    `To end it early: kubectl delete gpusilence ${name}`,
  ];
}

export async function pause(client: KubeClient, { until, comment }: Expiry): Promise<string[]> {
  const metadata = await signed(client, 'fleet');
  await client.apply(GPU_PAUSES, { metadata, spec: { until, comment } });
  return [
    `Paused the fleet until ${until ?? '`gpuwarden resume`'}.`,
    'No GPU is taken out of service, and no reset, attach, detach or swap starts. Existing taints remain.',
  ];
}

export async function resume(client: KubeClient): Promise<string[]> {
  const pauses = await client.list(GPU_PAUSES);
  for (const { metadata } of pauses) await client.delete(GPU_PAUSES, metadata);
  return [pauses.length > 0 ? 'Resumed the fleet.' : 'The fleet was not paused.'];
}
