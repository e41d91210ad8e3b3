import type { KubeClient } from '../../adapters/kube/client.ts';
import { ownNamespace } from '../../adapters/kube/cluster-access.ts';
import { LEADER_LEASES } from '../../adapters/kube/leader-election.ts';
import { listIfServed } from '../../adapters/kube/list-if-served.ts';
import { findRenewedLease } from '../../adapters/kube/renewed-lease.ts';
import { ExpectedError, messageOf, UsageError } from '../../model/errors.ts';
import {
  COMPOSABILITY_REQUESTS,
  COMPOSABLE_RESOURCES,
  UPSTREAM_LEASE,
} from '../../model/resources/composability.ts';
import { isLeaseLive, LEASES, type Lease } from '../../model/resources/core.ts';
import { GPUS, holdsInForce } from '../../model/resources/gpu.ts';
import { isOnDemand } from '../../model/resources/pool-offer.ts';
import { findFinalizers, findLeftovers, type Leftover } from '../../reconciler/node/leftovers.ts';
import { findOffers, findPlaceholders } from '../../reconciler/on-demand/leftovers.ts';
import { clientFor, type ClusterChoice } from '../connect.ts';
import { safe, say } from '../terminal.ts';
import { VENDOR_PROFILES } from '../vendor-profiles.ts';
import { warnUnreadable } from '../warn-unreadable.ts';

interface Options extends ClusterChoice {
  namespace?: string;
  dryRun?: boolean;
}

export async function cleanup({
  namespace = ownNamespace(),
  dryRun,
  ...choice
}: Options): Promise<void> {
  const client = clientFor(choice);
  const leader = dryRun ? undefined : await findRenewedLease(client, LEADER_LEASES);
  if (leader) {
    throw new UsageError(
      `a controller runs in the namespace ${leader.metadata.namespace}, and would create everything again; uninstall it first, or add --dry-run`,
    );
  }
  for (const line of await consequences(client)) say(line);

  const isUpstreamActive = (await liveLease(client, UPSTREAM_LEASE)) !== undefined;
  if (isUpstreamActive)
    say(
      "CoHDI's operator is running and uses the same finalizer, so the finalizer is not removed.",
    );
  const leftovers = [
    ...(await findOffers(client)),
    ...(await findLeftovers(client, namespace, VENDOR_PROFILES)),
    ...(isUpstreamActive ? [] : await findFinalizers(client)),
  ];
  const failures = await removeAll(leftovers, dryRun);
  // Until the offers were gone, more pods could take one.
  const placeholders = await findPlaceholders(client);
  failures.push(...(await removeAll(placeholders, dryRun)));
  if (leftovers.length + placeholders.length === 0) say('There is nothing to remove.');
  if (failures.length > 0) throw new ExpectedError(failures.join('\n'));
}

/** Returns what has failed. */
async function removeAll(leftovers: Leftover[], dryRun: boolean | undefined): Promise<string[]> {
  const failures: string[] = [];
  for (const { what, remove } of leftovers) {
    try {
      if (!dryRun) await remove();
      say(`${dryRun ? 'Would remove' : 'Removed'} ${what}`);
    } catch (error) {
      failures.push(safe(`could not remove ${what}: ${messageOf(error)}`));
    }
  }
  return failures;
}

async function liveLease(client: KubeClient, name: string): Promise<Lease | undefined> {
  return (await client.list(LEASES, { fieldSelector: `metadata.name=${name}` })).find(isLeaseLive);
}

/** What a person has to know before the rules go. */
async function consequences(client: KubeClient): Promise<string[]> {
  const released = (await listIfServed(client, GPUS, {}, warnUnreadable)).flatMap(({ status }) => {
    const [hold] = holdsInForce(status);
    if (!status || !hold) return [];
    return `Pods can get ${status.uuid} on ${status.node} again. It is ${status.health}, and held for ${hold.reason}: ${hold.message}`;
  });
  const unfinished = (await listIfServed(client, COMPOSABLE_RESOURCES, {}, warnUnreadable)).flatMap(
    ({ metadata, spec, status }) => {
      if (!status?.operation) return [];
      const device = status.cdi_device_id ?? 'its device';
      return `${metadata.name} stays ${status.state} at ${status.operation.step}; check ${device} on ${spec.target_node} and on the fabric.`;
    },
  );
  const requests = await listIfServed(client, COMPOSABILITY_REQUESTS, {}, () => undefined);
  const onDemand = requests.filter(isOnDemand).map(({ metadata, spec }) => {
    const { size, model, target_node: node } = spec?.resource ?? {};
    return `The on-demand request ${metadata.name} stays, with its ${size} of ${model} on ${node}. Nothing returns them to the pool when they are idle.`;
  });
  return [...released, ...unfinished, ...onDemand];
}
