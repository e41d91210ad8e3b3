import { adapterEvent } from './adapter-lines.ts';
import { diskEvents } from './disk-lines.ts';
import type { ServerEvent } from './events.ts';
import { LocalDisks } from './local-disks.ts';
import { MemoryLines } from './memory-lines.ts';

/** How each message that has a rule begins. */
const BEGINNINGS =
  /EDAC MC|\[Hardware Error|\{\d+\}\[Hardware Error|mce: [[U]|Memory failure: |Kernel panic|nvme nvme|block nvme|md[/:]|EXT4-fs |XFS \(|BTRFS |blk_update_request: |print_req_error: |I\/O error, |critical medium error, |scsi host|sd \d[\d:]{1,40} \[\w{1,8}\] Attached|mlx5_core \S{12,16}: /
    .source;
const START = new RegExp(`^(?:${BEGINNINGS})`);
/** For a line that has its prefix. Looking only after a separator keeps a large log fast. */
export const HOLDS_SERVER_MESSAGE = new RegExp(`[ ;">\\]](?:${BEGINNINGS})`);
/** A crash is logged as `name[pid]: …`, and the process chooses its name and its file's. */
const OF_PROCESS = /^.{0,15}\[\d+\]/s;

export function isServerMessage(text: string): boolean {
  return START.test(text) && !OF_PROCESS.test(text);
}

/** Reads one boot's messages about the server, given without their time stamps. */
export class ServerMessages {
  readonly #memory = new MemoryLines();
  readonly #disks = new LocalDisks();

  /** Only a message's start counts, since the rest can quote a name that a workload chose. */
  parse(text: string): ServerEvent[] {
    if (!isServerMessage(text)) return [];
    const event = adapterEvent(text) ?? this.#memory.parse(text);
    if (event) return [event];
    this.#disks.read(text);
    return diskEvents(text).filter(
      ({ kind, part = '' }) => kind === 'ended' || this.#disks.mayHave(part),
    );
  }
}
