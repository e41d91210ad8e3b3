import { NODE_CHECKS } from '../../checks/all-checks.ts';
import { CheckRunner } from '../../checks/check-runner.ts';
import { dated, type Finding, type Observation } from '../../model/finding.ts';
import type { NodeReadings, ToolAnswer } from '../../model/readings.ts';
import type { HostStart, HostState } from './host-state.ts';
import { NetworkHistory } from './network-history.ts';

/** Feeds the checks that are about the node, and about no one GPU. */
export class NodeChecks {
  readonly runner: CheckRunner<NodeReadings>;
  /** The latest of each source, for the metrics. */
  readings: Partial<NodeReadings> = {};
  readonly network: NetworkHistory;
  ofSwitchManager: Observation[] = [];
  readonly #host: HostState;
  #findings: Finding[];

  constructor(host: HostState, start: HostStart) {
    this.#host = host;
    this.#findings = start.restored?.findings ?? [];
    this.network = new NetworkHistory(start);
    this.runner = new CheckRunner(NODE_CHECKS, {
      ...host.runnerOptions,
      restored: this.#findings,
      pastPeaks: () => this.network.peaks(this.readings.rdma),
      isStarting: () => host.isSettling,
    });
  }

  record(readings: Partial<NodeReadings>, readAt: number): void {
    this.readings = { ...this.readings, ...readings };
    const rdma = readings.rdma && this.network.noteAdapters(readings.rdma);
    this.runner.record({ ...readings, rdma }, readAt);
    if (rdma) this.network.notePorts(rdma, this.runner.peaks);
  }

  recordFailure(topic: keyof NodeReadings): void {
    this.readings = { ...this.readings, [topic]: undefined };
    this.runner.noteSource((needed) => needed === topic, { hasFailed: true });
  }

  recordAnswers(answers: ToolAnswer[], readAt: number): void {
    const [mismatch] = answers.flatMap((answer) =>
      answer.kind === 'failed' && answer.isVersionMismatch ? [answer.message] : [],
    );
    const isAnyGpuRead = answers.some(({ kind }) => kind === 'read');
    this.runner.record({ driverVersions: { mismatch, isAnyGpuRead } }, readAt);
  }

  /** Its own findings and the given ones, each dated from when it began. */
  findings(knownGpus: number, others: Observation[], now: number): Finding[] {
    const { upgrade, isSettling, vendor } = this.#host;
    const isBlind = knownGpus === 0 && others.some(({ reason }) => reason === 'SysfsUnreadable');
    // These two change with time alone.
    const gpuCount = { known: knownGpus, isFinal: !isSettling && !isBlind };
    const underWay = upgrade && { ...upgrade, step: vendor.describeUpgradeStep(upgrade.step) };
    this.runner.record({ gpuCount, driverUpgrade: { underWay, now } }, performance.now());

    const own = this.runner.observations;
    // An upgrade replaces the libraries and restarts the switch manager.
    const standing = upgrade
      ? own.filter(({ reason }) => reason !== 'DriverMismatch')
      : [...own, ...this.ofSwitchManager];
    this.#findings = dated([...standing, ...others], this.#findings, now);
    return this.#findings;
  }
}
