import { hasStatus } from '../../adapters/kube/errors.ts';
import { clock } from '../../model/clock.ts';
import type { Run } from '../../model/resources/check-job.ts';
import { PODS, usesClaim, type Pod } from '../../model/resources/core.ts';
import { hasPoolDevice, type ResourceClaim } from '../../model/resources/dra.ts';
import type { GpuStatus } from '../../model/resources/gpu.ts';
import { SECOND } from '../../model/time.ts';
import { readClassSelectors, readDevicesOn } from '../cache/described-devices.ts';
import type { Sources } from '../cache/sources.ts';
import type { Demand } from './demand.ts';
import { couldServe, requestsOf, type Offer } from './device-fit.ts';
import { mayRunOn } from './node-fit.ts';

/** Longer than the scheduler takes to serve a claim for which there is a free GPU. */
const UNSERVED_MS = 5 * SECOND;
const POD_LIST_LIFE_MS = 3 * SECOND;

/** What is known for the length of one run. */
interface RunFacts {
  offer: Offer;
  /** By request, since the claims of one template are alike. */
  verdicts: Map<string, boolean>;
  /** When each pod was last seen behind a scheduling gate. */
  gatedAt: Map<string, number>;
}

type WaitingWorkloadsContext = Pick<Sources, 'view' | 'reader'>;

/** Finds the workload that a run keeps waiting. Pods are not watched, so they are asked for last. */
export class WaitingWorkloads {
  readonly #context: WaitingWorkloadsContext;
  readonly #demand: Demand;
  readonly #known = new Map<string, RunFacts>();
  readonly #unbound = new Map<string, Promise<Pod[]>>();
  #listedAt = 0;

  constructor(context: WaitingWorkloadsContext, demand: Demand) {
    this.#context = context;
    this.#demand = demand;
  }

  async find(run: Run, gpus: GpuStatus[]): Promise<ResourceClaim | undefined> {
    const node = this.#context.view.nodes.get(run.node);
    const claims = this.#demand.claimsFor(run.node);
    if (!node || claims.length === 0) return undefined;
    const known = this.#known.get(run.claim) ?? (await this.#learn(run, gpus));
    for (const claim of claims.filter((claim) => isServable(claim, known))) {
      const { name, namespace = '' } = claim.metadata;
      const pods = (await this.#unboundIn(namespace)).filter((pod) => usesClaim(pod, name));
      if (pods.some((pod) => waitsForRun(pod, claim, run, known) && mayRunOn(pod, node)))
        return claim;
    }
    return undefined;
  }

  forget(run: Run): void {
    this.#known.delete(run.claim);
  }

  async #learn(run: Run, gpus: GpuStatus[]): Promise<RunFacts> {
    const { reader, view } = this.#context;
    const {
      draDriver: driver,
      devices: { attributesFromName },
    } = view.vendorOf(run.node);
    const devices = await readDevicesOn(reader, driver, run.node);
    const names = gpus.flatMap(({ devices }) => devices.map(({ device }) => device));
    // A GPU's passthrough device leaves the slice while a container has the GPU.
    const taken = names.map(
      (name) =>
        devices.find((device) => device.name === name) ?? {
          name,
          attributes: attributesFromName(name),
        },
    );
    const others = devices.filter(({ name }) => !names.includes(name));
    const offer = { driver, classes: await this.#readClasses(), taken, others };
    const known: RunFacts = { offer, verdicts: new Map(), gatedAt: new Map() };
    this.#known.set(run.claim, known);
    return known;
  }

  /** The role of an earlier release may not read them. */
  async #readClasses(): Promise<Offer['classes']> {
    try {
      return await readClassSelectors(this.#context.reader);
    } catch (error) {
      if (hasStatus(error, 403)) return undefined;
      throw error;
    }
  }

  #unboundIn(namespace: string): Promise<Pod[]> {
    if (performance.now() - this.#listedAt > POD_LIST_LIFE_MS) {
      this.#unbound.clear();
      this.#listedAt = performance.now();
    }
    const scope = { namespace, fieldSelector: 'spec.nodeName=,status.phase=Pending' };
    const pods = this.#unbound.get(namespace) ?? this.#context.reader.list(PODS, scope);
    this.#unbound.set(namespace, pods);
    return pods;
  }
}

function isServable(claim: ResourceClaim, { offer, verdicts }: RunFacts): boolean {
  return requestsOf(claim).some((request) => {
    const key = JSON.stringify(request);
    const verdict = verdicts.get(key) ?? couldServe(offer, request);
    verdicts.set(key, verdict);
    return verdict;
  });
}

/** One that waited before the run did not take the GPU while that was idle, so it cannot use it. */
function waitsForRun(
  pod: Pod,
  claim: ResourceClaim,
  run: Run,
  { offer, gatedAt }: RunFacts,
): boolean {
  const { uid, deletionTimestamp } = pod.metadata;
  if (pod.spec.schedulingGates?.length) {
    gatedAt.set(uid, clock.now());
    return false;
  }
  if (deletionTimestamp) return false;
  if (hasPoolDevice(claim, offer.driver)) return true;
  const created = [pod, claim].map(({ metadata }) => Date.parse(metadata.creationTimestamp));
  const since = Math.max(...created, gatedAt.get(uid) ?? 0);
  // Kubernetes cuts the time of a creation to whole seconds.
  const startedAt = Math.floor(Date.parse(run.startedAt) / SECOND) * SECOND;
  return since >= startedAt && clock.now() - since > UNSERVED_MS;
}
