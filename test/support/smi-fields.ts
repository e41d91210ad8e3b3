import { TOPICS_USED } from '../../agent/host/host-state.ts';
import { GPU_TOPICS_CHECKED } from '../../checks/all-checks.ts';
import { topicsFor } from '../../vendors/nvidia/readings/topics.ts';
import { BASIC_FIELDS } from '../../vendors/nvidia/smi/query.ts';

export const TOPICS = topicsFor([...GPU_TOPICS_CHECKED, ...TOPICS_USED]);

/** What the agent asks `--query-gpu` for, where the driver's help lists it. */
export const OPTIONAL_FIELDS = [...new Set(TOPICS.flatMap(([, { query = [] }]) => query))].filter(
  (field) => !BASIC_FIELDS.includes(field),
);
