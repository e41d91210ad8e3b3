import { clock } from '../../model/clock.ts';
import { isReady } from '../../model/resources/core.ts';
import { podsOfClaim } from '../../model/resources/dra.ts';
import { showsGpu } from '../../model/resources/gpu-node.ts';
import { isolationOf } from '../cache/isolation.ts';
import { pluginPodsOf } from '../cache/plugin-users.ts';
import type { NodeFacts } from '../policy/node-facts.ts';
import type { Context } from './context.ts';
import { faultOfRule } from './taint/desired-rules.ts';

/** Takes all that the policy may depend on from the caches. */
export function gatherFacts(
  context: Pick<Context, 'view' | 'settings' | 'podNames' | 'stuckPods' | 'staleEvictions'>,
  name: string,
): NodeFacts {
  const { view, podNames } = context;
  const node = view.nodes.get(name);
  const isolation = isolationOf(context, name);
  return {
    name,
    vendor: view.vendorOf(name),
    now: clock.now(),
    settings: context.settings,
    node,
    gpuNode: view.gpuNodes.get(name),
    isAgentAlive: view.isReporting(name),
    isPaused: view.whyPaused !== undefined,
    silences: view.silencesInForce(),
    published: view.published(name),
    resources: view.managedResourcesOn(name),
    storedUuids: view.gpusByNode.get(name).flatMap(({ status }) => (status ? [status.uuid] : [])),
    gpu: (uuid) => view.gpu(uuid),
    isPresentOn: (other, uuid) => showsGpu(view.liveReport(other), uuid),
    isLastSeenOn: (other, uuid) => {
      const otherNode = view.nodes.get(other);
      return !!otherNode && isReady(otherNode) && showsGpu(view.gpuNodes.get(other)?.status, uuid);
    },
    areAllocationsKnown: view.claims.isServed && isolation.cause !== 'DevicePlugin',
    isolation,
    pluginPodsOn: (uuid) => pluginPodsOf(context, name, uuid),
    claimsOn: (devices) => view.claimsOn(devices),
    adminPodsOn: (devices) => view.adminClaimsOn(devices).flatMap(podsOfClaim),
    isCheckClaim: (claim) => view.isCheckClaim(claim),
    stuckPods: context.stuckPods.on(name),
    activeChecks: view.activeChecks.all(),
    areChecksStale: !view.activeChecks.isFresh,
    unreadableChecks: [...view.activeChecks.unreadable.values()].map(({ uid }) => uid),
    isUnreadable: (uuid) => view.isUnreadable(uuid),
    rulesOf: (uuid) =>
      view.rulesOf(name, uuid).flatMap((rule) => {
        const reason = faultOfRule(rule);
        return reason ? { reason, since: rule.metadata.creationTimestamp } : [];
      }),
    staleEvictionOn: (uuid) => context.staleEvictions.on(uuid),
    describeHolders: (holders) => podNames.describe(holders),
  };
}
