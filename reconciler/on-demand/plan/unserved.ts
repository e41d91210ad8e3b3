// Why a pod that the scheduler cannot place gets no GPU, and which idle ones could change that.
import type { Obstacle } from '../../../model/on-demand.ts';
import type { OnDemandModel } from '../../../model/settings/on-demand-settings.ts';
import { listSome } from '../../../model/text.ts';
import {
  isIdle,
  type FabricNode,
  type KnownGpu,
  type OnDemandFacts,
  type PendingPod,
} from '../facts.ts';
import { hasMissedTooOften, tooMany } from './serve-pods.ts';
import type { Supply } from './supply.ts';
import type { Verdict } from './verdict.ts';

/** A pod that could use an idle GPU where it is has taken it by then. */
export const earlyWaitMs = ({ retryDelay }: OnDemandFacts) => 6 * retryDelay;

/** A pod could be served if `count` of these went back to the pool. */
export interface Shortage {
  gpus: KnownGpu[];
  count: number;
}

interface Diagnosis extends Obstacle {
  model: string;
  helpedBy?: Shortage;
}

/** Gives each such pod its wait. Thousands can be alike, so each kind is worked out once. */
export function explainUnserved(verdicts: Verdict[], facts: OnDemandFacts, supply: Supply) {
  const byKind = new Map<string, Diagnosis | undefined>();
  return verdicts.flatMap((verdict): Shortage[] => {
    const { pod, memory } = verdict;
    const { counts, message, mayUseDevicePlugin } = pod.unserved ?? {};
    if (verdict.wait || !counts || mayUseDevicePlugin || pod.takesAll) return [];
    const kind = JSON.stringify([pod.placement, [...counts], message]);
    if (!byKind.has(kind)) byKind.set(kind, diagnose(pod, facts, supply));
    const diagnosis = byKind.get(kind);
    // Between two tries, one that is refused each time has nothing new to be told.
    if (!diagnosis || (diagnosis.cause === 'NotTaken' && hasMissedTooOften(memory))) return [];
    const { helpedBy, ...wait } = diagnosis;
    verdict.wait = wait;
    return helpedBy ? [helpedBy] : [];
  });
}

/** Nothing for a pod that may run on no node of the fabric. */
function diagnose(pod: PendingPod, facts: OnDemandFacts, supply: Supply): Diagnosis | undefined {
  const { counts, message } = pod.unserved ?? {};
  const nodes = [...facts.nodes.values()].filter(({ name }) => pod.mayRunOn(name));
  // While the fabric is down, its nodes may not be known.
  if (nodes.length === 0 && facts.nodes.size > 0) return undefined;
  const all = facts.models.flatMap((model): Diagnosis[] => {
    const count = counts?.get(model.model);
    if (!count) return [];
    const notTaken: Obstacle = pod.hasSelectorError
      ? {
          cause: 'ClaimNotMet',
          message: `a selector has failed; if it reads a name that real GPUs have, add that to the attributes or capacity of ${model.model} in onDemand: ${message}`,
        }
      : {
          cause: 'NotTaken',
          message: `${model.model} can be attached for the pod, and the scheduler says: ${message}`,
        };
    const obstacle =
      facts.stoppedBy ?? findObstacle({ model, count, nodes }, facts, supply) ?? notTaken;
    return [{ ...obstacle, model: model.model }];
  });
  return all.find(({ cause }) => cause === 'NotTaken') ?? all.find((one) => one.helpedBy) ?? all[0];
}

interface Need {
  model: OnDemandModel;
  count: number;
  nodes: FabricNode[];
}

function findObstacle(
  { model, count, nodes }: Need,
  facts: OnDemandFacts,
  supply: Supply,
): Omit<Diagnosis, 'model'> | undefined {
  if (count > model.maxPerNode) return tooMany(model.model, count, model.maxPerNode);
  if (nodes.length === 0)
    return { cause: 'NoRoom', message: 'the fabric has no machine for any node of the cluster' };
  const isOfModel = ({ resource }: KnownGpu) => resource?.model === model.model;
  const isLeftLying = (gpu: KnownGpu) =>
    isOfModel(gpu) &&
    gpu.state === 'Ready' &&
    facts.now - (gpu.resource?.idleSince ?? Infinity) >= earlyWaitMs(facts);
  // Where enough have been lying ready, something else keeps the pod away, such as CPU.
  const places = nodes
    .filter(({ name }) => supply.spareOn(name).filter(isLeftLying).length < count)
    .map((node) => ({ node, lacking: count - supply.spareOn(node.name).filter(isOfModel).length }))
    .sort((a, b) => a.lacking - b.lacking);
  const open = places.filter(({ node, lacking }) => !supply.whyNoRoom(node, model, lacking));
  if (places.length === 0 || places.some(({ lacking }) => lacking <= 0)) return undefined;
  if (open.length === 0) return whyNoNode(places, model, supply);

  const pools = [...new Set(open.map(({ node }) => node.pool))];
  const free = new Map(pools.map((pool) => [pool, supply.freeIn(pool, model.model)]));
  const [best] = open
    .map((place) => ({ ...place, short: place.lacking - (free.get(place.node.pool) ?? 0) }))
    .sort((a, b) => a.short - b.short);
  if (!best || best.short <= 0) return undefined;
  const { pool, name } = best.node;
  const gpus = supply.inPool(pool, model.model).filter(({ node }) => node !== name);
  const shortage = supply.describeShortage(pool, model.model, best.lacking);
  return { ...shortage, helpedBy: { gpus, count: best.short } };
}

function whyNoNode(
  places: { node: FabricNode; lacking: number }[],
  model: OnDemandModel,
  supply: Supply,
): Omit<Diagnosis, 'model'> {
  const obstacles = places.flatMap(
    ({ node, lacking }) => supply.whyNoRoom(node, model, lacking) ?? [],
  );
  const rivals = places
    .filter(({ node }) => !supply.whyClosed(node, model))
    .map(({ node }) => supply.rivalsOn(node.name, model))
    .find((gpus) => gpus.length > 0 && gpus.every((gpu) => isIdle(gpu) && gpu.resource?.isOwn));
  return {
    cause: obstacles.find(({ cause }) => cause === 'AttachFailed')?.cause ?? 'NoRoom',
    message: `no node can take it: ${listSome([...new Set(obstacles.map(({ message }) => message))])}`,
    helpedBy: rivals && { gpus: rivals, count: rivals.length },
  };
}
