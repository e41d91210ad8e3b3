import type { OnDemandSnapshot, PodWait } from '../../../model/on-demand.ts';
import {
  isComing,
  isUnused,
  type KnownGpu,
  type OnDemandFacts,
  type PendingPod,
  type Signal,
} from '../facts.ts';
import type { Memory } from './memory.ts';
import { planOffers, type PoolOffer } from './offers.ts';
import { nextRefusals } from './refusals.ts';
import { isUnwanted, planReturns } from './returns.ts';
import { servePods } from './serve-pods.ts';
import { Supply } from './supply.ts';
import { withoutUnpublished } from './unpublished.ts';
import { explainUnserved } from './unserved.ts';
import type { Verdict } from './verdict.ts';

/** One of gpuwarden's own requests, as it should be. */
export interface PlannedRequest {
  node: string;
  model: string;
  size: number;
  /** The names of its resources that no pod has or waits for. */
  idle: string[];
  returning: string[];
}

export interface OnDemandPlan {
  offers: PoolOffer[];
  requests: PlannedRequest[];
  signals: { pod: PendingPod; signal: Signal }[];
  waits: PodWait[];
  models: OnDemandSnapshot['models'];
  memory: Memory;
}

export function planOnDemand(given: OnDemandFacts, known: Memory): OnDemandPlan {
  const { gpus, since: unpublishedSince } = withoutUnpublished(given, known.unpublishedSince);
  const facts = { ...given, gpus };
  const refusals = nextRefusals(known.refusals, facts);
  const supply = new Supply(facts, refusals);
  const verdicts = servePods(facts, supply, known.pods);
  const offers = planOffers(facts, supply, verdicts);

  const shortages = explainUnserved(verdicts, facts, supply);
  const returning = planReturns(facts, supply, shortages);
  return {
    offers,
    requests: planRequests([...facts.gpus, ...supply.added], supply, returning),
    signals: verdicts.flatMap(({ pod, signal }) => (signal ? { pod, signal } : [])),
    waits: verdicts.flatMap(waitOf),
    models: facts.models.map(({ model }) => summarise(model, facts, supply)),
    memory: {
      refusals,
      unpublishedSince,
      pods: new Map(verdicts.map(({ pod, memory }) => [pod.uid, memory])),
    },
  };
}

function planRequests(gpus: KnownGpu[], supply: Supply, returning: Set<KnownGpu>) {
  const requests = new Map<string, PlannedRequest>();
  for (const gpu of gpus) {
    if (!gpu.resource?.isOwn || gpu.state === 'Leaving') continue;
    const {
      node,
      resource: { name, model },
    } = gpu;
    const key = `${node} ${model}`;
    const request = requests.get(key) ?? { node, model, size: 0, idle: [], returning: [] };
    requests.set(key, request);
    if (isUnwanted(gpu, supply)) request.idle.push(name);
    const isFailedOnHost = gpu.state === 'Failed' && gpu.product !== undefined;
    if (returning.has(gpu) || isFailedOnHost) request.returning.push(name);
    else if (!supply.isDropped(gpu)) request.size++;
  }
  return [...requests.values()];
}

function waitOf({ pod: { namespace, name, uid, since }, wait }: Verdict): PodWait[] {
  return wait ? [{ namespace, name, uid, since, ...wait }] : [];
}

function summarise(model: string, { gpus, pools }: OnDemandFacts, supply: Supply) {
  const own = gpus.filter(({ resource }) => resource?.isOwn && resource.model === model);
  const available = pools
    .filter((count) => count.model === model)
    .reduce((sum, { pool }) => sum + supply.freeIn(pool, model), 0);
  return {
    model,
    available,
    gpus: {
      attaching: own.filter(isComing).length,
      in_use: own.filter(({ state }) => state === 'InUse').length,
      idle: own.filter(isUnused).length,
      held: own.filter(({ state }) => state === 'Held').length,
    },
  };
}
