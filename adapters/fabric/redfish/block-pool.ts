import type { Logger } from 'pino';
import { listSome } from '../../../model/text.ts';
import { FabricError } from '../fabric.ts';
import { isSameWord } from '../replies.ts';
import { isFree, sharesZone, tryReadBlock, type Block } from './blocks.ts';
import type { RedfishSession } from './session.ts';

export interface FreeGpus {
  uris: string[];
  /** Why there may be fewer than a person sees on the fabric. */
  remarks: string[];
}

/** Looks for free GPUs among the blocks that are not a machine's own. */
export class BlockPool {
  readonly #session: RedfishSession;
  readonly #log: Logger;
  /** So that each is logged once. */
  readonly #unreadable = new Set<string>();

  constructor(session: RedfishSession, log: Logger) {
    this.#session = session;
    this.#log = log;
  }

  async findFree(candidates: string[], model: string, own: Block[]): Promise<FreeGpus> {
    const free: Block[] = [];
    const skipped: string[] = [];
    for (const uri of candidates) {
      const block = await this.#read(uri);
      if (!block) skipped.push(uri);
      else if (isSameWord(model, block.gpu?.Model) && isFree(block)) free.push(block);
    }

    const far = free.filter((block) => !sharesZone(block, own));
    const zones = [...new Set(far.flatMap(({ Links }) => Links?.Zones ?? []))];
    const remarks: string[] = [];
    if (far.length > 0)
      remarks.push(`those that are free (${far.length}) are in another zone: ${listSome(zones)}`);
    if (skipped.length > 0)
      remarks.push(`some blocks cannot be read (${skipped.length}): ${listSome(skipped)}`);
    return { uris: free.filter((block) => !far.includes(block)).map(({ uri }) => uri), remarks };
  }

  async #read(uri: string): Promise<Block | undefined> {
    const block = await tryReadBlock(this.#session, uri);
    if (!(block instanceof FabricError)) {
      this.#unreadable.delete(uri);
      return block;
    }
    if (!this.#unreadable.has(uri))
      this.#log.warn({ block: uri, error: block.message }, 'skipping a block that cannot be read');
    this.#unreadable.add(uri);
    return undefined;
  }
}
