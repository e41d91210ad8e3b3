import { NODE_CHECKS } from '../../checks/all-checks.ts';
import { CheckRunner } from '../../checks/check-runner.ts';
import { dated, type Finding, type Observation } from '../../model/finding.ts';
import type { InfinibandPort, NodeReadings, ToolAnswer } from '../../model/readings.ts';
import type { KnownPort, NodeReport } from '../../model/resources/gpu-node.ts';
import type { HostState } from './host-state.ts';

/** Feeds the checks that are about the node, and about no one GPU. */
export class NodeChecks {
  readonly runner: CheckRunner<NodeReadings>;
  /** The latest of each source, for the metrics. */
  readings: Partial<NodeReadings> = {};
  /** The ports that have been active in this boot, each with its best rate. */
  knownPorts: KnownPort[];
  ofSwitchManager: Observation[] = [];
  readonly #host: HostState;
  #findings: Finding[];

  constructor(host: HostState, restored: NodeReport | undefined) {
    this.#host = host;
    this.#findings = restored?.findings ?? [];
    this.knownPorts = restored?.infinibandPorts ?? [];
    this.runner = new CheckRunner(NODE_CHECKS, {
      ...host.runnerOptions,
      restored: this.#findings,
      pastPeaks: () =>
        Object.fromEntries(this.knownPorts.map(({ name, gigabits }) => [name, gigabits])),
      isStarting: () => host.isSettling,
    });
  }

  record(readings: Partial<NodeReadings>, readAt: number): void {
    this.readings = { ...this.readings, ...readings };
    this.runner.record(readings, readAt);
    if (readings.infinibandPorts) this.#notePorts(readings.infinibandPorts);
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

  #notePorts(ports: InfinibandPort[]): void {
    const { peaks } = this.runner;
    this.knownPorts = ports.flatMap(({ name }) => {
      const gigabits = peaks[name];
      return gigabits === undefined ? [] : [{ name, gigabits }];
    });
  }
}
