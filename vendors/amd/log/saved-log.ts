import type { OtherVendorsLog } from '../../../saved/saved-formats.ts';
import { AMD_NAMES } from '../names.ts';
import { AmdgpuMessages, MESSAGE_START } from './driver-messages.ts';

export const AMD_LOG: OtherVendorsLog = {
  vendor: AMD_NAMES.vendor,
  worthReading: /amdgpu|RAM width/,
  messageStart: MESSAGE_START,
  newParser: () => new AmdgpuMessages(),
};
