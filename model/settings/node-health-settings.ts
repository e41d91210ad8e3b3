// What gpuwarden tells schedulers and autoscalers of a Node.
import { duration, nodeSelector } from './value-types.ts';

export const NODE_HEALTH_SETTINGS = {
  unknownGrace: {
    type: duration(),
    fallback: '2m',
    help: "How long a node's health has to be Unknown before its label and condition say so",
  },
  replacing: {
    type: nodeSelector,
    fallback: 'none',
    help: 'Nodes that get the conditions for which Karpenter replaces a node, when a reset cannot end a fault',
  },
} as const;
