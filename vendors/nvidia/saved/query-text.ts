import { lostAddressIn } from '../smi/messages.ts';
import { observe } from '../../../model/finding.ts';
import type { FormatReader } from '../../../saved/format-reader.ts';
import type { RowSink } from '../smi/row.ts';
import { ReportedValues } from './report-fields.ts';

const TITLE = /^=+NVSMI LOG=+$/;
const ATTACHED = /^Attached GPUs\s+: (\d+)$/;
const GPU_HEADING = /^GPU ([0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.\d)$/i;
const VALUE = /^([A-Za-z][\w ./()-]{0,80}?)\s+:(?: (.*))?$/;
const HEADING = /^[A-Za-z][\w ./()-]{0,80}$/;
const ECC_PERIOD = /^(Volatile|Aggregate)$/;

interface Block {
  busId: string;
  values: ReportedValues;
  headings: string[];
  isEmpty: boolean;
  /** False for `-d`, which prints only some sections. */
  isFull: boolean;
  /** The last section that can show a fault has been passed. */
  hasReachedProcesses: boolean;
}

/** Reads `nvidia-smi -q`. Pasting loses indentation, so only the order of lines counts. */
export class QueryText implements FormatReader {
  readonly format = 'nvidia-smi -q';
  readonly #sink: RowSink;
  #block: Block | undefined;
  #attached = 0;
  #shown = 0;

  constructor(sink: RowSink) {
    this.#sink = sink;
  }

  read(line: string): boolean {
    const attached = ATTACHED.exec(line)?.[1];
    if (attached || TITLE.test(line)) {
      this.end();
      this.#attached = Number(attached ?? 0);
      return true;
    }
    const busId = GPU_HEADING.exec(line)?.[1];
    if (busId) return this.#beginGpu(busId);
    if (this.#block && this.#readInBlock(this.#block, line)) return true;
    if (this.#attached > 0 && lostAddressIn(line)) {
      this.#endGpu();
      this.#shown++;
    }
    return false;
  }

  end(): void {
    this.#endGpu();
    const share = `shows ${this.#shown} of the ${this.#attached} attached GPUs`;
    // With -i, nvidia-smi prints one GPU below the count of all.
    if (this.#shown === 1 && this.#attached > 1)
      this.#sink.addToNode([
        observe(
          'input',
          'PartialInput',
          `The report ${share}: it was taken with -i, or is cut short`,
        ),
      ]);
    else if (this.#shown < this.#attached) this.#sink.problem(`it is cut short: it ${share}`);
    this.#attached = 0;
    this.#shown = 0;
  }

  #beginGpu(busId: string): true {
    this.#endGpu();
    this.#shown++;
    const values = new ReportedValues(busId);
    this.#block = {
      busId,
      values,
      headings: [],
      isEmpty: true,
      isFull: false,
      hasReachedProcesses: false,
    };
    return true;
  }

  #readInBlock(block: Block, line: string): boolean {
    const [, name, value = ''] = VALUE.exec(line) ?? [];
    const isHeading = !name && HEADING.test(line);
    block.hasReachedProcesses ||= /^(Compute )?Processes$/.test(name ?? line);
    // A workload chooses the name of its process, so nothing from there on is believed.
    if (block.hasReachedProcesses) return name !== undefined;

    if (name) {
      block.isEmpty = false;
      block.isFull ||= name === 'Product Name';
      block.values.add(block.headings, name, value.trim());
    } else if (isHeading) {
      const period = block.headings.findLast((heading) => ECC_PERIOD.test(heading));
      block.headings = [period ?? '', line];
    }
    // A heading could as well be another tool's line, so others get to see it.
    return name !== undefined;
  }

  #endGpu(): void {
    const block = this.#block;
    if (!block) return;
    this.#block = undefined;
    const isCut = (block.isFull || block.isEmpty) && !block.hasReachedProcesses;
    this.#sink.addRow(block.values.toRow(), { isCut });
    if (isCut) this.#sink.problem(`it is cut short in the part on GPU ${block.busId}`);
  }
}
