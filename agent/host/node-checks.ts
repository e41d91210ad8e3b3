import type { PciBus } from '../../adapters/host/pci-bus.ts';
import type { SmiAnswer } from '../../vendors/nvidia/smi/query.ts';
import { dated, type Finding, type Observation } from '../../model/finding.ts';
import type { Reason } from '../../model/reasons.ts';
import type { NodeReport } from '../../model/resources/gpu-node.ts';
import { checkDriverMismatch } from '../../checks/driver-mismatch.ts';
import { checkDriverUpgrade } from '../../checks/driver-upgrade.ts';
import { checkNvSwitches } from '../../checks/nvlink.ts';
import { checkGpuCount } from '../../checks/visibility.ts';
import type { HostState } from './host-state.ts';
import { InfinibandWatch } from './infiniband-watch.ts';
import type { Inventory } from './inventory.ts';
import { Lasting } from '../../checks/history/grace-period.ts';

/** The readings that are about the node, and about no one GPU. */
export class NodeChecks {
  readonly infiniband: InfinibandWatch;
  readonly #host: HostState;
  readonly #inventory: Inventory;
  readonly #switches: Lasting;
  #mismatch: Observation[];
  #findings: Finding[];

  constructor(host: HostState, inventory: Inventory, restored: NodeReport | undefined) {
    this.#host = host;
    this.#inventory = inventory;
    this.#findings = restored?.findings ?? [];
    const restoredFor = (wanted: Reason) =>
      this.#findings.filter(({ reason }) => reason === wanted);
    this.infiniband = new InfinibandWatch(host, restored);
    this.#switches = new Lasting(restoredFor('NvSwitchLost'));
    this.#mismatch = restoredFor('DriverMismatch');
  }

  recordSwitches(nvSwitches: PciBus['nvSwitches'], readAt: number): void {
    this.#switches.record(checkNvSwitches(nvSwitches), readAt, this.#host.linkGraceMs);
  }

  /** Only a GPU that is read shows that a mismatch is over. */
  recordAnswers(answers: SmiAnswer[]): void {
    const [mismatch] = answers.flatMap((answer) =>
      answer.kind === 'failed' ? checkDriverMismatch(answer.message) : [],
    );
    if (mismatch) this.#mismatch = [mismatch];
    else if (answers.some(({ kind }) => kind === 'row')) this.#mismatch = [];
  }

  /** Its own findings and the given ones, each dated from when it began. */
  findings(others: Observation[], now: number): Finding[] {
    const { settings, upgrade, isSettling } = this.#host;
    const known = this.#inventory.all().length;
    const wasLow = this.#findings.some(({ reason }) => reason === 'GpuCountLow');
    const isBlind = known === 0 && others.some(({ reason }) => reason === 'SysfsUnreadable');
    const observations = [
      ...((isSettling || isBlind) && !wasLow ? [] : checkGpuCount(known, settings.expectedGpus)),
      ...(upgrade
        ? checkDriverUpgrade(upgrade, settings.driverUpgradeTimeout, now)
        : this.#mismatch),
      ...this.#switches.confirmed,
      ...(upgrade ? [] : this.#host.switchManager.observations),
      ...this.infiniband.observations,
      ...others,
    ];
    this.#findings = dated(observations, this.#findings, now);
    return this.#findings;
  }
}
