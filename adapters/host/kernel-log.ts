import { closeSync, constants, fstatSync, openSync, readSync, watch } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as yieldToOthers } from 'node:timers/promises';
import { execa } from 'execa';
import { codeOf, ExpectedError } from '../../model/errors.ts';
import { LIMITS } from '../../model/limits.ts';
import { LineSplitter } from '../text/lines.ts';

const READ_SIZE = 64 * 1024;
const FILE_POLL_MS = 1000;
// A longer sequence number could not be stored, and no kernel reaches one.
const RECORD = /^(\d+),(\d{1,15}),(\d+),[^;]*;(.*)$/s;

export interface KernelRecord {
  sequence: number;
  /** Only the kernel can write facility 0. */
  fromKernel: boolean;
  /** In milliseconds. */
  sinceBoot: number;
  text: string;
}

export function parseKernelRecord(line: string): KernelRecord | undefined {
  const [, priority, sequence, microseconds, text] = RECORD.exec(line) ?? [];
  if (text === undefined) return undefined;
  return {
    sequence: Number(sequence),
    fromKernel: Number(priority) < 8,
    sinceBoot: Number(microseconds) / 1000,
    text,
  };
}

/** The host's `dev/kmsg`: the kernel's device, or a plain file that grows. */
export class KernelLog {
  readonly #path: string;
  readonly #descriptor: number;
  readonly #buffer = Buffer.alloc(READ_SIZE);
  readonly #splitter = new LineSplitter(LIMITS.kernelRecordSize);
  readonly #isPlainFile: boolean;
  #offset = 0;
  #lastSequence = -1;

  /** Throws if the log cannot be opened. */
  constructor(hostRoot: string) {
    this.#path = join(hostRoot, 'dev/kmsg');
    // A blocking read would tie up a thread, and hang the process at exit.
    this.#descriptor = openSync(this.#path, constants.O_RDONLY | constants.O_NONBLOCK);
    this.#isPlainFile = fstatSync(this.#descriptor).isFile();
  }

  /** Only a plain file can have such a record, since the kernel's own are shorter. */
  get hasCutRecord(): boolean {
    return this.#splitter.hasCut;
  }

  /** Everything not yet read, which at first is everything since the boot. */
  async *backlog(): AsyncGenerator<KernelRecord[]> {
    for (let text = this.#read(); text !== ''; text = this.#read()) {
      const records = toRecords(this.#splitter.push(text));
      this.#lastSequence = records.at(-1)?.sequence ?? this.#lastSequence;
      yield records;
      await yieldToOthers();
    }
  }

  /** A last record that lacks its line break. Only for a reader that will not follow the log. */
  remainder(): KernelRecord[] {
    return toRecords(this.#splitter.end());
  }

  /** Records as they arrive after the backlog. Throws when the stream breaks. */
  follow(signal: AbortSignal): AsyncGenerator<KernelRecord[]> {
    return this.#isPlainFile ? this.#followFile(signal) : this.#followDevice(signal);
  }

  close(): void {
    closeSync(this.#descriptor);
  }

  #read(): string {
    try {
      const position = this.#isPlainFile ? this.#offset : null;
      const size = readSync(this.#descriptor, this.#buffer, 0, READ_SIZE, position);
      this.#offset += size;
      // The kernel escapes every byte that is not ASCII.
      return this.#buffer.toString('latin1', 0, size);
    } catch (error) {
      if (codeOf(error) === 'EAGAIN') return '';
      // Records were overwritten; the next read gives the oldest one left.
      if (codeOf(error) === 'EPIPE') return this.#read();
      throw error;
    }
  }

  async *#followFile(signal: AbortSignal): AsyncGenerator<KernelRecord[]> {
    let hasGrown: boolean;
    let wake = () => {};
    const notice = () => {
      hasGrown = true;
      wake();
    };
    const watcher = watch(this.#path, notice).on('error', notice);
    // Some file systems send no notifications.
    const poll = setInterval(notice, FILE_POLL_MS);
    try {
      while (!signal.aborted) {
        hasGrown = false;
        const { size, nlink } = fstatSync(this.#descriptor);
        if (nlink === 0) throw new ExpectedError(`${this.#path} was deleted`);
        if (size < this.#offset) this.#offset = 0;
        yield* this.backlog();
        if (!hasGrown) await new Promise<void>((resolve) => (wake = resolve));
      }
    } finally {
      clearInterval(poll);
      watcher.close();
    }
  }

  // A child that blocks on the device costs no idle CPU, where polling would.
  async *#followDevice(signal: AbortSignal): AsyncGenerator<KernelRecord[]> {
    const cat = execa('cat', [this.#path], {
      stdin: 'ignore',
      buffer: { stdout: false },
      cancelSignal: signal,
      reject: false,
    });
    const splitter = new LineSplitter(LIMITS.kernelRecordSize);
    for await (const chunk of cat.readable() as AsyncIterable<Buffer>) {
      // It starts from the oldest record again.
      const records = toRecords(splitter.push(chunk.toString('latin1')));
      yield records.filter(({ sequence }) => sequence > this.#lastSequence);
    }
    const { stderr, shortMessage } = await cat;
    if (!signal.aborted) throw new ExpectedError(stderr || shortMessage || `${this.#path} ended`);
  }
}

function toRecords(lines: string[]): KernelRecord[] {
  return lines.map(parseKernelRecord).filter((record) => record !== undefined);
}
