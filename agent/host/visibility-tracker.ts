import { UPGRADE_UNDER_WAY } from '../../checks/node/driver-upgrade.ts';
import {
  checkBus,
  checkDriver,
  visibilityFinding,
  type GpuSources,
} from '../../checks/visibility.ts';
import { healthOf, type Finding, type Observation } from '../../model/finding.ts';
import { isBroken } from '../../model/health.ts';
import { isLoss } from '../../model/reasons.ts';
import type { HostState } from './host-state.ts';

const isFault = (observation: Observation) => isBroken(healthOf([observation]));
const hasFault = (reported: Finding[]) =>
  reported.some((finding) => finding.check === 'visibility' && isFault(finding));

export const toBeConfirmed = ({ message }: Observation) =>
  visibilityFinding('ReadingPending', `To be confirmed: ${message}`);

/** Calls a GPU lost or not visible only when a later reading of the same source agrees. */
export class VisibilityTracker {
  busReadAt = 0;
  answeredAt = 0;
  /** It has been lost since its last good reading. */
  wasLost: boolean;
  readonly #host: HostState;
  #suspectedAt: number | undefined;

  constructor(host: HostState, restored: Finding[]) {
    this.#host = host;
    this.wasLost = restored.some(({ check, reason }) => check === 'visibility' && isLoss(reason));
  }

  // `reported` is what the last report said of the GPU.

  needsSecondReading(reported: Finding[]): boolean {
    return this.#suspectedAt !== undefined && !hasFault(reported);
  }

  /** A driver that is starting can fail to bring a healthy GPU up at the first try. */
  mayYetComeUp({ reason }: Observation, reported: Finding[]): boolean {
    const isReported = reported.some((finding) => finding.reason === reason);
    return ['InitFailed', 'NotVisible'].includes(reason) && this.#host.isSettling && !isReported;
  }

  restart(): void {
    this.#suspectedAt = undefined;
  }

  observe(sources: GpuSources, reported: Finding[]): Observation | undefined {
    const { upgrade, vendor, settings } = this.#host;
    const onBus = checkBus(sources);
    const observation = onBus ?? (upgrade ? UPGRADE_UNDER_WAY : checkDriver(sources, vendor.names));
    if (!observation || !isFault(observation)) {
      this.restart();
      return observation;
    }
    if (this.mayYetComeUp(observation, reported)) {
      this.restart();
      return toBeConfirmed(observation);
    }
    const readAt = onBus ? this.busReadAt : this.answeredAt;
    this.#suspectedAt ??= readAt;
    if (!hasFault(reported) && readAt - this.#suspectedAt < settings.lossGrace)
      return toBeConfirmed(observation);
    this.wasLost ||= isLoss(observation.reason);
    return observation;
  }
}
