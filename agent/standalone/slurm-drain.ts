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
const STILL_DOWN = `${OWN_PREFIX}no GPU is held any more; the node is down for another cause`;
const OUT_OF_SERVICE = ['DRAIN', 'DOWN', 'FAIL'];
const REBOOTING = ['REBOOT_REQUESTED', 'REBOOT_ISSUED'];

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
  #hasToldOfReboot = false;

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
    // Down under our own reason, it can be drained without the loss of anybody's words.
    const isDown = node.states.includes('DOWN');
    if ((owner === 'other' && !(isDown && hasOwnReason(node))) || !isEnforcing) return owner;
    const isRebooting = node.states.some((flag) => REBOOTING.includes(flag));
    if (!isRebooting) this.#hasToldOfReboot = false;

    const { faults, gpus } = plan();
    const plannedAt = isoTime(clock.now());
    if (faults.length > 0) {
      const reason = reasonFor(faults);
      // `scontrol reboot` adds to the reason.
      if (owner !== 'gpuwarden' || !node.reason?.startsWith(reason)) {
        await scontrol.drain(reason);
        log.warn({ reason }, 'drained the node in Slurm');
      }
      // `scontrol cancel_reboot` can take the drain with it, and that is nobody's release.
      state.drainedInBoot = isRebooting ? undefined : this.#options.bootId;
      this.#drainSeenAt = plannedAt;
      return 'gpuwarden';
    }

    // With no record of why it was drained, only readings can show that all is well.
    const isInDoubt =
      gpus.length === 0 || gpus.some(({ health, retiredAt }) => health === 'Unknown' && !retiredAt);
    if (owner !== 'gpuwarden' || (state.drainedInBoot === undefined && isInDoubt)) return owner;
    state.drainedInBoot = undefined;
    // `scontrol reboot ASAP` relies on the same flag, and leaves no sign that it was ASAP.
    if (isRebooting) {
      if (!this.#hasToldOfReboot)
        log.info(
          'no GPU is held, but the node stays drained until its reboot is done or cancelled',
        );
      this.#hasToldOfReboot = true;
      return owner;
    }
    await scontrol.undrain(isDown ? STILL_DOWN : undefined);
    log.info(`undrained the node in Slurm${isDown ? ', where it is still down' : ''}`);
    return isDown ? 'other' : 'nobody';
  }

  /** A drain that has gone within one boot was lifted by a person. Across boots, Slurm can do that itself. */
  #noteRelease(): void {
    const { state, bootId, log } = this.#options;
    if (state.drainedInBoot !== bootId) return;
    state.releasedAt = this.#drainSeenAt;
    log.warn('the node was resumed in Slurm, which acknowledges all evidence so far');
  }
}

function hasOwnReason({ reason }: SlurmNode): boolean {
  return reason?.startsWith(OWN_PREFIX) ?? false;
}

function ownerOf(node: SlurmNode): NonNullable<SlurmSnapshot['drainedBy']> {
  if (hasOwnReason(node) && node.states.includes('DRAIN')) return 'gpuwarden';
  return node.states.some((state) => OUT_OF_SERVICE.includes(state)) ? 'other' : 'nobody';
}

/** scontrol strips quotes, and its reasons end up in lists that `|` separates. */
function reasonFor([first = '', ...others]: string[]): string {
  const text = plainLine(first.replace(/[^ -~]|["'|\\]/g, ' '), Infinity)
    .slice(0, 200)
    .trimEnd();
  return `${OWN_PREFIX}${text}${others.length > 0 ? ` (and ${others.length} more)` : ''}`;
}
