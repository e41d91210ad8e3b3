import type { Logger } from 'pino';
import { errorFields } from '../../adapters/error-report.ts';
import type { Fabric } from '../../adapters/fabric/fabric.ts';
import { messageOf } from '../../model/errors.ts';

/** Whether the fabric manager answers. It says nothing about any GPU. */
export class FabricReachability {
  /** Absent until the first probe has ended. */
  isUp: boolean | undefined;
  problem = 'the fabric manager has not been probed yet';
  onChange: () => void = () => undefined;
  readonly #fabric: Fabric;
  readonly #log: Logger;

  constructor(fabric: Fabric, log: Logger) {
    this.#fabric = fabric;
    this.#log = log;
  }

  async probe(): Promise<boolean> {
    const wasUp = this.isUp;
    try {
      await this.#fabric.probe();
      this.isUp = true;
      if (!wasUp) this.#log.info('the fabric manager answers');
    } catch (error) {
      const problem = messageOf(error);
      if (wasUp || problem !== this.problem)
        this.#log.error(errorFields(error), 'the fabric manager is unreachable');
      this.isUp = false;
      this.problem = problem;
    }
    if (this.isUp !== wasUp) this.onChange();
    return this.isUp;
  }
}
