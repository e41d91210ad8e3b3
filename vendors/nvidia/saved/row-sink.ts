import { GPU_TOPICS_CHECKED } from '../../../checks/all-checks.ts';
import type { Sink } from '../../../saved/format-reader.ts';
import { readGpu, topicsFor } from '../readings/topics.ts';
import type { RowSink } from '../smi/row.ts';

/** Passes on nvidia-smi's rows as readings. */
export function rowSink(sink: Sink): RowSink {
  const topics = topicsFor(GPU_TOPICS_CHECKED);
  return {
    addRow: (row, options) => sink.evidence.addGpu(readGpu(row, topics), options),
    addToNode: (observations) => sink.evidence.addToNode(observations),
    problem: (text) => sink.problem(text),
  };
}
