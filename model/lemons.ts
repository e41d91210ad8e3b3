// Nodes and GPUs that keep failing, as their Node shows them.
import * as z from 'zod';
import {
  isLemon,
  LEMON_BY_HAND_ANNOTATION,
  LEMON_LABEL,
  LEMONS_ANNOTATION,
  type Node,
} from './resources/core.ts';

/** A person puts this on a GpuIncident that is to make no lemon, as after a repair. */
export const CLEARED_INCIDENTS = 'gpuwarden.dev/lemon-cleared=true';

const lemonSchema = z.object({
  /** Absent for the node itself. */
  uuid: z.string().optional(),
  /** Absent while one of its incidents is open. */
  until: z.string().optional(),
  /** The first incident of each outage that made it one, oldest first. */
  faults: z.array(z.object({ incident: z.string(), reason: z.string(), at: z.string() })),
});

export type Lemon = z.infer<typeof lemonSchema> & { node: string };

/** A Node that only a person has labelled is a lemon without faults. */
export function lemonsOn(node: Node): Lemon[] {
  if (!isLemon(node)) return [];
  const { name, annotations } = node.metadata;
  const stored = readLemons(annotations?.[LEMONS_ANNOTATION]) ?? [{ faults: [] }];
  return stored.map((lemon) => ({ node: name, ...lemon }));
}

function readLemons(text: string | undefined) {
  try {
    return z.array(lemonSchema).parse(JSON.parse(text ?? ''));
  } catch {
    return undefined;
  }
}

/** The patch after which a Node shows these lemons and no others. Nothing if it does already. */
export function lemonPatch(node: Node, lemons: Lemon[]) {
  const { annotations = {} } = node.metadata;
  const stored = annotations[LEMONS_ANNOTATION];
  const entries = lemons.map(({ uuid, until, faults }) => ({ uuid, until, faults }));
  const wanted = entries.length > 0 ? JSON.stringify(entries) : undefined;
  if (stored === wanted && (wanted === undefined || isLemon(node))) return undefined;
  const isByHand =
    isLemon(node) && (stored === undefined || LEMON_BY_HAND_ANNOTATION in annotations);
  return {
    metadata: {
      labels: { [LEMON_LABEL]: wanted || isByHand ? 'true' : null },
      annotations: {
        [LEMONS_ANNOTATION]: wanted ?? null,
        [LEMON_BY_HAND_ANNOTATION]: wanted && isByHand ? 'true' : null,
      },
    },
  };
}
