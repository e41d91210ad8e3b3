import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { readFromMemory } from './kernel-files.ts';
import { isRoutableGid } from './rdma-listing.ts';

/** The kernel gives a new GID the lowest free slot, so it is not behind a gap. */
const GAP_SLOTS = 8;

/** One RoCE port's GIDs. It has hundreds of slots, nearly all empty. */
export class GidTable {
  readonly #port: string;
  readonly #interfaces: string;
  #slot: number | undefined;
  #isKnownToLack = false;

  /** The folders of the port, and of the host's network interfaces. */
  constructor(port: string, interfaces: string) {
    this.#port = port;
    this.#interfaces = interfaces;
  }

  /** Whether it has a RoCE v2 GID that can be routed. Nothing if it cannot be read. */
  hasGid(): boolean | undefined {
    if (this.#slot !== undefined && this.#isUsable(this.#slot, this.#gid(this.#slot))) return true;
    this.#slot = undefined;
    let gap = 0;
    for (let slot = 0; gap < GAP_SLOTS || !this.#isKnownToLack; slot++) {
      const gid = this.#gid(slot);
      if (gid === undefined && slot === 0) return undefined;
      if (gid === undefined) break;
      gap = /[1-9a-f]/.test(gid) ? 0 : gap + 1;
      if (!this.#isUsable(slot, gid)) continue;
      this.#slot = slot;
      break;
    }
    this.#isKnownToLack = this.#slot === undefined;
    return !this.#isKnownToLack;
  }

  #gid(slot: number): string | undefined {
    return readFromMemory(join(this.#port, `gids/${slot}`));
  }

  #isUsable(slot: number, gid = ''): boolean {
    const attribute = (name: string) =>
      readFromMemory(join(this.#port, `gid_attrs/${name}/${slot}`));
    if (!isRoutableGid(gid) || attribute('types') !== 'RoCE v2') return false;
    // A pod's macvlan interface adds GIDs, which go with the pod.
    const owner = attribute('ndevs');
    return !owner || !existsSync(this.#interfaces) || existsSync(join(this.#interfaces, owner));
  }
}
