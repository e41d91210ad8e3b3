import type { SmiRow } from '../smi/row.ts';

/** Where nvidia-smi has one topic's values, and how they become a reading. */
export interface Topic<Reading> {
  /** The fields of `--query-gpu` to ask for. */
  query?: string[];
  /** The fields that only `-q` shows, under the names of `saved/report-fields.ts`. */
  report?: string[];
  /** The section of `-q -d` that has those. Without one, they are read a fifth as often. */
  section?: string;
  read: (row: SmiRow) => Reading;
}
