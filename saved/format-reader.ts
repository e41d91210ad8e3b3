import type { SavedEvidence } from './saved-evidence.ts';

export const LSPCI = 'lspci';

/** Where the readers of one file put what they find. */
export interface Sink {
  evidence: SavedEvidence;
  /** Says why the file cannot be trusted to be whole. Only its first problem is shown. */
  problem(text: string): void;
}

/** Reads one format. A file can hold several, so each line is offered to one reader after another. */
export interface FormatReader {
  readonly format: string;
  /** Returns whether the line is this format's. */
  read(line: string): boolean;
  /** At the end of the file, or of a part of a bug report. */
  end?(): void;
}
