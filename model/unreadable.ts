import * as z from 'zod';
import type { KubeObject, ResourceKind } from './resources/metadata.ts';
import { plainLine } from './text.ts';

/** A stored object that does not have the shape that this release expects. */
export interface Unreadable {
  kind: string;
  name: string;
  uid: string;
  problem: string;
  /** What it is about, as far as that much can be read. */
  node?: string | undefined;
  uuid?: string | undefined;
}

const text = z.string().optional().catch(undefined);
const cluesSchema = z.object({
  spec: z.object({ target_node: text }).optional().catch(undefined),
  status: z.object({ node: text, device_id: text }).optional().catch(undefined),
});

export function unreadableOf(
  { kind }: ResourceKind,
  raw: KubeObject,
  { issues: [issue] }: z.ZodError,
): Unreadable {
  const { name, namespace, uid } = raw.metadata;
  const { spec, status } = cluesSchema.parse(raw);
  return {
    ...{ kind, uid },
    name: namespace ? `${namespace}/${name}` : name,
    problem: plainLine(`${issue?.path.join('.')}: ${issue?.message}`),
    node: status?.node ?? spec?.target_node,
    uuid: kind === 'Gpu' ? name : status?.device_id,
  };
}

export function describeUnreadable({ kind, name, problem }: Unreadable): string {
  return `this release cannot read the ${kind} ${name} (${problem}); correct it, or go back to the release that wrote it`;
}
