import { z } from 'zod';
import { HEALTHS, REMEDIES, worstOf, type Health, type Remedy } from './health.ts';
import { POLICY_TABLE, REASONS, type Reason } from './reasons.ts';
import { timestamp } from './resources/metadata.ts';
import { isoTime } from './time.ts';

export const CHECKS = [
  'visibility',
  'kernel-log',
  'memory',
  'recovery-action',
  'holders',
  'fabric',
  'agent',
  'input',
] as const;

export const findingSchema = z.object({
  check: z.enum(CHECKS),
  reason: z.enum(REASONS),
  message: z.string(),
  evidence: z.string().optional().describe('The log line or reading behind it.'),
  xid: z.int().optional(),
  since: timestamp,
  lastSeen: timestamp.optional().describe('When the kernel last logged it.'),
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

export function findingKey({ check, reason, xid }: Observation): string {
  return `${check}/${reason}/${xid ?? ''}`;
}

/** Dates observations, keeping the start time of each one that was already known. */
export function dated(observations: Observation[], known: Finding[], now: number): Finding[] {
  const starts = new Map(known.map((finding) => [findingKey(finding), finding.since]));
  return observations.map((observation) => ({
    since: starts.get(findingKey(observation)) ?? isoTime(now),
    ...observation,
  }));
}
