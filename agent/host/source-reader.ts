import { SingleFlight } from '../../adapters/background/single-flight.ts';
import { TIMED_OUT } from '../../adapters/timing.ts';
import type { NodeReadings } from '../../model/readings.ts';
import type { HostSettings } from '../../model/settings/definitions.ts';
import type { NodeChecks } from './node-checks.ts';
import type { NodeSource } from './node-sources.ts';

/** Reads one source about the server, and gives that to the node's checks. */
export class SourceReader {
  readonly source: NodeSource;
  /** Absent until it has answered. */
  isObserved: boolean | undefined;
  readonly #flight: SingleFlight<NodeReadings[keyof NodeReadings]>;
  readonly #checks: NodeChecks;

  constructor(source: NodeSource, settings: HostSettings, checks: NodeChecks) {
    this.source = source;
    this.#checks = checks;
    this.#flight = new SingleFlight(
      () => source.read(settings),
      () => settings.probeTimeout * (source.timeouts ?? 1),
    );
  }

  /** Returns whether it got its reading. Without one, what was found before stands. */
  async read(): Promise<boolean> {
    const { source } = this;
    const reading = await this.#flight.read().catch((error: unknown) => {
      this.#checks.recordFailure(source.topic);
      throw error;
    });
    if (reading === TIMED_OUT) {
      this.#checks.recordFailure(source.topic);
      return false;
    }
    this.isObserved = !source.isAbsent(reading.value);
    this.#checks.record({ [source.topic]: reading.value }, reading.readAt);
    return true;
  }
}
