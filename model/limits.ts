const KIB = 1024;
const MIB = 1024 * KIB;

/** How much input is taken. Each is far above real use; docs/reference/limits.md says what happens past it. */
export const LIMITS = {
  kernelRecordSize: 16 * KIB,

  savedLineSize: 4 * MIB,
  savedReversedLines: 10_000,
  savedGpus: 1024,
  savedPorts: 4096,
  savedColumns: 1024,
  savedHoldersPerGpu: 64,
  savedDiagnosticSize: 4 * MIB,
  savedXmlDepth: 16,
  savedBmcEvents: 32,
  sensors: 4096,

  toolOutputSize: 4 * MIB,
  smiOutputLines: 100_000,
  switchManagerLogSize: MIB,
  customCheckOutputSize: MIB,
  activeCheckLogSize: 16 * MIB,
  scheduleLength: 1024,
  kubeletReplySize: 16 * MIB,
  fabricReplySize: 32 * MIB,
  fabricPages: 1000,

  settingsFileSize: MIB,
  settingsValueSize: 128 * KIB,
  settingsListEntries: 20_000,
  settingsMapKeys: 1000,
  settingsDepth: 32,
  settingsAliases: 5000,
  settingsAnchorUses: 100,
  customChecks: 32,
  stateFileSize: 64 * MIB,

  harmlessFindings: 32,
  quotedDriverErrors: 5,
  countedXidCodes: 256,
  partsPerReason: 16,
  serverParts: 1024,
  evidenceLines: 32,
  holdersPerGpu: 16,
  migDevicesPerGpu: 64,
  reportSize: MIB,

  bugReportSize: 128 * MIB,
  bugReportFolderSize: 1024 * MIB,
  bugReportFreeSize: 2048 * MIB,

  incidentFindings: 16,
  incidentSteps: 64,
  incidentPods: 64,
  incidentOutages: 64,
} as const;

export type Limit = keyof typeof LIMITS;

/** A limit's value, as messages and the manual give it. */
export function limitText(limit: Limit): string {
  const value = LIMITS[limit];
  if (!limit.endsWith('Size')) return String(value);
  return value >= MIB ? `${value / MIB} MiB` : `${value / KIB} KiB`;
}
