import { CustomCommand } from '../../adapters/host/custom-command.ts';
import { TIMED_OUT, within } from '../../adapters/timing.ts';
import { clock } from '../../model/clock.ts';
import type { Finding } from '../../model/finding.ts';
import { canonicalUuid } from '../../model/gpu-uuid.ts';
import { canonicalPciAddress } from '../../model/pci-address.ts';
import { isPresent, type NodeReport } from '../../model/resources/gpu-node.ts';
import type { CustomCheck } from '../../model/settings/custom-checks.ts';
import { selectsNode, type NodeIdentity } from '../../model/settings/node-filter.ts';
import type { CustomCheckRun } from '../../model/snapshots.ts';
import { resultOf, type CustomResult } from '../../checks/custom-result.ts';
import { CustomFindings, NODE } from './custom-findings.ts';
import type { HostState } from './host-state.ts';
import type { Inventory } from './inventory.ts';
import type { Slot } from './slot.ts';

const KILL_WAIT_MS = 2000;

/** Runs the operator's own checks, each by itself. */
export class CustomChecks {
  node: NodeIdentity = { name: '' };
  readonly #host: HostState;
  readonly #inventory: Inventory;
  readonly #findings: CustomFindings;
  readonly #lastRuns = new Map<string, CustomCheckRun>();
  readonly #startedAt = new Map<string, number>();
  readonly #running = new Set<string>();
  readonly #commands = new Set<CustomCommand>();
  #interruptions = 0;

  constructor(host: HostState, inventory: Inventory, stored: NodeReport | undefined) {
    this.#host = host;
    this.#inventory = inventory;
    this.#findings = new CustomFindings(stored);
  }

  get lastRuns(): CustomCheckRun[] {
    return this.#configured().flatMap(({ name }) => this.#lastRuns.get(name) ?? []);
  }

  /** On a GPU, or without a UUID, on the node. */
  findingsOn(uuid = NODE): Finding[] {
    const names = this.#configured().map(({ name }) => name);
    return this.#findings.on(uuid).filter(({ customCheck = '' }) => names.includes(customCheck));
  }

  ownsProcessGroup(id: number | undefined): boolean {
    return id !== undefined && [...this.#commands].some(({ processGroup }) => processGroup === id);
  }

  /** Starts each check whose time has come. Each promise ends with that check's result. */
  startDue(): Promise<void>[] {
    // A check that failed because the driver was not up yet would need a person to undo it.
    if (this.#host.isSettling) return [];
    const isDue = ({ name, interval }: CustomCheck) =>
      !this.#running.has(name) &&
      performance.now() - (this.#startedAt.get(name) ?? -Infinity) >= interval;
    return this.#configured()
      .filter(isDue)
      .map((check) => this.#run(check));
  }

  /** Ends the commands that run, since they may have a GPU open. Their results do not count. */
  async interrupt(): Promise<void> {
    this.#interruptions++;
    for (const name of this.#running) this.#startedAt.delete(name);
    const commands = [...this.#commands];
    for (const command of commands) command.kill();
    await within(KILL_WAIT_MS, Promise.all(commands.map(({ gone }) => gone)));
  }

  #configured(): CustomCheck[] {
    return this.#host.settings.customChecks.filter((check) => selectsNode(check, this.node));
  }

  /** The GPUs to run it for, or one entry without a GPU for the node. */
  #subjectsOf(check: CustomCheck): (Slot | undefined)[] {
    const gpus = this.#inventory.all().filter((slot) => isPresent(slot) && isOfModel(slot, check));
    if (check.scope === 'gpu') return gpus.filter(({ uuid, readings }) => uuid && readings);
    return !check.models || gpus.length > 0 ? [undefined] : [];
  }

  async #run(check: CustomCheck): Promise<void> {
    const subjects = this.#subjectsOf(check);
    if (subjects.length === 0) return;
    const interruptions = this.#interruptions;
    const results: CustomResult[] = [];
    let gone: Promise<unknown> = Promise.resolve();
    this.#running.add(check.name);
    this.#startedAt.set(check.name, performance.now());
    try {
      for (const gpu of subjects) {
        const command = this.#start(check, gpu);
        gone = command.gone;
        const outcome = await command.outcome;
        // The next one would get stuck in the driver too.
        const isStuck = (await within(KILL_WAIT_MS, gone)) === TIMED_OUT;
        if (interruptions !== this.#interruptions) return;
        results.push(this.#record(check, gpu?.uuid, resultOf(check, outcome)));
        if (isStuck) break;
      }
      this.#conclude(check, results);
    } finally {
      void gone.then(() => this.#running.delete(check.name));
    }
  }

  #start(check: CustomCheck, gpu: Slot | undefined): CustomCommand {
    const command = new CustomCommand(check, this.#host.settings.hostRoot, {
      NODE_NAME: this.node.name,
      ...(gpu && {
        GPU_UUID: gpu.uuid ?? '',
        GPU_PCI_ADDRESS: gpu.pciAddress,
        GPU_MINOR: String(gpu.minor ?? ''),
        GPU_MODEL: gpu.model ?? '',
      }),
    });
    this.#commands.add(command);
    void command.gone.then(() => this.#commands.delete(command));
    return command;
  }

  #record(check: CustomCheck, uuid: string | undefined, result: CustomResult): CustomResult {
    const { status, message, gpus = [] } = result;
    if (status === 'pass') this.#findings.setFailures(check, [], message, uuid);
    if (status !== 'fail') return result;

    const names = uuid ? [uuid] : gpus;
    const stranger = names.find((name) => !this.#uuidOf(name));
    if (stranger !== undefined)
      return { status: 'error', message: `it blames "${stranger}", which is no GPU of this node` };
    const blamed = new Set(names.flatMap((name) => this.#uuidOf(name) ?? []));
    this.#findings.setFailures(check, blamed.size > 0 ? [...blamed] : [NODE], message, uuid);
    return result;
  }

  #conclude(check: CustomCheck, results: CustomResult[]): void {
    const withStatus = (wanted: string) => results.find(({ status }) => status === wanted);
    const error = withStatus('error');
    this.#findings.setError(check, error?.message);
    const status = (withStatus('fail') ?? error)?.status ?? 'pass';
    this.#lastRuns.set(check.name, { name: check.name, status, endedAt: clock.now() });
  }

  #uuidOf(name: string): string | undefined {
    const slot =
      this.#inventory.find(canonicalUuid(name) ?? '') ??
      this.#inventory.at(canonicalPciAddress(name) ?? '');
    return slot?.uuid;
  }
}

function isOfModel({ model = '' }: Slot, { models }: CustomCheck): boolean {
  return models?.some((part) => model.toLowerCase().includes(part.toLowerCase())) ?? true;
}
