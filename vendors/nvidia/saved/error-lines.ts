import {
  corruptInforomIn,
  isFailureLine,
  lostAddressIn,
  saysNoDevices,
  saysVersionMismatch,
} from '../smi/messages.ts';
import { visibilityFinding } from '../../../checks/visibility.ts';
import type { FormatReader, Sink } from '../../../saved/format-reader.ts';

/** Reads the single lines in which nvidia-smi says that something is wrong. */
export class ErrorLines implements FormatReader {
  readonly format = 'error messages';
  readonly #sink: Sink;

  constructor(sink: Sink) {
    this.#sink = sink;
  }

  read(line: string): boolean {
    const { evidence } = this.#sink;
    const lost = lostAddressIn(line);
    const corrupt = corruptInforomIn(line);
    if (lost) {
      const message = 'nvidia-smi cannot reach the GPU';
      evidence.gpu({ pciAddress: lost }).add([visibilityFinding('FellOffBus', message, line)]);
    } else if (corrupt) {
      evidence.gpu({ pciAddress: corrupt }).addReadings({ inforom: { isCorrupt: true } });
    } else if (isFailureLine(line)) {
      evidence.toolFoundNone ||= saysNoDevices(line);
      const mismatch = saysVersionMismatch(line) ? line : undefined;
      evidence.addNodeReadings({ driverVersions: { mismatch, isAnyGpuRead: false } });
      const failure = visibilityFinding('ProbeFailed', `nvidia-smi failed: ${line}`);
      evidence.addToNode([failure]);
    } else {
      return false;
    }
    return true;
  }
}
