import { canonicalUuid } from '../../../model/gpu-uuid.ts';
import { LIMITS } from '../../../model/limits.ts';
import type { LinkStatus } from '../../../model/readings.ts';
import { plainLine } from '../../../model/text.ts';
import { addLinkCounter, type LinkCounters } from './link-counters.ts';

const HEADING = /^GPU \d+: (.+) \(UUID: (GPU-[0-9a-f-]+)\)$/i;
const MIG_DEVICE = /^MIG \S+ +Device +\d+: \(UUID: ([^\s)]*)/;
const LINK = /^Link (\d{1,3}): *(\d[\d.]* GB\/s|<?sleep.*|<?inactive>?)$/i;
const ALL_DOWN = /all links are inactive/i;
const NO_LINKS = /does not have or support nvlink|nvlink queries are not supported/i;

export interface ListedGpu extends LinkCounters {
  uuid: string;
  model: string;
  migUuids?: string[];
  /** `none` where there are no links, or MIG hides them. Absent from `nvidia-smi -L`. */
  nvlinks?: LinkStatus | 'none';
}

/** Reads `nvidia-smi -L` and the listings of `nvidia-smi nvlink`, which name GPUs the same way. */
export class GpuListing {
  #current: ListedGpu | undefined;

  /** Gives the GPU that the line is about. Its later lines add to the same object. */
  read(text: string): ListedGpu | undefined {
    const line = text.trim();
    const [, model, name] = HEADING.exec(line) ?? [];
    const uuid = canonicalUuid(name);
    if (model && uuid) return (this.#current = { uuid, model: plainLine(model, 100) });

    const gpu = this.#current;
    if (!gpu) return undefined;
    const migUuid = MIG_DEVICE.exec(line)?.[1];
    if (migUuid !== undefined) {
      gpu.migUuids = [...(gpu.migUuids ?? []), migUuid].slice(0, LIMITS.migDevicesPerGpu);
      return gpu;
    }
    if (addLinkCounter(gpu, line)) return gpu;
    if (NO_LINKS.test(line)) return Object.assign(gpu, { nvlinks: 'none' });
    const [, link, state = ''] = LINK.exec(line) ?? [];
    if (!link && !ALL_DOWN.test(line)) {
      // What follows may be about a GPU whose heading could not be printed.
      if (line && !line.startsWith('Link ')) this.#current = undefined;
      return undefined;
    }
    if (typeof gpu.nvlinks !== 'object') gpu.nvlinks = { active: new Set(), inactive: new Set() };
    if (link) gpu.nvlinks[/inactive/i.test(state) ? 'inactive' : 'active'].add(Number(link));
    return gpu;
  }
}
