import { LIMITS } from '../../../model/limits.ts';
import { canonicalPciAddress } from '../../../model/pci-address.ts';
import { plainLine } from '../../../model/text.ts';
import { visibilityFinding } from '../../../checks/visibility.ts';
import { LSPCI, type FormatReader, type Sink } from '../../../saved/format-reader.ts';
import { TooManyGpus } from '../../../saved/saved-evidence.ts';

const DEVICE = /^((?:[0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]) (.*)$/i;
// With names, with -n, and with -m.
const GPU = /^"?((3D|VGA compatible) controller\b[^:"]{0,10}(: |" ")NVIDIA|030[02]: 10de:)/i;
const SWITCH = /^"?(Bridge\b[^:"]{0,10}(: |" ")NVIDIA|0680: 10de:)/i;
/** A device that does not answer reads as all ones, its revision and header type included. */
const SILENT = /\(rev ff\)|^!!! Unknown header type 7f/;
const DRIVER = /^Kernel (driver in use|modules): (\S+)/;

/** Reads lspci, which shows the GPUs that nvidia-smi should list. */
export class Lspci implements FormatReader {
  readonly format = LSPCI;
  readonly #sink: Sink;
  #gpu: string | undefined;

  constructor(sink: Sink) {
    this.#sink = sink;
  }

  read(line: string): boolean {
    const { evidence } = this.#sink;
    const [, address = '', description = ''] = DEVICE.exec(line) ?? [];
    const pciAddress = address && canonicalPciAddress(address);
    if (pciAddress) {
      this.#gpu = GPU.test(description) ? pciAddress : undefined;
      const isSwitch = SWITCH.test(description);
      if (isSwitch)
        evidence.addNodeReadings({ switches: [{ pciAddress, answers: !SILENT.test(line) }] });
      if (!this.#gpu) return isSwitch;
    }
    if (!this.#gpu) return false;

    const [, kind, name = ''] = DRIVER.exec(line) ?? [];
    const isSilent = SILENT.test(line);
    if (!pciAddress && !kind && !isSilent) return false;
    const gpu = evidence.onBus.get(this.#gpu) ?? {};
    if (evidence.onBus.size > LIMITS.savedGpus) throw new TooManyGpus();
    evidence.onBus.set(this.#gpu, gpu);
    if (kind === 'modules') gpu.isUnbound = gpu.driver === undefined;
    else if (kind) gpu.driver = plainLine(name, 40);
    if (isSilent) {
      const loss = visibilityFinding('FellOffBus', 'lspci cannot reach the GPU', line);
      evidence.gpu({ pciAddress: this.#gpu }).add([loss]);
    }
    return true;
  }

  end(): void {
    this.#gpu = undefined;
  }
}
