// What gpuwarden tells schedulers and autoscalers of a Node.
import type { Definitions } from './definitions.ts';
import { nodeSelector } from './value-types.ts';

export const NODE_HEALTH_SETTINGS = {
  replacing: {
    type: nodeSelector,
    fallback: 'none',
    help: 'Nodes that get the conditions for which Karpenter replaces a node',
  },
} satisfies Definitions;
