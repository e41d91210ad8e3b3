import * as z from 'zod';
import { HEALTHS, REMEDIES, worstOf, type Health, type Remedy } from './health.ts';
import { openEnum } from './open-enum.ts';
import { POLICY_TABLE, REASONS, type Reason } from './reasons.ts';
import { timestamp } from './resources/metadata.ts';
import { plainLine } from './text.ts';
import { isoTime } from './time.ts';

export const findingSchema = z.object({
  check: openEnum<string>(['visibility']),
  reason: openEnum(REASONS),
  message: z.string(),
  evidence: z.string().optional().describe('The log line or reading behind it.'),
  xid: z.int().optional(),
  customCheck: z.string().optional().describe('The name of the custom check that made it.'),
  activeCheck: z.string().optional().describe('The name of the ActiveCheck that made it.'),
  part: z.string().optional().describe('The DIMM, disk or adapter of the server that it is about.'),
  since: timestamp,
  lastSeen: timestamp.optional().describe('When the kernel last logged it, or its test last ran.'),
  sequence: z.int().optional().describe("The kernel's number for the last record that logged it."),
  provisional: z
    .boolean()
    .optional()
    .describe('The next log lines or reading can still change what it means, so it only taints.'),
  historic: z.boolean().optional().describe('Logged before gpuwarden first saw the node.'),
});

export type Finding = z.infer<typeof findingSchema>;

/** What a check says. It becomes a finding once it has a start time. */
export type Observation = Omit<Finding, 'since'>;

export function healthOf(findings: { reason: Reason }[]): Health {
  const healths = findings.map(({ reason }) => POLICY_TABLE[reason].health);
  return worstOf(HEALTHS, healths);
}

export function remedyOf(findings: { reason: Reason }[]): Remedy {
  const remedies = findings.map(({ reason }) => POLICY_TABLE[reason].remedy);
  return worstOf(REMEDIES, remedies);
}

export function worstFirst<T extends { reason: Reason }>(findings: T[]): T[] {
  const rank = ({ reason }: T) => HEALTHS.indexOf(POLICY_TABLE[reason].health);
  return findings.toSorted((a, b) => rank(b) - rank(a));
}

/** Both texts may come from outside. */
export function observe(
  check: string,
  reason: Reason,
  message: string,
  evidence?: string,
): Observation {
  return { check, reason, message: plainLine(message), evidence: evidence && plainLine(evidence) };
}

export function findingKey(observation: Observation): string {
  const { check, reason, xid, customCheck, activeCheck, part } = observation;
  return `${check}/${reason}/${xid ?? customCheck ?? activeCheck ?? part ?? ''}`;
}

/** Dates observations, keeping the start time of each one that was already known. */
export function dated(observations: Observation[], known: Finding[], now: number): Finding[] {
  const starts = new Map(known.map((finding) => [findingKey(finding), finding.since]));
  return observations.map((observation) => ({
    since: starts.get(findingKey(observation)) ?? isoTime(now),
    ...observation,
  }));
}
