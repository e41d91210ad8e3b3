import { flagName } from '../model/settings/definitions.ts';
import { builtFile } from './built-file.ts';
import { LOOPBACK } from './processes/ports.ts';
import type { LabProcess } from './processes/supervisor.ts';
import type { LabContext } from './lab-context.ts';

/** Settings by key, passed as flags. */
export type Flags = Record<string, string | number | boolean | undefined>;

interface Launch {
  name: string;
  command: string;
  flags: Flags;
  env: Record<string, string>;
}

export interface Series {
  name: string;
  labels: Record<string, string>;
  value: number;
}

/** The real agent or controller, as a process of the lab. It keeps its ports across restarts. */
export class GpuwardenProcess {
  readonly metricsAddress: string;
  readonly probeAddress: string;
  /** Another build to run from the next start, such as an earlier release. */
  program: string | undefined;
  readonly #context: LabContext;
  readonly #launch: Launch;
  #process: LabProcess | undefined;

  static async prepare(context: LabContext, launch: Launch) {
    return new GpuwardenProcess(context, launch, [
      await context.ports.take(),
      await context.ports.take(),
    ]);
  }

  private constructor(context: LabContext, launch: Launch, [metrics, probes]: number[]) {
    this.#context = context;
    this.#launch = launch;
    this.metricsAddress = `${LOOPBACK}:${metrics}`;
    this.probeAddress = `${LOOPBACK}:${probes}`;
  }

  get process(): LabProcess {
    if (!this.#process) throw new Error(`${this.#launch.name} has not been started`);
    return this.#process;
  }

  /** Starts it, or restarts it, and waits until it is ready. */
  async start(flags: Flags = {}, variables: Record<string, string> = {}): Promise<void> {
    await this.stop();
    const { name, command, env } = this.#launch;
    const addresses = {
      metricsBindAddress: this.metricsAddress,
      healthProbeBindAddress: this.probeAddress,
    };
    const args = Object.entries({ ...addresses, ...this.#launch.flags, ...flags })
      .filter(([, value]) => value !== undefined)
      .map(([key, value]) => `${flagName(key)}=${value}`);
    this.#process = this.#context.supervisor.start(
      name,
      process.execPath,
      [this.program ?? builtFile('gpuwarden'), command, ...args],
      { env: { ...env, ...variables } },
    );
    await this.#process.until('to be ready', () => this.isReady(), this.#context.signal);
  }

  async stop(signal?: NodeJS.Signals): Promise<number | null | undefined> {
    return this.#process?.stop(signal);
  }

  async isReady(): Promise<boolean> {
    const response = await fetch(`http://${this.probeAddress}/readyz`);
    await response.text();
    return response.ok;
  }

  /** From both ports. */
  async allSeries(): Promise<Series[]> {
    const pages = [this.metricsAddress, this.probeAddress].map(async (address) =>
      (await fetch(`http://${address}/metrics`)).text(),
    );
    return (await Promise.all(pages)).flatMap(parseExposition);
  }

  /** The series of one metric that have the given labels. */
  async series(name: string, labels: Record<string, string> = {}): Promise<Series[]> {
    return (await this.allSeries()).filter(
      (series) =>
        series.name === name &&
        Object.entries(labels).every(([key, value]) => series.labels[key] === value),
    );
  }

  async metric(name: string, labels: Record<string, string> = {}): Promise<number | undefined> {
    return (await this.series(name, labels))[0]?.value;
  }
}

export function parseExposition(text: string): Series[] {
  return [...text.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(
    ([, name = '', labels = '', value]) => ({
      name,
      labels: Object.fromEntries(
        [...labels.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g)].map(([, key = '', text = '']) => [
          key,
          text,
        ]),
      ),
      value: Number(value),
    }),
  );
}
