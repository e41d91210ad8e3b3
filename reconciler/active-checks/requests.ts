// The runs that a person has asked for. Only one that names a drained GPU goes to it.
import type { Index } from '../../adapters/kube/store.ts';
import { clock } from '../../model/clock.ts';
import { resultOf, type ActiveCheck } from '../../model/resources/active-check.ts';
import type { Gpu, GpuStatus } from '../../model/resources/gpu.ts';
import { isoTime, MINUTE } from '../../model/time.ts';
import type { ClusterView } from '../cache/cluster-view.ts';

/** `gpuwarden run` can follow `gpuwarden drain` before the controller has stored the drain. */
const DRAIN_SLACK_MS = MINUTE;

export interface RunRequest {
  /** If it names these GPUs. It is then meant for one whose drain began before this. */
  namedAt?: string;
}

export class RunRequests {
  readonly #byCheck: Index<Gpu>;

  constructor(view: ClusterView) {
    this.#byCheck = view.gpus.index(({ spec }) => Object.keys(spec?.runNow ?? {}));
  }

  /** When each GPU that has yet to have its run was named, by UUID. */
  targetsOf(check: ActiveCheck): Map<string, number> {
    const { name, creationTimestamp } = check.metadata;
    const targets = new Map<string, number>();
    for (const { spec, status } of this.#byCheck.each(name)) {
      const at = Date.parse(spec?.runNow?.[name] ?? '');
      if (!status || at < Date.parse(creationTimestamp) || at > clock.now()) continue;
      if ((resultOf(check, status)?.startedAt ?? '') < isoTime(at)) targets.set(status.uuid, at);
    }
    return targets;
  }
}

export function isDue(check: ActiveCheck, gpu: GpuStatus): boolean {
  const round = check.status?.round;
  return round !== undefined && (resultOf(check, gpu)?.startedAt ?? '') < round.since;
}

export function findRequest(
  check: ActiveCheck,
  gpus: GpuStatus[],
  targets: Map<string, number>,
): RunRequest | undefined {
  const namedAt = gpus.map(({ uuid }) => targets.get(uuid)).find(Boolean);
  if (namedAt) return { namedAt: isoTime(namedAt + DRAIN_SLACK_MS) };
  const isRunNow = check.status?.round?.trigger === 'RunNow';
  return isRunNow && gpus.some((gpu) => isDue(check, gpu)) ? {} : undefined;
}
