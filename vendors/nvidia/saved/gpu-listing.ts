import { isFullyLinked, linksOfModel } from '../nvlink-models.ts';
import { GpuListing } from '../smi/gpu-listing.ts';
import type { FormatReader, Sink } from '../../../saved/format-reader.ts';

export class SavedGpuListing implements FormatReader {
  format = 'nvidia-smi -L';
  readonly #sink: Sink;
  readonly #listing = new GpuListing();

  constructor(sink: Sink) {
    this.#sink = sink;
  }

  read(line: string): boolean {
    const listed = this.#listing.read(line);
    if (!listed) return false;
    const gpu = this.#sink.evidence.gpu({ uuid: listed.uuid });
    gpu.model ??= listed.model;
    gpu.isListed = true;
    if (listed.nvlinks) {
      gpu.nvlinks = {
        status: listed.nvlinks === 'none' ? undefined : listed.nvlinks,
        shouldAllBeUp: isFullyLinked(gpu.model),
        hasLinkedPeer: false,
        fitted: linksOfModel(gpu.model),
      };
      this.format = 'nvidia-smi nvlink -s';
    }
    if (listed.nvlinkErrors) {
      gpu.addLinkErrors(listed.nvlinkErrors);
      this.format = 'nvidia-smi nvlink -e';
    }
    return true;
  }
}
