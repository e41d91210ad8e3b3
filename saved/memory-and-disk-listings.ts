import { EdacListing } from '../adapters/host/edac.ts';
import { Mdstat } from '../adapters/host/mdstat.ts';
import { NvmeListing } from '../adapters/host/nvme.ts';
import { LIMITS } from '../model/limits.ts';
import type { MemoryAndDiskReadings } from '../model/memory-and-disks.ts';
import type { FormatReader, Sink } from './format-reader.ts';

interface Listing {
  isOverfull: boolean;
  read(line: string): boolean;
}

export function memoryAndDiskReaders(sink: Sink): FormatReader[] {
  const { evidence } = sink;
  const reader = (
    format: string,
    listing: Listing,
    readings: () => Partial<MemoryAndDiskReadings>,
  ): FormatReader => {
    let isUnjudged = false;
    return {
      format,
      read(line) {
        const isTaken = listing.read(line);
        isUnjudged ||= isTaken;
        return isTaken;
      },
      end() {
        if (!isUnjudged) return;
        isUnjudged = false;
        if (listing.isOverfull)
          sink.problem(`its ${format} name more than ${LIMITS.serverParts} parts`);
        const read = readings();
        if (read.dimms?.length === 0) return sink.problem('its EDAC listing has no counts');
        evidence.hasMemoryOrDisks = true;
        evidence.serverLog.arrays.push(...(read.raidArrays ?? []));
        evidence.addNodeReadings(read);
      },
    };
  };
  const [edac, mdstat, nvme] = [new EdacListing(), new Mdstat(), new NvmeListing()];
  return [
    reader('EDAC counts', edac, () => ({ dimms: edac.dimms() })),
    reader('RAID arrays', mdstat, () => ({ raidArrays: [...mdstat.arrays.values()] })),
    reader('NVMe states', nvme, () => ({ nvmeControllers: nvme.controllers() })),
  ];
}
