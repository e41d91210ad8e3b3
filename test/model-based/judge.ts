import { breachesAtRest, breachesBy } from '../../lab/invariants/invariants.ts';
import { RESOURCE_SLICES } from '../../model/resources/dra.ts';
import { describeDeed, labelsOf } from './describe-deed.ts';

const parsedSlices = new WeakMap();

/** Holds each deed against the invariants, and keeps count of all that happens. */
export class Judge {
  breaches = [];
  counts = {};
  /** Kept only for a history that has to be explained. */
  story;
  lastDeedAt;
  /** The GPU that was last in the news, which steps aim at to meet an operation half way. */
  focus;
  #world;

  constructor(world, isTold) {
    this.#world = world;
    this.story = isTold ? [] : undefined;
    this.lastDeedAt = world.clock.now;
  }

  deed(deed) {
    this.lastDeedAt = this.#world.clock.now;
    this.focus = deed.uuid ?? deed.after?.spec?.order?.uuid ?? this.focus;
    for (const label of labelsOf(deed)) this.count(label);
    this.tell(() => describeDeed(deed));
    this.breaches.push(...breachesBy(deed, this.#scene()));
  }

  breachesAtRest() {
    const metrics = this.#world.replicas.map((replica) => replica.metrics()).find(Boolean);
    return metrics ? breachesAtRest({ ...this.#scene(), metrics }) : ['no replica leads'];
  }

  note(happening) {
    this.count(happening);
    if (!happening.startsWith('Event')) this.tell(() => happening);
  }

  count(label) {
    this.counts[label] = (this.counts[label] ?? 0) + 1;
  }

  tell(sentence) {
    if (!this.story) return;
    const seconds = (this.#world.clock.elapsedMs / 1000).toFixed(3).padStart(8);
    this.story.push(`${seconds} ${sentence()}`.replaceAll('-0000-4000-8000-000000000000', ''));
  }

  #scene() {
    const { store, clock, settings, cards } = this.#world;
    return {
      now: clock.now,
      settings,
      nodes: store.all('nodes'),
      gpuNodes: store.all('gpunodes'),
      gpus: store.all('gpus'),
      slices: store.all('resourceslices').map(parseSlice),
      claims: store.all('resourceclaims'),
      rules: store.all('devicetaintrules'),
      requests: store.all('composabilityrequests'),
      resources: store.all('composableresources'),
      cards: cards.map(({ uuid, node, origin, isOnBus, hasFailed, fault, process }) => {
        return { uuid, node, origin, isOnBus, hasFailed, fault, isHeldByProcess: !!process };
      }),
    };
  }
}

function parseSlice(slice) {
  if (!parsedSlices.has(slice)) parsedSlices.set(slice, RESOURCE_SLICES.schema.parse(slice));
  return parsedSlices.get(slice);
}
