import type { ActiveCheck } from '../../model/resources/active-check.ts';
import type { GpuStatus } from '../../model/resources/gpu.ts';
import { sameJson } from '../../model/same-json.ts';
import type { Sources } from '../cache/sources.ts';
import { nodeProgress, sumOf, type CheckProgress, type Subject } from './check-progress.ts';

interface Known {
  /** All that it rests on, other than the nodes' own objects. */
  premises: string;
  byNode: Map<string, CheckProgress>;
  /** The nodes whose part may be out of date. */
  changed: Set<string>;
  /** Set while every node is in `byNode`. */
  sum?: CheckProgress;
}

/**
 * The state of each check on the whole fleet. A node is looked at again only if it has changed, if
 * a run is about to start there, or if time alone can end its wait.
 */
export class FleetProgress {
  readonly #context: Pick<Sources, 'view' | 'settings'>;
  /** By the check's name. */
  readonly #known = new Map<string, Known>();

  constructor(context: Pick<Sources, 'view' | 'settings'>) {
    this.#context = context;
    context.view.activeChecks.onChange((current, previous) => {
      if (!current && previous) this.#known.delete(previous.metadata.name);
    });
  }

  noteChange(node: string): void {
    for (const { changed } of this.#known.values()) changed.add(node);
  }

  /** Later calls may return the same object, so do not change it. */
  of(subject: Subject): CheckProgress {
    const known = this.#knownOf(subject);
    for (const node of known.changed) this.#refresh(node, subject, known);
    known.changed.clear();
    if (known.sum) return known.sum;
    const nodes = this.#context.view.gpusByNode.keys();
    const parts = nodes.map((node) => known.byNode.get(node) ?? this.#learn(node, subject, known));
    const sum = sumOf(subject.check, parts);
    if (known.byNode.size === nodes.length) known.sum = sum;
    return sum;
  }

  /** A run has to yield to what no node's objects show, such as a pod that waits for an attach. */
  isStillReady(subject: Subject, [gpu]: GpuStatus[]): boolean {
    if (!gpu) return false;
    this.noteChange(gpu.node);
    const { ready } = nodeProgress(this.#context, subject, gpu.node);
    return ready.some(([first]) => first?.uuid === gpu.uuid);
  }

  /** Most changes, and a quiet node's turn, leave a check as it was. The fleet's sum then stands. */
  #refresh(node: string, subject: Subject, known: Known): void {
    const before = known.byNode.get(node);
    known.byNode.delete(node);
    const hasGpus = this.#context.view.gpusByNode.count(node) > 0;
    if (hasGpus) this.#learn(node, subject, known);
    if ((hasGpus || before) && !isSame(before, known.byNode.get(node))) known.sum = undefined;
  }

  #learn(node: string, subject: Subject, { byNode }: Known): CheckProgress {
    const { view, settings } = this.#context;
    const { demand } = subject;
    // Asked first, since the idle time can end while the node is looked at.
    const isLeftToWorkloads =
      demand.awaitsAttach(node) ||
      view.gpusOn(node).some((gpu) => demand.idleMs(gpu) < settings.activeCheckIdleTime);
    const progress = nodeProgress(this.#context, subject, node);
    const { InUse, RetryAfterError } = progress.waitingFor;
    const endsWithTime = RetryAfterError ?? (InUse && isLeftToWorkloads);
    if (!endsWithTime) byNode.set(node, progress);
    return progress;
  }

  #knownOf({ check, isRefused, targets }: Subject): Known {
    const { view } = this.#context;
    const checks = view.activeChecks.all().map(premisesOf);
    const premises = JSON.stringify([checks, view.whyPaused, isRefused, [...targets]]);
    const last = this.#known.get(check.metadata.name);
    const known =
      last?.premises === premises
        ? last
        : { premises, byNode: new Map(), changed: new Set<string>() };
    this.#known.set(check.metadata.name, known);
    return known;
  }
}

function isSame(a: CheckProgress | undefined, b: CheckProgress | undefined): boolean {
  const asJson = (progress: CheckProgress) => ({ ...progress, atGate: [...progress.atGate] });
  return a !== undefined && b !== undefined && sameJson(asJson(a), asJson(b));
}

/** Each counts for all the others, since they can depend on it. */
function premisesOf({ metadata: { uid, generation }, status }: ActiveCheck) {
  return [uid, generation, status && [status.round, status.isForAllVendors]];
}
