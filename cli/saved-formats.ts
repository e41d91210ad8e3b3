import type { SavedFormats } from '../saved/saved-formats.ts';
import { AMD_LOG } from '../vendors/amd/log/saved-log.ts';
import { SAVED_FORMATS } from '../vendors/nvidia/saved/formats.ts';

/** A file can come from any host, so it is read for every vendor. */
export const ALL_FORMATS: SavedFormats = { ...SAVED_FORMATS, otherLogs: [AMD_LOG] };
