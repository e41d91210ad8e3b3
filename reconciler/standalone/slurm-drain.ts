import type { Logger } from 'pino';
import type { Scontrol, SlurmNode } from '../../adapters/slurm/scontrol.ts';
import { clock } from '../../model/clock.ts';
import type { SlurmSnapshot } from '../../model/snapshots.ts';
import type { StandaloneState } from '../../model/standalone-state.ts';
import { plainLine } from '../../model/text.ts';
import { isoTime } from '../../model/time.ts';
import type { LocalPlan } from './local-policy.ts';

/** Slurm has one reason for a node, so that is where a drain's owner is recorded. */
const OWN_PREFIX = 'gpuwarden: ';
const OUT_OF_SERVICE = ['DRAIN', 'DOWN', 'FAIL'];

export interface SlurmDrainOptions {
  scontrol: Scontrol;
  state: StandaloneState;
  bootId: string;
  isEnforcing: boolean;
  log: Logger;
  /** Plans afresh from the state and the latest readings. */
  plan: () => LocalPlan;
}

/** Keeps the node drained in Slurm for as long as one of its GPUs is held. */
export class SlurmDrain {
  snapshot: SlurmSnapshot | undefined;
  readonly #options: SlurmDrainOptions;
  /** A release covers nothing that was found after this. */
  #drainSeenAt = isoTime(clock.now());

  constructor(options: SlurmDrainOptions) {
    this.#options = options;
  }

  async sync(): Promise<boolean> {
    try {
      const node = await this.#options.scontrol.read();
      const drainedBy = await this.#bringInLine(node);
      this.snapshot = { isUp: true, drainedBy };
      return true;
    } catch (error) {
      this.snapshot = { isUp: false };
      throw error;
    }
  }

  async #bringInLine(node: SlurmNode): Promise<SlurmSnapshot['drainedBy']> {
    const { scontrol, state, isEnforcing, log, plan } = this.#options;
    const owner = ownerOf(node);
    if (owner === 'nobody') this.#noteRelease();
    if (owner !== 'gpuwarden') state.drainedInBoot = undefined;
    if (owner === 'other' || !isEnforcing) return owner;

    const { faults, gpus } = plan();
    const plannedAt = isoTime(clock.now());
    if (faults.length > 0) {
      const reason = reasonFor(faults);
      // `scontrol reboot` adds to the reason.
      if (owner === 'nobody' || !node.reason?.startsWith(reason)) {
        await scontrol.drain(reason);
        log.warn({ reason }, 'drained the node in Slurm');
      }
      state.drainedInBoot = this.#options.bootId;
      this.#drainSeenAt = plannedAt;
      return 'gpuwarden';
    }

    // With no record of why it was drained, only readings can show that all is well.
    const isInDoubt =
      gpus.length === 0 || gpus.some(({ health, retiredAt }) => health === 'Unknown' && !retiredAt);
    if (owner === 'nobody' || (state.drainedInBoot === undefined && isInDoubt)) return owner;
    state.drainedInBoot = undefined;
    await scontrol.undrain();
    log.info('undrained the node in Slurm');
    return 'nobody';
  }

  /** A drain that has gone within one boot was lifted by a person. Across boots, Slurm can do that itself. */
  #noteRelease(): void {
    const { state, bootId, log } = this.#options;
    if (state.drainedInBoot !== bootId) return;
    state.releasedAt = this.#drainSeenAt;
    log.warn('the node was resumed in Slurm, which acknowledges all evidence so far');
  }
}

function ownerOf({ states, reason }: SlurmNode): NonNullable<SlurmSnapshot['drainedBy']> {
  if (reason?.startsWith(OWN_PREFIX)) return states.includes('DRAIN') ? 'gpuwarden' : 'nobody';
  return states.some((state) => OUT_OF_SERVICE.includes(state)) ? 'other' : 'nobody';
}

/** scontrol strips quotes, and its reasons end up in lists that `|` separates. */
function reasonFor([first = '', ...others]: string[]): string {
  const text = plainLine(first.replace(/[^ -~]|["'|\\]/g, ' '), Infinity)
    .slice(0, 200)
    .trimEnd();
  return `${OWN_PREFIX}${text}${others.length > 0 ? ` (and ${others.length} more)` : ''}`;
}
