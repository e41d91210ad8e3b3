import {
  corruptInforomIn,
  isFailureLine,
  lostAddressIn,
} from '../../adapters/host/smi-messages.ts';
import { canonicalPciAddress } from '../../model/pci-address.ts';
import { checkDriverMismatch } from '../driver-mismatch.ts';
import { CORRUPT_INFOROM } from '../inforom.ts';
import { visibilityFinding } from '../visibility.ts';
import type { FormatReader, Sink } from './format-reader.ts';

/** A device that does not answer reads as all ones, its revision included. */
const SILENT_IN_LSPCI = /^(\S+) (?:3D|VGA compatible) controller\b[^:]*: NVIDIA .*\(rev ff\)/;

/** Reads the single lines in which nvidia-smi or lspci say that something is wrong. */
export class ErrorLines implements FormatReader {
  readonly format = 'error messages';
  readonly #sink: Sink;

  constructor(sink: Sink) {
    this.#sink = sink;
  }

  read(line: string): boolean {
    const { evidence } = this.#sink;
    const lost = lostAddressIn(line);
    const silent = canonicalPciAddress(SILENT_IN_LSPCI.exec(line)?.[1] ?? '');
    const corrupt = corruptInforomIn(line);
    if (lost || silent) {
      const message = `${lost ? 'nvidia-smi' : 'lspci'} cannot reach the GPU`;
      evidence
        .gpu({ pciAddress: lost ?? silent })
        .add([visibilityFinding('FellOffBus', message, line)]);
    } else if (corrupt) {
      evidence.gpu({ pciAddress: corrupt }).add([CORRUPT_INFOROM]);
    } else if (isFailureLine(line)) {
      const failure = visibilityFinding('ProbeFailed', `nvidia-smi failed: ${line}`);
      evidence.addToNode([...checkDriverMismatch(line), failure]);
    } else {
      return false;
    }
    return true;
  }
}
