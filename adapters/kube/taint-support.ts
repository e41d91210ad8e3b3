import type { Logger } from 'pino';
import type { CordonCause } from '../../model/isolation.ts';
import { MINUTE } from '../../model/time.ts';
import { errorFields } from '../error-report.ts';
import { LineSplitter } from '../text/lines.ts';
import type { KubeClient } from './client.ts';

const MAX_LINE_LENGTH = 4096;
const GATE_OFF = /^kubernetes_feature_enabled\{name="DRADeviceTaint(s|Rules)",.*\} 0$/;
const UNSAFE_VERSION = /^v1\.36\.[0-2](?!\d)/;
/** Behind a load balancer, an API server can restart without breaking a watch. */
const GATE_RECHECK_MS = 10 * MINUTE;

export const ADVICE = {
  UnsafeVersion:
    'on Kubernetes 1.36.0 to 1.36.2 a DeviceTaintRule can crash the scheduler, so a bad GPU cordons its node; upgrade to 1.36.3 or later',
  GateOff:
    'DeviceTaintRules are served but do nothing, so a bad GPU cordons its node; set the feature gate DRADeviceTaints (from 1.35 also DRADeviceTaintRules) on the API server, scheduler and controller manager',
} satisfies Partial<Record<CordonCause, string>>;

/** Whether the DeviceTaintRules that a cluster serves are safe, and do anything. */
export class TaintSupport {
  problem: keyof typeof ADVICE | undefined;
  areGatesKnown = false;
  onChange: () => void = () => undefined;
  readonly #client: KubeClient;
  readonly #log: Logger;
  #isGateOn = true;
  #gateReadAt = -Infinity;

  constructor(client: KubeClient, log: Logger) {
    this.#client = client;
    this.#log = log;
  }

  async probe(mayHaveRestarted: boolean): Promise<void> {
    const call = { method: 'GET', path: '/version' } as const;
    const { gitVersion } = (await this.#client.transport.json(call)) as { gitVersion: string };
    if (mayHaveRestarted || performance.now() - this.#gateReadAt > GATE_RECHECK_MS) {
      this.#isGateOn = await this.#readGates();
      this.#gateReadAt = performance.now();
    }
    const gateProblem = this.#isGateOn ? undefined : 'GateOff';
    const problem = UNSAFE_VERSION.test(gitVersion) ? 'UnsafeVersion' : gateProblem;
    if (problem === this.problem) return;
    this.problem = problem;
    if (problem) this.#log.warn(ADVICE[problem]);
    this.onChange();
  }

  /** The API server stores rules whatever its gates, and only its metrics say how they are set. */
  async #readGates(): Promise<boolean> {
    try {
      const response = await this.#client.transport.open({ method: 'GET', path: '/metrics' });
      this.areGatesKnown = true;
      const splitter = new LineSplitter(MAX_LINE_LENGTH);
      for await (const chunk of response.setEncoding('utf8') as AsyncIterable<string>) {
        if (splitter.push(chunk).some((line) => GATE_OFF.test(line))) return false;
      }
      return true;
    } catch (error) {
      // Some providers keep these metrics to themselves, which must not stop the controller.
      this.#log.warn(errorFields(error), 'cannot tell whether device taints are switched on');
      return this.#isGateOn;
    }
  }
}
