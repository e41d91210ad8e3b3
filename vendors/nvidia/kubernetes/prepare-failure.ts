// Whose fault it is when the kubelet cannot have a claim's devices prepared. It says so only in prose.
import { allocatedDevices, type ResourceClaim } from '../../../model/resources/dra.ts';
import { blamePrepareFailure } from '../../prepare-failure.ts';
import type { Blame } from '../../vendor-profile.ts';
import { NVIDIA_DRIVER } from './devices.ts';

/** Several times the longest real error. */
const JUDGED_LENGTH = 2000;

const CLAIM_REFERENCE = /[a-z0-9-]{1,63}\/[a-z0-9.-]{1,253}:[0-9a-f-]{36}/g;
const QUOTED_DEVICE = /\b(device|GPU|UUID) ["']((?:gpu|mig)-[\w-]+)["']/gi;
/** The driver quotes what it takes from a claim, and lists the names of requests in brackets. */
const QUOTATION = /"(?:[^"\\]|\\.)*"|(?<!\w)'[^']*'|\[[^\]]*\]/g;
const NAMED = /\b(claim|ResourceClaim|request|namespace|pod) ([a-z0-9.-]+)/g;

const BAD_REQUEST =
  /opaque|decod|unmarshal|normaliz|validating|cannot apply|unknown field|(invalid|unsupported|bad|malformed)[^:]{0,500}(config|param)|feature ?gate|not (yet )?supported|does not match any FM partition/i;
/** The last two are a stale record in the plugin, and a MIG instance that it has left behind. */
const DRIVER_ERROR =
  /checkpoint|\block\b|deadline exceeded|context canceled|shutting down|connection refused|rpc error|driver not loaded|version mismatch|initializ\w+ NVML|file system|no space left|permission denied|insufficient permissions|already allocated to different claim|insufficient resources/i;
const DEVICE_FAULT = /GPU is lost|GPU_IS_LOST|fallen off|requires reset|RESET_REQUIRED/i;
/** How NVML answers for a lost GPU, but also to a container that has lost its access. */
const NO_ANSWER = /\b(device|GPU)\b[^:]{0,200}: (unknown error|ERROR_UNKNOWN|no such device\b)/i;
/** The plugin has no device of that name. It drops a lost GPU, and renames healthy ones. */
const STALE_NAME = /not allocatable|allocatable not found/i;

/** Nothing if it is about another driver's devices. */
export function blameFor(message: string, claims: ResourceClaim[]): Blame | undefined {
  return blamePrepareFailure(message, claims, NVIDIA_DRIVER, judge);
}

function judge(error: string, claim: ResourceClaim): Blame {
  const drivers = allocatedDevices(claim).map(({ driver }) => driver);
  const said = withoutUsersText(error.slice(0, JUDGED_LENGTH), claim);
  const about = { error, devices: said.toLowerCase().match(/(?<![\w-])(gpu|mig)-[\w-]+/g) ?? [] };
  // What has a hyphen or a slash is a name or a path, and can hold any word.
  const prose = said.replace(/[\w./-]+/g, (word) => (/[/-]/.test(word) ? '' : word));

  // These errors can repeat a claim's configuration without quotes, so they are ruled out first.
  if (BAD_REQUEST.test(prose)) return { ...about, cause: 'Claim' };
  if (DRIVER_ERROR.test(prose)) return { ...about, cause: 'Driver' };
  if (DEVICE_FAULT.test(prose)) return { ...about, cause: 'Device', claim, isCertain: true };
  if (STALE_NAME.test(prose)) return { ...about, cause: 'Driver', claim };
  if (drivers.some((driver) => driver !== NVIDIA_DRIVER)) return { ...about, cause: 'Claim' };
  if (NO_ANSWER.test(prose)) return { ...about, cause: 'Device', claim, isCertain: false };
  const isConfigured = Boolean(claim.status?.allocation?.devices?.config?.length);
  return { ...about, cause: isConfigured ? 'Claim' : 'Driver', claim };
}

function withoutUsersText(error: string, claim: ResourceClaim): string {
  const { name, namespace } = claim.metadata;
  const names = [name, namespace, ...allocatedDevices(claim).map(({ request }) => request)];
  return error
    .replace(CLAIM_REFERENCE, '')
    .replace(QUOTED_DEVICE, '$1 $2')
    .replace(QUOTATION, '')
    .replace(NAMED, (whole, noun: string, word: string) => (names.includes(word) ? noun : whole));
}
