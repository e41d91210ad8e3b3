import * as z from 'zod';
import { listSome, plainLine } from '../../model/text.ts';
import type { FabricReply } from './endpoint.ts';
import { FabricError, type FabricDevice } from './fabric.ts';

const TIMEOUTS = [408, 504];
/** To list every flaw of a longer reply could take more memory than there is. */
const EXPLAINED_LENGTH = 256 * 1024;

/** The reply's content, or an error that says how it differs from what was expected. */
export function parseReply<T>(schema: z.ZodType<T>, reply: FabricReply, subject: string): T {
  if (z.validate(schema, reply.json)) return schema.parse(reply.json);
  const problem =
    reply.json === undefined ? `it is ${describeBody(reply)}` : describeFlaws(schema, reply);
  throw new FabricError(
    reply.wasChange ? 'Unclear' : 'NotSent',
    `cannot read the fabric manager's reply on ${subject}: ${plainLine(problem)}`,
  );
}

/** The error for an HTTP status. `said` is the reason, if the reply has the fabric's own shape. */
export function refusal(
  reply: FabricReply,
  said: string | undefined,
  problem?: FabricError['problem'],
): FabricError {
  const { status, wasChange } = reply;
  const message = `the fabric manager answered HTTP ${status}: ${plainLine(said ?? describeBody(reply))}`;
  if (!wasChange) return new FabricError('NotSent', message, problem);
  // A timeout or a bare 5xx may come from a proxy, while the fabric manager works on.
  const hasEnded = !TIMEOUTS.includes(status) && (status < 500 || said !== undefined);
  return new FabricError(hasEnded ? 'Answered' : 'Unclear', message, problem);
}

function describeFlaws(schema: z.ZodType, reply: FabricReply): string {
  if (reply.text.length > EXPLAINED_LENGTH)
    return `it is of another shape (${describeBody(reply)})`;
  const issues = schema.safeParse(reply.json).error?.issues ?? [];
  return listSome(
    issues.map(({ path, message }) => `${path.join('.') || 'the reply'}: ${message}`),
  );
}

function describeBody({ text, json }: FabricReply): string {
  const start = plainLine(text.slice(0, 2000), 200);
  if (json !== undefined) return start;
  if (start === '') return 'empty';
  if (!start.startsWith('<')) return `text that is not JSON (${start})`;
  const title = /<(?:title|h1)>([^<]*)/i.exec(text.slice(0, 2000))?.[1];
  return title ? `an HTML page (${title})` : 'an HTML page';
}

/** Redfish's two words for a device's status, which NEC uses too. */
export function healthFromStatus(
  state: string | null | undefined,
  health: string | null | undefined,
): Pick<FabricDevice, 'health' | 'remark'> {
  const known = (['OK', 'Warning', 'Critical'] as const).find((word) => isSameWord(word, health));
  if (known === 'OK' && isSameWord('Enabled', state)) return { health: 'OK' };
  const remark = plainLine(`state "${state ?? ''}", health "${health ?? ''}"`);
  return { health: known === 'Warning' || known === 'Critical' ? known : 'Unknown', remark };
}

export function isSameWord(a: string, b: string | null | undefined): boolean {
  return a.toLowerCase() === b?.toLowerCase();
}
