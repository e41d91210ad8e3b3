import * as z from 'zod';
import { timestamp } from './resources/metadata.ts';

export const bugReportSchema = z.object({
  path: z.string().optional().describe('Where the file is on the node.'),
  problem: z.string().optional().describe('Why there is no file, or why it is incomplete.'),
});

/** What a return to the vendor needs, and a reset, a reboot or a swap would wipe out. */
export const evidenceSchema = z.object({
  since: timestamp.describe('When the incident began.'),
  readAt: timestamp.optional().describe('When nvidia-smi gave the readings.'),
  readings: z
    .record(z.string(), z.string())
    .describe('Serial, VBIOS, driver, ECC and remapping counters, by their nvidia-smi names.'),
  kernelLines: z.array(z.string()).describe('The first line for each Xid or message.'),
  bugReport: bugReportSchema.optional().describe("The vendor's bug report from before a reset."),
});

export type BugReport = z.infer<typeof bugReportSchema>;
export type Evidence = z.infer<typeof evidenceSchema>;
