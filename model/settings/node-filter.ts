import * as z from 'zod';
import type { NodeSelector } from '../node-selector.ts';
import { isScalar, listOf, nodeSelector, objectName } from './value-types.ts';

export interface NodeIdentity {
  name: string;
  labels?: Record<string, string>;
}

export interface NodeFilter {
  nodeNames?: string[];
  nodeSelector?: NodeSelector;
}

/** A pod's `nodeSelector` is a map, so people write that here too. */
function asSelectorText(given: unknown): unknown {
  if (typeof given !== 'object' || given === null || Array.isArray(given)) return given;
  if (!Object.values(given).every(isScalar)) return given;
  // YAML has turned a value such as 12.10 into 12.1, so the map is left to be refused.
  if (Object.values(given).some((value) => typeof value === 'number' && !Number.isInteger(value)))
    return given;
  const terms = Object.entries(given).map(([key, value]) => `${key}=${String(value)}`);
  return terms.join(',') || 'all';
}

export const nodeFilterShape = {
  nodeNames: listOf(objectName).optional(),
  nodeSelector: z.preprocess(asSelectorText, nodeSelector.schema).optional(),
};

/** Where both are given, both have to match. */
export function selectsNode({ nodeNames, nodeSelector }: NodeFilter, node: NodeIdentity): boolean {
  return (nodeNames?.includes(node.name) ?? true) && (nodeSelector?.(node.labels) ?? true);
}
