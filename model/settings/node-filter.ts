import type { NodeSelector } from '../node-selector.ts';
import { listOf, nodeSelector, objectName } from './value-types.ts';

export interface NodeIdentity {
  name: string;
  labels?: Record<string, string>;
}

export interface NodeFilter {
  nodeNames?: string[];
  nodeSelector?: NodeSelector;
}

export const nodeFilterShape = {
  nodeNames: listOf(objectName).optional(),
  nodeSelector: nodeSelector.schema.optional(),
};

/** Where both are given, both have to match. */
export function selectsNode({ nodeNames, nodeSelector }: NodeFilter, node: NodeIdentity): boolean {
  return (nodeNames?.includes(node.name) ?? true) && (nodeSelector?.(node.labels) ?? true);
}
