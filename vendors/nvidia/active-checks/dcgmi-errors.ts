// Which of DCGM's errors show a fault of the hardware. The numbers and texts are those of its
// dcgm_errors.h and dcgm_errors.c.
import { isBroken } from '../../../model/health.ts';
import { POLICY_TABLE } from '../../../model/reasons.ts';
import { reasonForXid } from '../../../model/xid-catalog.ts';
import type { Test, Warning } from './dcgmi-results.ts';
import { HARDWARE_ERROR } from './parser.ts';

export type Cause = 'hardware' | 'configuration' | 'notRun' | 'harmlessXid';

const XID_ERROR = 101;
const CONFIG_SEVERITY = 5;
const CONFIG_CATEGORY = 3;
/** Libraries, CUDA calls, other software, and DCGM itself. */
const SOFTWARE_CATEGORIES = [4, 6, 8, 16];

/** A table wraps its messages anywhere, and may lose the space there. So none is compared. */
const squeezed = (text: string) => text.replace(/\s+/g, '');
const anyOf = (...patterns: string[]) => new RegExp(squeezed(patterns.join('|')), 'i');

/** Each error's id, with its text for the reports that have no ids. */
function errors(texts: Record<number, string>) {
  return { ids: Object.keys(texts).map(Number), text: anyOf(...Object.values(texts)) };
}

const CONFIGURATION = errors({
  18: 'could not be accessed directly',
  20: 'number of devices NVML returns',
  23: 'driver on the denylist|blacklisted driver',
  25: 'processes with graphics contexts',
  28: 'performance-limiting environment variable',
  29: 'persistence mode for GPU',
  46: 'running at PCI link width',
  48: 'test is skipped',
  55: 'ECC is not enabled',
  60: 'ECC memory is not turned on',
  61: 'is in a pending state',
  68: 'without 2 or more gpus',
  72: 'enforced power limit on GPU',
  74: 'GPU operating mode',
  78: 'does not support the L1 cache test',
  82: 'no valid GPUs',
  96: 'does not have permissions',
  112: 'fabric manager \\(cluster UUID',
});

const NOT_RUN = errors({
  11: 'cannot reliably read the power',
  19: 'error calling NVML API',
  21: 'bad parameter to function',
  22: 'cannot open library',
  24: 'cannot get pointer to',
  26: 'could not connect to the host engine',
  27: 'could not query field',
  32: 'unable to get field information',
  37: 'is not supported by this API',
  44: 'internal error during the test',
  47: 'test was aborted',
  49: 'unable to generate / collect stat',
  51: 'error using CUDA API|unable to initialize (the )?CUDA|unable to create CUDA context',
  53: 'unable to add field watches',
  54: 'no longer bound to a CUDA context',
  56: "couldn't allocate at least",
  59: 'unable to find a corresponding CUDA device',
  64: 'API call \\S{1,80} failed',
  66: 'failed to create a CUDA context',
  67: 'error using DCGM API',
  69: 'can only return up to four errors',
  73: 'cannot allocate \\d+ bytes on the host',
  75: 'no memory clocks',
  76: 'no graphics clocks',
  77: 'had to restore GPU state',
  108: 'ensure that the FabricManager is running',
});
/** The extended diagnostic (EUD) did not start or end. These have no fixed text. */
const EUD_NOT_RUN = [89, 90, 91, 92, 93];
/** DCGM 4.5.0 gives up when the test before has left memory busy, and files that as bad memory. */
const STILL_BUSY = anyOf('memory copy utilization');

const UNCORRECTABLE = anyOf(HARDWARE_ERROR.source);
/** The other Deployment tests look at how the host is set up. DCGM 4 has them all in one. */
const OF_DEPLOYED_HARDWARE = anyOf(
  'page retirement|retired page|row remap|rows were remapped|inforom',
  'SRAM|double-bit|uncontained error',
);

/** Why a test failed, going by one of its warnings if it has any. */
export function causeOf(test: Test, warning: Warning = { text: '' }): Cause {
  const { id = 0, category = 0, severity } = warning;
  const text = squeezed(warning.text);
  const xids = [...text.matchAll(/DetectedXID(\d+)forGPU/gi)].map(([, code]) => Number(code));
  if (UNCORRECTABLE.test(text) || xids.some(needsRepair)) return 'hardware';
  if (id === XID_ERROR || xids.length > 0) return 'harmlessXid';
  if (STILL_BUSY.test(text) || NOT_RUN.ids.includes(id) || EUD_NOT_RUN.includes(id))
    return 'notRun';
  if (CONFIGURATION.ids.includes(id) || severity === CONFIG_SEVERITY) return 'configuration';
  if (category === CONFIG_CATEGORY) return 'configuration';
  if (category > 0) return SOFTWARE_CATEGORIES.includes(category) ? 'notRun' : 'hardware';

  if (CONFIGURATION.text.test(text)) return 'configuration';
  if (NOT_RUN.text.test(text)) return 'notRun';
  const isOfHost =
    /^deployment$/i.test(test.category) && !OF_DEPLOYED_HARDWARE.test(squeezed(test.name) + text);
  return isOfHost ? 'configuration' : 'hardware';
}

function needsRepair(xid: number): boolean {
  return isBroken(POLICY_TABLE[reasonForXid(xid)].health);
}
